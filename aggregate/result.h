/* An analysis returns a JSON object, of which text, CSV and the page are views. These build its values the same way
 * everywhere. Each returns a new reference, which json_pack's `o` and the `_new` functions take over. */
#pragma once

#include "aggregate/symbols/symbols.h"

#include <jansson.h>

/* How much of a result is wanted. A JSON row takes about 100 bytes a key, so the views that show only the worst
 * ranks or pairs ask for a brief result, which leaves out the lists that have a row for each. */
typedef enum { JSI_BRIEF, JSI_WHOLE } jsi_extent;

/* Null for NAN, which stands for what was not observed, and for infinities. */
json_t *jsi_json_number(double value);
json_t *jsi_json_seconds(double ns);
json_t *jsi_json_count(uint64_t count);
/* A count that was summed or estimated as a double, rounded. */
json_t *jsi_json_whole(double count);
/* To three decimals, since there are many. */
json_t *jsi_json_speed(double speed);
/* Makes the text printable. Null for null. */
json_t *jsi_json_text(const char *text);
__attribute__((format(printf, 1, 2))) json_t *jsi_json_printf(const char *format, ...);
/* An array with each rank of the set. */
json_t *jsi_json_ranks(const jsi_rank_set *ranks);
/* `{file, line}`, or null where there is no frame or it has no line. */
json_t *jsi_json_location(const jsi_frame *frame);
/* `{call, function, location}` for a site's key: the MPI function, and where the program called it. */
json_t *jsi_json_site(const jsi_job *job, uint64_t site_key);

/* Both take over `value`. */
static inline void jsi_set(json_t *object, const char *key, json_t *value) {
    jsi_need(json_object_set_new_nocheck(object, key, value) == 0);
}
static inline void jsi_append(json_t *array, json_t *value) { jsi_need(json_array_append_new(array, value) == 0); }

/* Reading a result: NAN and null for what is absent or null. */
double jsi_number_at(const json_t *object, const char *key);
const char *jsi_text_at(const json_t *object, const char *key);

/* Sorts an array of objects by the number under `key`, the largest first and nulls last. Ties keep their order. */
void jsi_sort_worst_first(json_t *rows, const char *key);
