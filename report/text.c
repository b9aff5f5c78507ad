#include "report/text.h"

#include "base/text.h"

#include <math.h>

/* Keeps a table with one long name on an ordinary terminal. */
enum { WIDEST_FUNCTION = 60 };

static size_t width_of(const char *text) {
    size_t width = 0;
    for (; *text; text++) width += (*text & 0xc0) != 0x80;
    return width;
}

/* Cuts between characters. */
static jsi_cell shortened(const char *text, size_t length, size_t most) {
    jsi_cell cell;
    bool cut = length > most;
    if (cut) length = most - strlen("...");
    while (cut && length && (text[length] & 0xc0) == 0x80) length--;
    jsi_print(cell.text, sizeof cell.text, "%.*s%s", (int)length, text, cut ? "..." : "");
    jsi_make_printable(cell.text);
    return cell;
}

static jsi_cell plain(const char *text) { return shortened(text, strlen(text), sizeof(jsi_cell) - 1); }

static jsi_cell function_cell(const char *name) {
    size_t length = strlen(name);
    const char *at = strrchr(name, ')');
    if (at && at != name && (!at[1] || strcmp(at, ") const") == 0)) {
        for (int depth = 1; depth && at > name;) {
            at--;
            depth += (*at == ')') - (*at == '(');
        }
        if (at > name) length = (size_t)(at - name);
    }
    return shortened(name, length, WIDEST_FUNCTION);
}

static jsi_cell list_cell(const json_t *texts) {
    const size_t most_shown = 4;
    jsi_cell cell = {""};
    size_t count = json_array_size(texts);
    for (size_t i = 0; i < count && i <= most_shown; i++) {
        size_t used = strlen(cell.text);
        if (i == most_shown)
            jsi_print(cell.text + used, sizeof cell.text - used, " and %zu more", count - i);
        else
            jsi_print(cell.text + used, sizeof cell.text - used, "%s%s", i ? ", " : "",
                      jsi_cell_of(json_array_get(texts, i), JSI_AS_TEXT).text);
    }
    return plain(cell.text);
}

static jsi_cell ranks_cell(const json_t *ranks) {
    jsi_rank_set set = {0};
    for (size_t i = 0; i < json_array_size(ranks); i++) {
        uint32_t rank = (uint32_t)json_integer_value(json_array_get(ranks, i));
        jsi_need(jsi_rank_set_add(&set, rank, rank));
    }
    jsi_cell cell = plain(set.count ? jsi_rank_set_label(&set).text : "none");
    jsi_rank_set_free(&set);
    return cell;
}

static jsi_cell location_cell(const json_t *location) {
    jsi_cell cell;
    const char *file = jsi_text_at(location, "file");
    jsi_print(cell.text, sizeof cell.text, "%.200s:%.0f", file ? jsi_base_name(file) : "?",
              jsi_number_at(location, "line"));
    return plain(cell.text);
}

static jsi_cell count_cell(double count) {
    char digits[32];
    jsi_print(digits, sizeof digits, "%.0f", fabs(count));
    jsi_cell cell = {"-"};
    size_t used = count < 0;
    for (size_t i = 0, length = strlen(digits); i < length; i++) {
        if (i && (length - i) % 3 == 0) cell.text[used++] = ',';
        cell.text[used++] = digits[i];
    }
    return cell;
}

static jsi_cell number_cell(double number) {
    jsi_cell cell;
    jsi_print(cell.text, sizeof cell.text, number == floor(number) || fabs(number) >= 100 ? "%.0f" : "%.3g", number);
    return cell;
}

