#include "report/view/csv.h"

#include "aggregate/parallel/allocate.h"

void jsi_print_csv_text(FILE *out, const char *text) {
    const char *first = text + strspn(text, " ");
    bool formula = *first && strchr("=+-@\t\r", *first), quoted = formula || strpbrk(text, ",;\"\r\n");
    if (quoted) fputs(formula ? "\"'" : "\"", out);
    for (; *text; text++) {
        if (*text == '"') fputc('"', out);
        fputc(*text, out);
    }
    if (quoted) fputc('"', out);
}

static void print_plain(FILE *out, const json_t *value) {
    if (json_is_string(value))
        fputs(json_string_value(value), out);
    else if (json_is_integer(value))
        fprintf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    else if (json_is_real(value))
        fprintf(out, "%.*g", JSI_NUMBER_DIGITS, json_real_value(value));
    else if (value)
        json_dumpf(value, out, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(JSI_NUMBER_DIGITS));
}

static void print_cell(FILE *out, const json_t *value) {
    if (json_is_string(value)) {
        jsi_print_csv_text(out, json_string_value(value));
    } else if (json_is_array(value)) {
        char *text = NULL;
        size_t size = 0;
        FILE *cell = open_memstream(&text, &size);
        jsi_need(cell);
        for (size_t i = 0; i < json_array_size(value); i++) {
            if (i) fputc(' ', cell);
            print_plain(cell, json_array_get(value, i));
        }
        jsi_need(fclose(cell) == 0);
        jsi_print_csv_text(out, text);
        free(text);
    } else if (!json_is_null(value)) {
        print_plain(out, value);
    }
}

/* The shape is an object with the keys of all rows: an object for a key that has columns of its own, else null. */
static void widen_shape(json_t *shape, const json_t *row) {
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)row, key, value) {
        const json_t *known = json_object_get(shape, key);
        if (json_is_object(value) && !json_is_object(known))
            json_object_set_new(shape, key, json_object());
        else if (!known)
            json_object_set_new(shape, key, json_null());
        if (json_is_object(value)) widen_shape(json_object_get(shape, key), value);
    }
}

/* Prints the titles where there is a prefix, and otherwise the row. */
static void print_cells(FILE *out, json_t *shape, const json_t *row, const char *prefix, size_t *printed) {
    const char *key;
    json_t *inner;
    json_object_foreach (shape, key, inner) {
        char *title = prefix ? jsi_new_text("%s%s%s", prefix, key, json_is_object(inner) ? "." : "") : NULL;
        if (json_is_object(inner)) {
            print_cells(out, inner, json_object_get(row, key), title, printed);
        } else {
            if ((*printed)++) fputc(',', out);
            if (title)
                jsi_print_csv_text(out, title);
            else
                print_cell(out, json_object_get(row, key));
        }
        free(title);
    }
}

void jsi_print_csv(FILE *out, const json_t *rows) {
    size_t count = json_is_array(rows) ? json_array_size(rows) : 1;
    json_t *shape = json_object();
    for (size_t i = 0; i < count; i++) widen_shape(shape, json_is_array(rows) ? json_array_get(rows, i) : rows);
    for (size_t line = 0; json_object_size(shape) && line <= count; line++) {
        size_t printed = 0;
        const json_t *row = json_is_array(rows) ? json_array_get(rows, line - 1) : rows;
        print_cells(out, shape, row, line ? NULL : "", &printed);
        fputc('\n', out);
    }
    json_decref(shape);
}
