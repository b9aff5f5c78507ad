#include "report/view/fields.h"

#include "base/text.h"

json_t *jsi_json_text(const char *text) {
    if (!text) return json_null();
    char *copy = jsi_copy_text(text);
    jsi_make_printable(copy);
    json_t *value = json_string(copy);
    free(copy);
    return value ? value : json_string("?");
}

json_t *jsi_json_number(double value) { return isfinite(value) ? json_real(value) : json_null(); }
json_t *jsi_json_speed(double speed) { return jsi_json_number(round(speed * 1000) / 1000); }

json_t *jsi_json_speeds(const float *speeds, size_t count) {
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++) jsi_append(array, jsi_json_speed(speeds[i]));
    return array;
}

json_t *jsi_json_location(const jsi_frame *frame) {
    return frame && frame->file ? JSI_OBJECT(frame, file, line) : json_null();
}

void jsi_put_json(json_t *object, const char *key, json_t *value) {
    const char *dot = strrchr(key, '.');
    jsi_need(json_object_set_new_nocheck(object, dot ? dot + 1 : key, value ? value : json_null()) == 0);
}

void jsi_append(json_t *array, json_t *value) { jsi_need(json_array_append_new(array, value) == 0); }

void jsi_put_number(json_t *object, const char *key, double value) {
    char name[64];
    size_t length = strlen(key);
    if (length < sizeof name && jsi_ends_with(key, "_ns")) {
        key = memcpy(name, key, length + 1);
        memcpy(name + length - strlen("ns"), "s", sizeof "s");
        value = jsi_seconds(round(value));
    }
    jsi_put_json(object, key, jsi_json_number(value));
}

void jsi_put_whole(json_t *object, const char *key, int64_t value) {
    jsi_put_json(object, key, value < 0 ? NULL : json_integer(value));
}

void jsi_put_count(json_t *object, const char *key, uint64_t value) {
    if (jsi_ends_with(key, "_ns"))
        jsi_put_number(object, key, (double)value);
    else
        jsi_put_whole(object, key, (int64_t)JSI_MIN(value, INT64_MAX));
}

void jsi_put_bool(json_t *object, const char *key, bool value) { jsi_put_json(object, key, json_boolean(value)); }

void jsi_put_string(json_t *object, const char *key, const char *value) {
    jsi_put_json(object, key, jsi_json_text(value));
}

void jsi_put_cell(json_t *object, const char *key, jsi_cell value) {
    jsi_put_string(object, key, value.is_missing ? NULL : value.text);
}

void jsi_put_lines(json_t *object, const char *key, jsi_lines value) {
    jsi_put_json(object, key, JSI_ROWS(line, value, jsi_json_text(*line)));
}

void jsi_put_ranks(json_t *object, const char *key, jsi_rank_set value) {
    json_t *array = json_array();
    JSI_EACH_RANK (rank, value) jsi_append(array, json_integer(rank));
    jsi_put_json(object, key, array);
}

void jsi_put_counters(json_t *object, const char *key, jsi_counters value) {
    json_t *counters = json_object();
    /* A counter's name may have dots. */
    JSI_EACH (counter, value)
        json_object_set_new(counters, counter->name, counter->value < 0 ? json_null() : json_integer(counter->value));
    jsi_put_json(object, key, counters);
}

void jsi_put_frame(json_t *object, const char *key, const jsi_frame *value) {
    (void)key;
    jsi_put_string(object, "function", value ? value->function : NULL);
    jsi_put_json(object, "location", jsi_json_location(value));
}

void jsi_put_site(json_t *object, const char *key, jsi_site_name value) {
    (void)key;
    JSI_FIELDS(object, &value, call, frame);
}
