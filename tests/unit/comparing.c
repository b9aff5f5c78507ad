/* diff and scaling. */
#include "reporting.h"

static jsi_job *make(const char *folder, const char *name, const jsi_synthetic_job *job) {
    write_job(job, path_in(folder, name).text, NULL);
    return open_job(path_in(folder, name).text, NULL);
}

static json_t *diff_of(const char *folder, const jsi_synthetic_job *before, const jsi_synthetic_job *after) {
    jsi_job *first = make(folder, "before", before), *second = make(folder, "after", after);
    json_t *result =
        finish(second, fields_of(&jsi_diff_command, (jsi_query){(jsi_job *[]){first, second}, .job_count = 2}, NULL));
    jsi_job_close(first);
    return result;
}

static void added_work_is_the_only_change(void **folder) {
    jsi_synthetic_job before = jsi_synthetic_default(8, 20), after = jsi_synthetic_default(8, 20 * 1.28);
    after.faults[after.fault_count++] = (jsi_fault){JSI_PLANT_WORK, 0, 7, 0, 99, .strength = 0.3};
    json_t *result = diff_of(*folder, &before, &after);
    const json_t *worst = row_at(result, "changes", 0);
    expect_json(worst, "name", "\"synthetic_extra_work\"");
    expect_near(worst, "before_s", 0, 0);
    expect_near(worst, "after_s", 0.3 * 8 * 19, 5);
    expect_json(worst, "within_noise", "false");
    for (size_t i = 1; i < row_count(result, "changes"); i++)
        expect_json(row_at(result, "changes", i), "within_noise", "true");
    assert_non_null(row_with(result, "changes", "name", "MPI_Allreduce in synthetic_converged"));
    json_decref(result);
}

static void another_run_of_the_same_job_is_within_the_noise(void **folder) {
    jsi_synthetic_job before = jsi_synthetic_default(8, 20), after = before;
    after.seed++;
    json_t *result = diff_of(*folder, &before, &after);
    for (size_t i = 0; i < row_count(result, "changes"); i++)
        expect_json(row_at(result, "changes", i), "within_noise", "true");
    json_decref(result);
}

static void a_run_without_samples_gives_null_and_not_a_gain(void **folder) {
    jsi_synthetic_job before = jsi_synthetic_default(4, 3), after = before;
    after.options[JSI_OPTION_RANKS] = (jsi_given){"none", "--sample-ranks"};
    json_t *result = diff_of(*folder, &before, &after);
    expect_json(row_with(result, "changes", "name", "synthetic_stencil"), "after_s", "null");
    expect_json(row_with(result, "changes", "name", "synthetic_stencil"), "within_noise", "null");
    assert_true(warns_of(result, "has no samples"));
    json_decref(result);
}

/* Ranks 0 and 1 of four are sampled, and one rank has twice the work. */
static jsi_synthetic_job with_extra_work_on(uint32_t rank) {
    jsi_synthetic_job job = jsi_synthetic_default(4, 20);
    job.options[JSI_OPTION_RANKS] = (jsi_given){"0,1", "--sample-ranks"};
    job.faults[job.fault_count++] = (jsi_fault){JSI_PLANT_WORK, rank, rank, 0, 99, .strength = 1};
    return job;
}

static void work_that_moves_to_a_rank_without_samples_is_no_gain(void **folder) {
    jsi_synthetic_job before = with_extra_work_on(0), after = with_extra_work_on(3);
    json_t *result = diff_of(*folder, &before, &after);
    expect_near(row_with(result, "changes", "name", "synthetic_extra_work"), "change_s", -10, 1.5);
    expect_json(row_with(result, "changes", "name", "synthetic_extra_work"), "within_noise", "null");
    for (size_t i = 0; i < row_count(result, "changes"); i++)
        assert_false(json_is_false(json_object_get(row_at(result, "changes", i), "within_noise")));
    json_decref(result);
}

static void work_that_is_added_on_a_rank_without_samples_is_a_loss_without_a_name(void **folder) {
    jsi_synthetic_job after = with_extra_work_on(3), before = after;
    before.fault_count = 0;
    before.length_s = 10;
    json_t *result = diff_of(*folder, &before, &after);
    expect_json(row_with(result, "changes", "kind", "unobserved"), "within_noise", "false");
    expect_near(row_with(result, "changes", "kind", "unobserved"), "after_s", 20, 1.5);
    expect_json(row_with(result, "changes", "name", "synthetic_stencil"), "within_noise", "null");
    json_decref(result);
}

/* 1,000 steps without noise. */
static jsi_synthetic_job steady(uint32_t ranks, double step_s, double transfer_s) {
    jsi_synthetic_job job = jsi_synthetic_default(ranks, 1000 * (step_s + transfer_s));
    job.step_s = step_s;
    job.transfer_s = transfer_s;
    job.jitter = job.unevenness = 0;
    return job;
}

static json_t *scaling_of(const char *folder, jsi_synthetic_job small, jsi_synthetic_job large) {
    jsi_job *jobs[] = {make(folder, "large", &large), make(folder, "small", &small)};
    json_t *result = fields_of(&jsi_scaling_command, (jsi_query){jobs, .job_count = 2}, NULL);
    jsi_job_close(jobs[0]);
    jsi_job_close(jobs[1]);
    return result;
}

static void strong_scaling_is_lost_in_calls_that_do_not_shrink(void **folder) {
    json_t *result = scaling_of(*folder, steady(4, 0.016, 0.002), steady(16, 0.004, 0.002));
    expect_json(result, "kind", "\"strong\"");
    expect_near(row_at(result, "runs", 1), "speedup", 3, 0.06);
    expect_near(row_at(result, "runs", 1), "efficiency", 0.75, 0.015);
    expect_near(row_at(result, "runs", 1), "communication", 4.0 / 6, 0.01);
    expect_json(row_at(result, "losses", 0), "name", "\"MPI_Waitall in synthetic_finish_halo\"");
    expect_near(row_at(result, "losses", 0), "lost_s", 1 - 0.25, 0.02);
    json_decref(result);
}

static void weak_scaling_is_recognised(void **folder) {
    json_t *result = scaling_of(*folder, steady(4, 0.01, 0.001), steady(16, 0.01, 0.004));
    expect_json(result, "kind", "\"weak\"");
    expect_near(row_at(result, "runs", 1), "efficiency", 11.0 / 14, 0.015);
    expect_near(row_at(result, "losses", 0), "lost_s", 2 - 0.5, 0.03);
    json_decref(result);
}

static void runs_of_one_size_are_refused(void **folder) {
    assert_null(scaling_of(*folder, steady(2, 0.001, 0.001), steady(2, 0.001, 0.001)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(added_work_is_the_only_change),
        IN_FOLDER(another_run_of_the_same_job_is_within_the_noise),
        IN_FOLDER(a_run_without_samples_gives_null_and_not_a_gain),
        IN_FOLDER(work_that_moves_to_a_rank_without_samples_is_no_gain),
        IN_FOLDER(work_that_is_added_on_a_rank_without_samples_is_a_loss_without_a_name),
        IN_FOLDER(strong_scaling_is_lost_in_calls_that_do_not_shrink),
        IN_FOLDER(weak_scaling_is_recognised),
        IN_FOLDER(runs_of_one_size_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
