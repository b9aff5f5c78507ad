#include "aggregate/profile/scaling.h"

#include "aggregate/profile/costs.h"

#include <math.h>

typedef struct {
    jsi_job *const *jobs;
    jsi_costs *runs;
    size_t count;
    bool weak;
} series;

static int by_size(const void *left, const void *right) {
    const jsi_job *a = *(jsi_job *const *)left, *b = *(jsi_job *const *)right;
    return a->rank_count != b->rank_count ? JSI_ORDER(a->rank_count, b->rank_count) : strcmp(a->folder, b->folder);
}

static double growth(const series *all, size_t run) {
    return (double)all->jobs[run]->rank_count / all->jobs[0]->rank_count;
}

/* What a time of the smallest run would become in this one, if it scaled perfectly. */
static double ideal_factor(const series *all, size_t run) { return all->weak ? 1 : 1 / growth(all, run); }

static double mean_compute_ns(const jsi_costs *run) { return run->compute_ns / run->ranks; }

/* Weak, if a rank's computing is nearer to staying the same than to being shared out. */
static bool looks_weak(const series *all) {
    size_t last = all->count - 1;
    return mean_compute_ns(&all->runs[0]) / mean_compute_ns(&all->runs[last]) < sqrt(growth(all, last));
}

static json_t *run_json(const series *all, size_t i) {
    const jsi_costs *base = &all->runs[0], *run = &all->runs[i];
    double efficiency = base->wall_ns * ideal_factor(all, i) / run->wall_ns;
    json_t *row = json_object();
    jsi_set(row, "run", jsi_json_text(all->jobs[i]->folder));
    jsi_set(row, "rank_count", json_integer(all->jobs[i]->rank_count));
    jsi_set(row, "wall_s", jsi_json_seconds(run->wall_ns));
    jsi_set(row, "speedup", jsi_json_number(efficiency * growth(all, i)));
    jsi_set(row, "efficiency", jsi_json_number(efficiency));
    jsi_set(row, "computation", jsi_json_number(mean_compute_ns(base) * ideal_factor(all, i) / mean_compute_ns(run)));
    jsi_set(row, "parallel", jsi_json_number(mean_compute_ns(run) / run->wall_ns));
    jsi_set(row, "load_balance", jsi_json_number(mean_compute_ns(run) / run->longest_compute_ns));
    jsi_set(row, "communication", jsi_json_number(run->longest_compute_ns / run->wall_ns));
    return row;
}

static jsi_cost scaled(jsi_cost cost, double factor) {
    cost.time_ns *= factor;
    cost.margin_ns *= factor;
    cost.elsewhere_ns *= factor;
    return cost;
}

static jsi_cost per_rank(const jsi_costs *run, const jsi_cost *item) {
    return scaled(jsi_cost_in(run, item), 1 / run->ranks);
}

/* Null for what scales perfectly or better, or was not observed. */
static json_t *loss_json(const series *all, const jsi_cost *item) {
    size_t last = all->count - 1;
    jsi_cost ideal = scaled(per_rank(&all->runs[0], item), ideal_factor(all, last));
    jsi_cost real = per_rank(&all->runs[last], item);
    double lost_ns = real.time_ns - ideal.time_ns, wall_ns = all->runs[last].wall_ns;
    if (!(lost_ns > 0)) return NULL;
    json_t *row = jsi_json_cost(item), *times = json_array();
    for (size_t i = 0; i < all->count; i++) jsi_append(times, jsi_json_seconds(per_rank(&all->runs[i], item).time_ns));
    jsi_set(row, "lost_s", jsi_json_seconds(lost_ns));
    jsi_set(row, "share", jsi_json_number(lost_ns / wall_ns));
    jsi_set(row, "ideal_s", jsi_json_seconds(ideal.time_ns));
    jsi_set(row, "time_s", jsi_json_seconds(real.time_ns));
    jsi_set(row, "times_s", times);
    jsi_set(row, "within_noise", jsi_json_within_noise(&ideal, &real, wall_ns));
    return row;
}

static json_t *losses_json(const series *all) {
    jsi_table items = jsi_all_costs(all->runs, all->count);
    json_t *losses = json_array();
    JSI_EACH_ROW (jsi_cost, item, items) {
        json_t *loss = loss_json(all, item);
        if (loss) jsi_append(losses, loss);
    }
    jsi_table_free(&items);
    jsi_sort_worst_first(losses, "lost_s");
    return losses;
}

json_t *jsi_scaling(jsi_job **jobs, size_t count, jsi_scaling_kind kind, jsi_error *error) {
    qsort(jobs, count, sizeof(jsi_job *), by_size);
    if (jobs[0]->rank_count == jobs[count - 1]->rank_count) {
        jsi_fail(error, "scaling needs runs of different sizes, and these all have %u ranks. Try `jsireport diff`",
                 jobs[0]->rank_count);
        return NULL;
    }
    series all = {jobs, JSI_NEW(jsi_costs, count), count, false};
    for (size_t i = 0; i < count; i++) jsi_find_costs(jobs[i], &all.runs[i]);
    all.weak = kind == JSI_SCALING_GUESSED ? looks_weak(&all) : kind == JSI_SCALING_WEAK;
    json_t *runs = json_array();
    for (size_t i = 0; i < count; i++) jsi_append(runs, run_json(&all, i));
    json_t *result = json_pack("{s:s, s:b, s:o, s:o}", "kind", all.weak ? "weak" : "strong", "kind_guessed",
                               kind == JSI_SCALING_GUESSED, "runs", runs, "losses", losses_json(&all));
    for (size_t i = 0; i < count; i++) jsi_costs_free(&all.runs[i]);
    free(all.runs);
    return result;
}
