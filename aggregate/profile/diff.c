#include "aggregate/profile/diff.h"

enum { BEFORE, AFTER, RUNS };

static jsi_compared_run run_of(const jsi_job *job, const jsi_costs *costs) {
    return (jsi_compared_run){job->folder,
                              job->rank_count,
                              costs->wall_ns,
                              costs->compute_ns,
                              costs->rank_time_ns - costs->compute_ns,
                              jsi_account_of(job)->waiting_for_cpu_ns};
}

static jsi_change change_of(const jsi_cost *item, const jsi_costs *runs) {
    jsi_cost before = jsi_cost_in(&runs[BEFORE], item), after = jsi_cost_in(&runs[AFTER], item);
    double whole_ns = fmax(runs[BEFORE].rank_time_ns, runs[AFTER].rank_time_ns);
    return (jsi_change){*item, before.time_ns, after.time_ns, after.time_ns - before.time_ns,
                        jsi_judge_change(&before, &after, whole_ns)};
}

const jsi_diff *jsi_find_diff(const jsi_job *before, const jsi_job *after) {
    jsi_costs runs[RUNS];
    jsi_find_costs(before, &runs[BEFORE]);
    jsi_find_costs(after, &runs[AFTER]);
    if (runs[BEFORE].ranks != runs[AFTER].ranks)
        JSI_WARN(after, UNEQUAL_RUNS, .number = runs[AFTER].ranks, .other_number = runs[BEFORE].ranks);
    jsi_diff *diff = JSI_RESULT(after, jsi_diff);
    diff->before = run_of(before, &runs[BEFORE]);
    diff->after = run_of(after, &runs[AFTER]);
    jsi_table items = jsi_all_costs(runs, RUNS);
    JSI_EACH_ROW (jsi_cost, item, items) JSI_APPEND(after, diff->changes, change_of(item, runs));
    JSI_SORT_WORST_FIRST(diff->changes, change_ns);
    jsi_table_free(&items);
    for (int i = 0; i < RUNS; i++) jsi_table_free(&runs[i].items);
    return diff;
}
