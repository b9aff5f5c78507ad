/* Describes a result's struct as named fields, of which JSON, CSV and the page's data are views. A field is named after
 * its member, so a misspelt one does not compile, and its type says how it is shown:
 *   - a member that ends in `_ns` becomes seconds, under `_s`;
 *   - NAN, a null pointer and a negative integer become null;
 *   - a frame becomes the two fields `function` and `location`, and a site has `call` before them.
 * An enum would show as its number, so put its name. */
#pragma once

#include "report/view/text.h"

#include <jansson.h>

/* Each of these returns a new reference. */
json_t *jsi_json_text(const char *text);
json_t *jsi_json_number(double value);
json_t *jsi_json_location(const jsi_frame *frame);
json_t *jsi_json_speed(double speed); /* to three decimals, since there are many */
json_t *jsi_json_speeds(const float *speeds, size_t count);

/* Both take over `value`, and the first takes a null pointer for null. */
void jsi_put_json(json_t *object, const char *key, json_t *value);
void jsi_append(json_t *array, json_t *value);

void jsi_put_bool(json_t *object, const char *key, bool value);
void jsi_put_number(json_t *object, const char *key, double value);
void jsi_put_whole(json_t *object, const char *key, int64_t value);
void jsi_put_count(json_t *object, const char *key, uint64_t value);
void jsi_put_string(json_t *object, const char *key, const char *value);
void jsi_put_cell(json_t *object, const char *key, jsi_cell value);
void jsi_put_lines(json_t *object, const char *key, jsi_lines value);
void jsi_put_ranks(json_t *object, const char *key, jsi_rank_set value);
void jsi_put_counters(json_t *object, const char *key, jsi_counters value);
void jsi_put_frame(json_t *object, const char *key, const jsi_frame *value);
void jsi_put_site(json_t *object, const char *key, jsi_site_name value);

/* Of a key such as `times.wall_ns`, only the last part counts. */
/* clang-format off */
#define JSI_PUT(object, key, value)                                                                                    \
    _Generic((value),                                                                                                  \
        json_t *: jsi_put_json,          bool: jsi_put_bool,                                                           \
        double: jsi_put_number,          float: jsi_put_number,                                                        \
        int64_t: jsi_put_whole,          int32_t: jsi_put_whole,                                                       \
        uint64_t: jsi_put_count,         uint32_t: jsi_put_count,                                                      \
        const char *: jsi_put_string,    char *: jsi_put_string,                                                       \
        jsi_cell: jsi_put_cell,          jsi_lines: jsi_put_lines,                                                     \
        jsi_rank_set: jsi_put_ranks,     jsi_counters: jsi_put_counters,                                               \
        const jsi_frame *: jsi_put_frame, jsi_site_name: jsi_put_site)(object, key, value)
/* clang-format on */

/* Adds up to 16 members of `*row`. */
#define JSI_FIELDS(object, row, ...) ({JSI_AGAIN(JSI_AGAIN(JSI_NEXT_FIELD(object, row, __VA_ARGS__)))})

/* A new object with those. */
#define JSI_OBJECT(row, ...)                                                                                           \
    ({                                                                                                                 \
        json_t *new_object = json_object();                                                                            \
        JSI_FIELDS(new_object, row, __VA_ARGS__);                                                                      \
        new_object;                                                                                                    \
    })

/* A new array with `value` for each item of a JSI_ARRAY, to which `item` then points. */
#define JSI_ROWS(item, array, value)                                                                                   \
    ({                                                                                                                 \
        json_t *item##_rows = json_array();                                                                            \
        JSI_EACH (item, array) jsi_append(item##_rows, value);                                                         \
        item##_rows;                                                                                                   \
    })

/* NOLINTBEGIN(bugprone-macro-parentheses): a member's name cannot be put in parentheses */
#define JSI_NEXT_FIELD(object, row, member, ...)                                                                       \
    JSI_PUT(object, #member, (row)->member);                                                                           \
    __VA_OPT__(JSI_LATER_FIELD JSI_NO_ARGUMENTS(object, row, __VA_ARGS__))
/* NOLINTEND(bugprone-macro-parentheses) */
#define JSI_LATER_FIELD() JSI_NEXT_FIELD
#define JSI_NO_ARGUMENTS ()
#define JSI_AGAIN(...) JSI_ONCE(JSI_ONCE(JSI_ONCE(JSI_ONCE(JSI_ONCE(JSI_ONCE(JSI_ONCE(__VA_ARGS__)))))))
#define JSI_ONCE(...) __VA_ARGS__