jsi_cell jsi_cell_of(const json_t *value, jsi_style style) {
    if (!value || json_is_null(value)) return plain("-");
    if (json_is_boolean(value)) return plain(json_is_true(value) ? "yes" : "no");
    if (json_is_string(value))
        return style == JSI_AS_FUNCTION ? function_cell(json_string_value(value)) : plain(json_string_value(value));
    if (json_is_array(value)) return style == JSI_AS_RANKS ? ranks_cell(value) : list_cell(value);
    if (json_is_object(value)) return location_cell(value);
    double number = json_number_value(value);
    switch (style) {
    case JSI_AS_COUNT: return count_cell(number);
    case JSI_AS_TIME: return plain(jsi_time_label(number).text);
    case JSI_AS_MOMENT: return plain(jsi_moment_label(number).text);
    case JSI_AS_SIZE: return plain(jsi_size_label(number).text);
    case JSI_AS_SHARE: return plain(jsi_share_label(number).text);
    default: return number_cell(number);
    }
}

/* 0 for a column with nothing in it. */
static size_t column_width(const json_t *rows, size_t count, const jsi_column *column) {
    size_t width = 0;
    for (size_t i = 0; i < count; i++) {
        const json_t *value = json_object_get(json_array_get(rows, i), column->key);
        size_t cell_width = value && !json_is_null(value) ? width_of(jsi_cell_of(value, column->style).text) : 0;
        width = JSI_MAX(width, cell_width);
    }
    return width ? JSI_MAX(width, width_of(column->title)) : 0;
}

/* The titles where there is no row. Padding is held back until something follows it. */
static void print_line(FILE *out, const json_t *row, const jsi_column *columns, const size_t *widths, size_t count) {
    size_t owed = 0;
    for (size_t i = 0; i < count; i++) {
        if (!widths[i]) continue;
        jsi_cell cell =
            row ? jsi_cell_of(json_object_get(row, columns[i].key), columns[i].style) : plain(columns[i].title);
        size_t padding = widths[i] - width_of(cell.text);
        bool flush_right = columns[i].style >= JSI_AS_NUMBER;
        owed += 2 + (flush_right ? padding : 0);
        if (cell.text[0]) {
            fprintf(out, "%*s%s", (int)owed, "", cell.text);
            owed = 0;
        }
        owed += flush_right ? 0 : padding;
    }
    fputc('\n', out);
}

void jsi_print_table(FILE *out, const json_t *rows, const jsi_column *columns, size_t column_count, size_t most_rows) {
    size_t count = JSI_MIN(json_array_size(rows), most_rows);
    if (!count) return;
    size_t *widths = JSI_NEW(size_t, column_count);
    for (size_t i = 0; i < column_count; i++) widths[i] = column_width(rows, count, &columns[i]);
    print_line(out, NULL, columns, widths, column_count);
    for (size_t i = 0; i < count; i++) print_line(out, json_array_get(rows, i), columns, widths, column_count);
    if (count < json_array_size(rows))
        fprintf(out, "  ... and %s more\n", count_cell((double)(json_array_size(rows) - count)).text);
    free(widths);
}

jsi_cell jsi_ranks_phrase(const json_t *ranks) {
    if (!json_array_size(ranks)) return plain("no rank");
    jsi_cell cell;
    jsi_print(cell.text, sizeof cell.text, "rank%s %s", jsi_plural((double)json_array_size(ranks)),
              ranks_cell(ranks).text);
    return cell;
}

jsi_cell jsi_site_phrase(const json_t *site) {
    jsi_cell cell;
    bool has_function = jsi_text_at(site, "function"), has_line = json_is_object(json_object_get(site, "location"));
    jsi_print(cell.text, sizeof cell.text, "%s%s%s%s%s%s", JSI_SHOW(site, "call", JSI_AS_TEXT),
              has_function ? " in " : "", has_function ? JSI_SHOW(site, "function", JSI_AS_FUNCTION) : "",
              has_line ? " (" : "", has_line ? JSI_SHOW(site, "location", JSI_AS_LOCATION) : "", has_line ? ")" : "");
    return plain(cell.text);
}

void jsi_print_bullets(FILE *out, const char *heading, const json_t *texts) {
    if (json_array_size(texts)) fprintf(out, "\n%s\n", heading);
    for (size_t i = 0; i < json_array_size(texts); i++)
        fprintf(out, "  - %s\n", json_string_value(json_array_get(texts, i)));
}
