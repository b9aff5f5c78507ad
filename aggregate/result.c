#include "aggregate/result.h"

#include "base/text.h"

#include <math.h>

json_t *jsi_json_number(double value) { return isfinite(value) ? json_real(value) : json_null(); }
json_t *jsi_json_seconds(double ns) { return jsi_json_number(jsi_seconds(round(ns))); }
json_t *jsi_json_count(uint64_t count) { return json_integer((json_int_t)JSI_MIN(count, INT64_MAX)); }
json_t *jsi_json_speed(double speed) { return jsi_json_number(round(speed * 1000) / 1000); }

json_t *jsi_json_whole(double count) {
    return isnan(count) ? json_null() : jsi_json_count((uint64_t)round(jsi_clamp(count, 0, 0x1p62)));
}

static json_t *take_text(char *text) {
    jsi_make_printable(text);
    json_t *value = json_string(text);
    free(text);
    return value ? value : json_string("?");
}

json_t *jsi_json_text(const char *text) { return text ? take_text(jsi_copy_text(text)) : json_null(); }

json_t *jsi_json_printf(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = jsi_new_text_from(format, arguments);
    va_end(arguments);
    return take_text(text);
}

json_t *jsi_json_ranks(const jsi_rank_set *ranks) {
    json_t *array = json_array();
    JSI_EACH (range, *ranks)
        for (json_int_t rank = range->first; rank <= range->last; rank++) jsi_append(array, json_integer(rank));
    return array;
}

json_t *jsi_json_location(const jsi_frame *frame) {
    if (!frame || !frame->file) return json_null();
    return json_pack("{s:o, s:i}", "file", jsi_json_text(frame->file), "line", frame->line);
}

json_t *jsi_json_site(const jsi_job *job, uint64_t site_key) {
    const jsi_frame *frame = jsi_site_frame(job, site_key);
    json_t *site = json_object();
    jsi_set(site, "call", jsi_json_text(jsi_site_function(job, site_key)));
    jsi_set(site, "function", jsi_json_text(frame ? frame->function : NULL));
    jsi_set(site, "location", jsi_json_location(frame));
    return site;
}

double jsi_number_at(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

const char *jsi_text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

typedef struct {
    double value;
    size_t position;
    json_t *row;
} ranked_row;

static int worst_first(const void *left, const void *right) {
    const ranked_row *a = left, *b = right;
    return a->value != b->value ? JSI_ORDER(b->value, a->value) : JSI_ORDER(a->position, b->position);
}

void jsi_sort_worst_first(json_t *rows, const char *key) {
    size_t count = json_array_size(rows);
    ranked_row *ranked = JSI_NEW(ranked_row, count);
    for (size_t i = 0; i < count; i++) {
        json_t *row = json_incref(json_array_get(rows, i));
        double value = jsi_number_at(row, key);
        ranked[i] = (ranked_row){isnan(value) ? -INFINITY : value, i, row};
    }
    qsort(ranked, count, sizeof *ranked, worst_first);
    for (size_t i = 0; i < count; i++) json_array_set_new(rows, i, ranked[i].row);
    free(ranked);
}
