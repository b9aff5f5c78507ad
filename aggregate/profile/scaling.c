#include "aggregate/profile/scaling.h"

typedef struct {
    jsi_job *const *jobs;
    jsi_costs *runs;
    const jsi_efficiency **factors;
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

/* Of the mean rank, over all its threads. */
static double useful_ns(const series *all, size_t run) {
    const jsi_efficiency *found = all->factors[run];
    return found->times.mean_useful_ns * (found->threads ? found->threads->threads / all->runs[run].ranks : 1);
}

/* Weak, if a rank's computing is nearer to staying the same than to being shared out. */
static bool looks_weak(const series *all) {
    size_t last = all->count - 1;
    return useful_ns(all, 0) / useful_ns(all, last) < sqrt(growth(all, last));
}

static jsi_scaled_run run_of(const series *all, size_t i) {
    const jsi_costs *base = &all->runs[0], *run = &all->runs[i];
    double efficiency = base->wall_ns * ideal_factor(all, i) / run->wall_ns;
    double computation = useful_ns(all, 0) * ideal_factor(all, i) / useful_ns(all, i);
    return (jsi_scaled_run){all->jobs[i]->folder,
                            all->jobs[i]->rank_count,
                            run->wall_ns,
                            efficiency * growth(all, i),
                            efficiency,
                            computation,
                            computation * all->factors[i]->all.parallel,
                            all->factors[i],
                            .waiting_for_cpu_ns = jsi_account_of(all->jobs[i])->waiting_for_cpu_ns};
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

/* Leaves out what scales perfectly or better, or was not observed. */
static void add_loss(const series *all, const jsi_cost *item, jsi_scaling *scaling) {
    size_t last = all->count - 1;
    jsi_cost ideal = scaled(per_rank(&all->runs[0], item), ideal_factor(all, last));
    jsi_cost real = per_rank(&all->runs[last], item);
    double lost_ns = real.time_ns - ideal.time_ns, wall_ns = all->runs[last].wall_ns;
    if (!(lost_ns > 0)) return;
    jsi_scaling_loss loss = {*item,         lost_ns,      lost_ns / wall_ns,
                             ideal.time_ns, real.time_ns, .significance = jsi_judge_change(&ideal, &real, wall_ns)};
    for (size_t i = 0; i < all->count; i++)
        JSI_APPEND(all->jobs[0], loss.times_ns, per_rank(&all->runs[i], item).time_ns);
    JSI_APPEND(all->jobs[0], scaling->losses, loss);
}

const jsi_scaling *jsi_find_scaling(jsi_job **jobs, size_t count, jsi_scaling_kind kind, jsi_error *error) {
    qsort(jobs, count, sizeof(jsi_job *), by_size);
    if (jobs[0]->rank_count == jobs[count - 1]->rank_count) {
        jsi_fail(error, "scaling needs runs of different sizes, and these all have %u ranks. Try `jsireport diff`",
                 jobs[0]->rank_count);
        return NULL;
    }
    JSI_ARRAY(const jsi_efficiency *) factors = {0};
    jsi_need(count > 1);
    for (size_t i = 0; i < count; i++) {
        const jsi_efficiency *found = jsi_find_efficiency(jobs[i], error);
        if (!found) return NULL;
        JSI_APPEND(jobs[0], factors, found);
    }
    series all = {jobs, JSI_NEW(jsi_costs, count), factors.items, count, false};
    for (size_t i = 0; i < count; i++) jsi_find_costs(jobs[i], &all.runs[i]);
    jsi_scaling *scaling = JSI_RESULT(jobs[0], jsi_scaling);
    scaling->kind_guessed = kind == JSI_SCALING_GUESSED;
    scaling->weak = all.weak = scaling->kind_guessed ? looks_weak(&all) : kind == JSI_SCALING_WEAK;
    for (size_t i = 0; i < count; i++) JSI_APPEND(jobs[0], scaling->runs, run_of(&all, i));
    jsi_table items = jsi_all_costs(all.runs, count);
    JSI_EACH_ROW (jsi_cost, item, items) add_loss(&all, item, scaling);
    JSI_SORT_WORST_FIRST(scaling->losses, lost_ns);
    jsi_table_free(&items);
    for (size_t i = 0; i < count; i++) jsi_table_free(&all.runs[i].items);
    free(all.runs);
    return scaling;
}
