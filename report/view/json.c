#include "report/view/json.h"

#include "report/view/csv.h"

/* Only the main thread prints, and jansson writes a few bytes at a time. */
static int write_piece(const char *bytes, size_t size, void *out) {
    return fwrite_unlocked(bytes, 1, size, out) == size ? 0 : -1;
}

static void print_value(FILE *out, const json_t *value) {
    json_dump_callback(value, write_piece, out, JSON_ENCODE_ANY | JSON_REAL_PRECISION(JSI_NUMBER_DIGITS));
}

void jsi_print_json(FILE *out, json_t *report) {
    const char *key, *separator = "{";
    json_t *value;
    json_object_foreach (report, key, value) {
        fprintf(out, "%s\n  \"%s\": ", separator, key);
        separator = ",";
        if (!json_is_object(json_array_get(value, 0))) {
            print_value(out, value);
            continue;
        }
        for (size_t i = 0; i < json_array_size(value); i++) {
            fputs(i ? ",\n    " : "[\n    ", out);
            print_value(out, json_array_get(value, i));
        }
        fputs("\n  ]", out);
    }
    fputs("\n}\n", out);
}
