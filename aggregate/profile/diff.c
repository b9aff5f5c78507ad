#include "aggregate/profile/diff.h"

#include "aggregate/profile/costs.h"
#include "aggregate/run/warnings.h"

#include <math.h>

enum { BEFORE, AFTER, RUNS };

static json_t *run_json(const jsi_job *job, const jsi_costs *costs) {
    return json_pack("{s:o, s:i, s:o, s:o, s:o}", "run", jsi_json_text(job->folder), "rank_count", (int)job->rank_count,
                     "wall_s", jsi_json_seconds(costs->wall_ns), "compute_s", jsi_json_seconds(costs->compute_ns),
                     "mpi_s", jsi_json_seconds(costs->rank_time_ns - costs->compute_ns));
}

static json_t *change_json(const jsi_cost *item, const jsi_costs *runs) {
    jsi_cost before = jsi_cost_in(&runs[BEFORE], item), after = jsi_cost_in(&runs[AFTER], item);
    double change_ns = after.time_ns - before.time_ns;
    double whole_ns = fmax(runs[BEFORE].rank_time_ns, runs[AFTER].rank_time_ns);
    json_t *row = jsi_json_cost(item);
    jsi_set(row, "before_s", jsi_json_seconds(before.time_ns));
    jsi_set(row, "after_s", jsi_json_seconds(after.time_ns));
    jsi_set(row, "change_s", jsi_json_seconds(change_ns));
    jsi_set(row, "within_noise", jsi_json_within_noise(&before, &after, whole_ns));
    return row;
}

json_t *jsi_diff(jsi_job *before, jsi_job *after) {
    jsi_costs runs[RUNS];
    jsi_find_costs(before, &runs[BEFORE]);
    jsi_find_costs(after, &runs[AFTER]);
    if (runs[BEFORE].ranks != runs[AFTER].ranks)
        jsi_warn(after, "its times are summed over %.0f ranks, and the other run's over %.0f: see `jsireport scaling`",
                 runs[AFTER].ranks, runs[BEFORE].ranks);
    jsi_table items = jsi_all_costs(runs, RUNS);
    json_t *changes = json_array();
    JSI_EACH_ROW (jsi_cost, item, items) jsi_append(changes, change_json(item, runs));
    jsi_sort_worst_first(changes, "change_s");
    json_t *result = json_pack("{s:o, s:o, s:o}", "before", run_json(before, &runs[BEFORE]), "after",
                               run_json(after, &runs[AFTER]), "changes", changes);
    jsi_table_free(&items);
    for (int i = 0; i < RUNS; i++) jsi_costs_free(&runs[i]);
    return result;
}
