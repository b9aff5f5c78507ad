/* What the tests of the reading side share: a folder for each test, and ways to look into a result. */
#pragma once

#include "aggregate/symbols/symbols.h"
#include "base/text.h"
#include "reports.h"
#include "synthetic/by_hand.h"
#include "synthetic/job.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static inline int make_folder(void **folder) { return (*folder = jsi_hand_folder()) ? 0 : -1; }

static inline int remove_folder(void **folder) {
    jsi_hand_remove(*folder);
    return 0;
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)

typedef struct {
    char text[PATH_MAX];
} path_name;

static inline path_name path_in(const char *folder, const char *name) {
    path_name path;
    assert_true(jsi_print(path.text, sizeof path.text, "%s/%s", folder, name));
    return path;
}

static inline void write_job(const jsi_synthetic_job *job, const char *folder, jsi_synthetic_truth *truth) {
    jsi_error error;
    if (!jsi_synthetic_write(job, folder, truth, &error)) fail_msg("%s", error.text);
}

/* Null for the whole run. */
static inline jsi_job *open_job(const char *folder, const jsi_scope *scope) {
    static const jsi_scope everything;
    static const jsi_workers workers = {.threads = 2, .processes = 1};
    jsi_error error;
    jsi_job *job = jsi_job_open(folder, scope ? scope : &everything, &workers, &error);
    if (!job) fail_msg("%s", error.text);
    return job;
}

/* Adds the warnings to the result, and closes the job. */
static inline json_t *finish(jsi_job *job, json_t *result) {
    JSI_PUT(result, "warnings", jsi_warning_lines(job));
    jsi_job_close(job);
    return result;
}

static inline json_t *summary_of(const char *folder, const jsi_scope *scope) {
    jsi_job *job = open_job(folder, scope);
    return finish(job, REPORT(summary, job));
}

static inline json_t *row_at(const json_t *result, const char *list, size_t position) {
    json_t *row = json_array_get(json_object_get(result, list), position);
    if (!row) fail_msg("%s has no row %zu", list, position);
    return row;
}

static inline size_t row_count(const json_t *result, const char *list) {
    return json_array_size(json_object_get(result, list));
}

/* The first row with this text under `key`, or null. */
static inline json_t *row_with(const json_t *result, const char *list, const char *key, const char *text) {
    for (size_t i = 0; i < row_count(result, list); i++) {
        const char *found = text_at(row_at(result, list, i), key);
        if (found && strcmp(found, text) == 0) return row_at(result, list, i);
    }
    return NULL;
}

static inline bool warns_of(const json_t *result, const char *words) {
    for (size_t i = 0; i < row_count(result, "warnings"); i++)
        if (strstr(json_string_value(row_at(result, "warnings", i)), words)) return true;
    return false;
}

/* `expected` is compact JSON. */
static inline void expect_json(const json_t *object, const char *key, const char *expected) {
    char *text = json_dumps(json_object_get(object, key), JSON_COMPACT | JSON_ENCODE_ANY);
    assert_string_equal(text ? text : "(absent)", expected);
    free(text);
}

static inline void expect_near(const json_t *object, const char *key, double expected, double tolerance) {
    double found = number_at(object, key);
    if (!(fabs(found - expected) <= tolerance)) fail_msg("%s is %.9g, not %.9g +- %g", key, found, expected, tolerance);
}

/* An epoch with these edges, and with the time of their calls as its time in MPI. */
static inline void write_epoch(jsi_hand_rank *rank, uint64_t begin_ns, uint64_t end_ns, jsi_edge_sum *edges,
                               size_t count) {
    jsi_epoch epoch = {.begin_ns = begin_ns, .end_ns = end_ns, .edges = {.items = edges, .count = count}};
    for (size_t i = 0; i < count; i++) epoch.metrics[JSI_MPI_NS] += (uint64_t)edges[i].call_ns;
    jsi_write_epoch(&rank->summary, &epoch);
}

static inline jsi_buffer read_file(const char *path) {
    jsi_buffer bytes = {0};
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    uint8_t piece[4096];
    for (size_t size; (size = fread(piece, 1, sizeof piece, file));) jsi_put_bytes(&bytes, piece, size);
    fclose(file);
    return bytes;
}

static inline void write_file(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    fclose(file);
}
