#include "aggregate/profile/costs.h"

#include "aggregate/profile/estimate.h"
#include "base/text.h"

#include <limits.h>

/* Two plain runs of one job differ by this share on a shared machine. Time in MPI is mostly what is left over from
 * the others' computing, so it moves by a share of the whole run rather than of itself. */
static const double RUN_TO_RUN_SHARE = 0.1, MIN_SHARE_OF_WHOLE = 0.005, MIN_CALL_SHARE_OF_WHOLE = 0.02;
/* Above this, unobserved computing can pass for a change. */
static const double NOTABLE_UNOBSERVED_SHARE = 0.02;

typedef struct {
    jsi_cost cost;
    double costliest_ns;
} cost_row;

static void add_place(cost_row *row, const jsi_frame *frame, double time_ns) {
    row->cost.time_ns += time_ns;
    if (time_ns <= row->costliest_ns) return;
    row->costliest_ns = time_ns;
    row->cost.frame = frame;
}

/* The address that stands in for a name changes with each build, so a file's nameless code is taken together. */
static const char *lasting_name(const jsi_job *job, const jsi_frame *frame) {
    if (frame->named || !frame->module[0]) return frame->function;
    char name[NAME_MAX + sizeof "[]"];
    jsi_print(name, sizeof name, "[%s]", frame->module);
    return jsi_job_text(job, jsi_catalog_add_text(job->catalog, name));
}

static void add_functions(const jsi_job *job, const jsi_estimate *estimate, jsi_table *items) {
    jsi_table counted = JSI_KEYED(uint64_t, jsi_keep_first);
    JSI_EACH_ROW (jsi_path_time, path, estimate->paths) {
        const jsi_frame *frame = jsi_self_frame(job, path->key);
        const char *name = lasting_name(job, frame);
        cost_row *row = jsi_table_row(items, jsi_hash_text(name, 0));
        row->cost.name = name;
        if (!jsi_table_find(&counted, frame->function_key))
            row->cost.margin_ns =
                hypot(row->cost.margin_ns, jsi_margin_ns(jsi_table_find(&estimate->functions, frame->function_key)));
        jsi_table_row(&counted, frame->function_key);
        add_place(row, frame, path->time_ns);
    }
    jsi_table_free(&counted);
}

static void add_calls(const jsi_job *job, jsi_table *items) {
    JSI_EACH (site, jsi_account_of(job)->sites) {
        if (jsi_site_time_ns(&site->sum) <= 0) continue;
        const jsi_frame *frame = jsi_site_frame(job, site->key);
        const char *call = jsi_site_function(job, site->key);
        cost_row *row =
            jsi_table_row(items, jsi_hash_text(call, frame ? jsi_hash_text(lasting_name(job, frame), 0) : 1));
        row->cost.name = call;
        row->cost.kind = JSI_COST_CALL;
        add_place(row, frame, jsi_site_time_ns(&site->sum));
    }
}

static void add_unobserved(const jsi_job *job, jsi_costs *costs) {
    if (costs->unobserved_ns <= 0) return;
    cost_row *row = jsi_table_row(&costs->items, 0);
    row->cost.kind = JSI_COST_UNOBSERVED;
    row->cost.time_ns = costs->unobserved_ns;
    double share = costs->unobserved_ns / (costs->observed_ns + costs->unobserved_ns);
    if (share >= NOTABLE_UNOBSERVED_SHARE) JSI_WARN(job, UNSAMPLED_COMPUTING, .number = share);
}

void jsi_find_costs(const jsi_job *job, jsi_costs *costs) {
    const jsi_estimate *estimate = jsi_estimate_of(job);
    *costs = (jsi_costs){.items = JSI_KEYED(cost_row, jsi_keep_first),
                         .ranks = (double)estimate->grouping.members.count,
                         .wall_ns = (double)(job->until_ns - job->from_ns),
                         .observed_ns = estimate->observed_ns,
                         .unobserved_ns = estimate->unobserved_ns,
                         .sample_ns = estimate->samples ? estimate->observed_ns / (double)estimate->samples : NAN};
    double longest_ns = 0;
    JSI_EACH_ROW (jsi_member, member, estimate->grouping.members) {
        longest_ns = fmax(longest_ns, member->wall_ns);
        costs->rank_time_ns += member->wall_ns;
        costs->compute_ns += member->busy_ns[JSI_MAIN_THREAD];
    }
    if (job->scope->region) costs->wall_ns = longest_ns;
    add_functions(job, estimate, &costs->items);
    add_calls(job, &costs->items);
    add_unobserved(job, costs);
}

jsi_cost jsi_cost_in(const jsi_costs *costs, const jsi_cost *item) {
    const jsi_cost *found = jsi_table_find(&costs->items, item->key);
    jsi_cost cost = found ? *found : (jsi_cost){.kind = item->kind};
    if (cost.kind == JSI_COST_UNOBSERVED) cost.elsewhere_ns = costs->observed_ns;
    if (cost.kind != JSI_COST_FUNCTION) return cost;
    cost.elsewhere_ns = costs->unobserved_ns;
    if (found) return cost;
    cost.time_ns = isnan(costs->sample_ns) ? NAN : 0;
    cost.margin_ns = 3 * costs->sample_ns; /* the rule of three */
    return cost;
}

jsi_table jsi_all_costs(const jsi_costs *runs, size_t count) {
    jsi_table all = JSI_KEYED(jsi_cost, jsi_keep_first);
    while (count-- > 0)
        JSI_EACH_ROW (cost_row, row, runs[count].items) jsi_table_add(&all, &row->cost, 1);
    return all;
}

jsi_significance jsi_judge_change(const jsi_cost *before, const jsi_cost *after, double whole_ns) {
    double run_to_run_ns = RUN_TO_RUN_SHARE * fmax(before->time_ns, after->time_ns);
    double noise_ns = hypot(hypot(before->margin_ns, after->margin_ns), run_to_run_ns);
    double least_ns = (after->kind == JSI_COST_CALL ? MIN_CALL_SHARE_OF_WHOLE : MIN_SHARE_OF_WHOLE) * whole_ns;
    double change_ns = after->time_ns - before->time_ns, allowed_ns = fmax(noise_ns, least_ns);
    if (fabs(change_ns) <= allowed_ns) return JSI_WITHIN_NOISE;
    double moved_ns = jsi_clamp(before->elsewhere_ns - after->elsewhere_ns, fmin(change_ns, 0), fmax(change_ns, 0));
    return fabs(change_ns - moved_ns) > allowed_ns ? JSI_SIGNIFICANT : JSI_CANNOT_TELL;
}
