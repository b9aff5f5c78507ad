/* What the tests of the diagnosis share. */
#pragma once

#include "base/text.h"
#include "reports.h"
#include "synthetic/by_hand.h"
#include "synthetic/machine.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

typedef struct {
    char *folder;
    jsi_synthetic_truth truth;
    jsi_scope scope;
    unsigned threads;
    json_t *result;
} lab;

static inline int set_up(void **state) {
    lab *made = *state = JSI_NEW(lab, 1);
    made->threads = 1;
    return 0;
}

static inline int tear_down(void **state) {
    lab *used = *state;
    jsi_hand_remove(used->folder);
    jsi_rank_set_free(&used->scope.ranks);
    json_decref(used->result);
    free(used);
    return 0;
}

static inline void start_afresh(lab *in) {
    jsi_hand_remove(in->folder);
    in->folder = jsi_hand_folder();
    assert_non_null(in->folder);
}

static inline void write_job(lab *in, jsi_synthetic_job job) {
    start_afresh(in);
    assert_true(jsi_synthetic_write(&job, in->folder, &in->truth, NULL));
}

static inline void analyse(lab *in, const jsi_command *command) {
    jsi_workers workers = jsi_workers_of_threads(in->threads);
    jsi_job *job = jsi_job_open(in->folder, &in->scope, &workers, NULL);
    assert_non_null(job);
    json_decref(in->result);
    in->result = fields_of(command, (jsi_query){&job, 1, .extent = JSI_WHOLE}, NULL);
    jsi_job_close(job);
}

/* Ends the test unless there are exactly `count` findings, and returns the worst. */
static inline const json_t *diagnose(lab *in, size_t count) {
    analyse(in, &jsi_anomalies_command);
    const json_t *found = json_object_get(in->result, "anomalies");
    for (size_t i = 0; json_array_size(found) != count && i < json_array_size(found); i++)
        print_message("%s\n", text_at(json_array_get(found, i), "headline"));
    assert_int_equal(json_array_size(found), count);
    return json_array_get(found, 0);
}

static inline const json_t *diagnose_job(lab *in, jsi_synthetic_job job, size_t count) {
    write_job(in, job);
    return diagnose(in, count);
}

static inline jsi_synthetic_job with(jsi_synthetic_job job, jsi_fault fault) {
    job.faults[job.fault_count++] = fault;
    return job;
}

static inline jsi_fault fault_of(jsi_plant plant, uint32_t first, uint32_t last, double begin_s, double end_s,
                                 double strength) {
    return (jsi_fault){plant, first, last, begin_s, end_s, strength, 0, 0};
}

static inline void assert_ranks(const json_t *ranks, uint32_t first, uint32_t last) {
    assert_int_equal(json_integer_value(json_array_get(ranks, 0)), first);
    assert_int_equal(json_array_size(ranks), last - first + 1);
    assert_int_equal(json_integer_value(json_array_get(ranks, last - first)), last);
}

static inline void assert_finds(const json_t *finding, jsi_fault fault, const char *cause) {
    double slack_s = 0.25 + fault.every_s + 0.02 * (fault.end_s - fault.begin_s);
    assert_string_equal(text_at(finding, "cause"), cause);
    assert_ranks(json_object_get(finding, "ranks"), fault.first_rank, fault.last_rank);
    assert_float_equal(number_at(finding, "start_s"), fault.begin_s, slack_s);
    assert_float_equal(number_at(finding, "end_s"), fault.end_s, slack_s);
}

static inline void assert_costs_the_truth(const lab *in) {
    assert_float_equal((number_at(in->result, "lost_s") / in->truth.lost_s), 1, 0.2);
}

static inline const json_t *assert_found_alone(lab *in, jsi_synthetic_job job, jsi_fault fault, const char *cause) {
    const json_t *finding = diagnose_job(in, with(job, fault), 1);
    assert_finds(finding, fault, cause);
    assert_costs_the_truth(in);
    return finding;
}

/* The worst finding with that cause. Ends the test if there is none. */
static inline const json_t *finding_of(lab *in, const char *cause) {
    analyse(in, &jsi_anomalies_command);
    const json_t *found = json_object_get(in->result, "anomalies");
    for (size_t i = 0; i < json_array_size(found); i++)
        if (jsi_is_word(text_at(json_array_get(found, i), "cause"), cause)) return json_array_get(found, i);
    fail_msg("no finding of %s", cause);
    return NULL;
}

static inline void assert_never_finds(lab *in, const char *cause) {
    analyse(in, &jsi_anomalies_command);
    const json_t *found = json_object_get(in->result, "anomalies");
    for (size_t i = 0; i < json_array_size(found); i++)
        assert_string_not_equal(text_at(json_array_get(found, i), "cause"), cause);
}

static inline bool has_observed(const lab *in, const char *words) {
    const json_t *lines = json_object_get(in->result, "observations");
    for (size_t i = 0; i < json_array_size(lines); i++)
        if (strstr(json_string_value(json_array_get(lines, i)), words)) return true;
    return false;
}

static inline double speed_at(const lab *in, size_t rank, double time_s) {
    const json_t *speeds = json_object_get(json_array_get(json_object_get(in->result, "per_rank"), rank), "speed");
    return json_number_value(json_array_get(speeds, (size_t)(time_s / number_at(in->result, "step_s"))));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
