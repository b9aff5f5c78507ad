#include "aggregate/profile/estimate.h"

#include "aggregate/account/regions.h"
#include "aggregate/math/statistics.h"
#include "aggregate/profile/polling.h"
#include "aggregate/symbols/shown.h"

#include <math.h>

/* Windows open together on all ranks, so more ranks do not average out what the windows happened to catch: windows
 * and ranks each add a variance of their own. Each is dealt into this many clusters, which bounds the memory. It is
 * prime so that no period of the program fills one cluster. */
enum { CLUSTERS = 31 };
/* Fewer windows than this say little of how windows differ. */
enum { MIN_WINDOWS = 3 };
/* The variance of a share p over time that was not seen is taken as this times p(1 - p), whose largest value of 1
 * would mean that the program does nothing but one thing at a time. */
static const double UNSEEN_VARIANCE = 0.25;
/* A few sampled ranks can be alike by chance, so ranks are taken to differ at least as much as their summaries do, and
 * at least by this. That knowledge is worth some degrees of freedom, where the samples give fewer. */
static const double MIN_SPREAD = 0.02, MIN_RANK_FREEDOM = 2;
/* Below this coverage, an estimate says little of the whole span. */
static const double MIN_COVERAGE = 0.5;

enum { PATHS, FUNCTIONS, STRATA, TABLES };

/* A stratum is one kind of thread in one group. Weights are the time that samples stand for on their own ranks. */
typedef struct {
    uint64_t key, stratum, path;
    double weight_ns, asleep_ns;
} path_row;

/* The samples of a function in a stratum, or all the samples of a stratum. */
typedef struct {
    uint64_t key, stratum, function, samples;
    double weight_ns;
    double outside_ns; /* the part of it outside --region */
    double squares;    /* of the weights, for the part of the sampling noise that windows' differences do not hold */
    double by_window[CLUSTERS]; /* each times the root of the chance of being missed */
    double by_rank[CLUSTERS];
} tally;

static void merge_paths(void *into, const void *from) {
    ((path_row *)into)->weight_ns += ((const path_row *)from)->weight_ns;
    ((path_row *)into)->asleep_ns += ((const path_row *)from)->asleep_ns;
}

static void merge_tallies(void *into, const void *from) {
    tally *a = into;
    const tally *b = from;
    a->samples += b->samples;
    a->weight_ns += b->weight_ns;
    a->outside_ns += b->outside_ns;
    a->squares += b->squares;
    for (int i = 0; i < CLUSTERS; i++) {
        a->by_window[i] += b->by_window[i];
        a->by_rank[i] += b->by_rank[i];
    }
}

const jsi_frame *jsi_self_frame(const jsi_job *job, uint64_t path_key) {
    static const jsi_frame nowhere = {"[no stack]", "", .function_key = 1, .kind = JSI_CODE_RUNTIME};
    static const jsi_frame tool = {JSI_TOOL_NAME, "", .function_key = 2, .kind = JSI_CODE_TOOL};
    jsi_stack stack;
    jsi_stack_of(job, path_key, &stack);
    if (!stack.count) return &nowhere;
    return stack.frames[0]->kind == JSI_CODE_TOOL ? &tool : stack.frames[jsi_charged_frames(job, &stack)];
}

static void count_sample(tally *into, const jsi_record *record, const jsi_member *member, double weight_ns) {
    double chance = record->window.chance;
    into->samples++;
    into->weight_ns += weight_ns;
    into->squares += chance * weight_ns * weight_ns;
    into->by_window[record->window.number % CLUSTERS] += sqrt(1 - chance) * weight_ns;
    into->by_rank[member->ordinal % CLUSTERS] += weight_ns;
}

typedef struct {
    uint64_t key; /* the rank's id for a path */
    uint64_t path, function;
    double computing_share; /* on the main thread; the rest is a loop of polls */
} resolved_path;

static const resolved_path *resolve(jsi_stream *stream, jsi_table *known, const jsi_table *loops, uint32_t id) {
    resolved_path *row = jsi_table_row(known, id);
    if (row->function) return row;
    row->path = jsi_stream_path_key(stream, id);
    row->function = jsi_self_frame(stream->job, row->path)->function_key;
    row->computing_share = jsi_computing_share(stream->job, loops, row->path);
    return row;
}

static void tally_rank(jsi_stream *stream, jsi_table *out, const void *context) {
    const jsi_member *member = jsi_member_of(context, stream->rank->rank);
    jsi_window_reason reason = ((const jsi_grouping *)context)->reason;
    jsi_table known = JSI_KEYED(resolved_path, jsi_keep_first), loops = jsi_find_polling_loops(stream, reason);
    jsi_stream_rewind(stream, JSI_WANT(SAMPLE));
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        if (!jsi_is_sample_of(record, reason)) continue;
        bool on_main = record->sample.flags & JSI_SAMPLE_MAIN, in_mpi = record->sample.flags & JSI_SAMPLE_IN_MPI;
        bool is_outside = !jsi_region_is_in_scope(stream, record->sample.region);
        /* The main thread's total leaves out both. The other threads' includes them, so there they must keep their
         * share. */
        if (on_main && (in_mpi || is_outside)) continue;
        uint64_t stratum = JSI_THREAD_KINDS * member->group + (on_main ? JSI_MAIN_THREAD : JSI_OTHER_THREADS);
        const resolved_path *place = in_mpi ? NULL : resolve(stream, &known, &loops, record->sample.path);
        double weight_ns =
            (double)record->sample.weight_ns / record->window.chance * (on_main ? place->computing_share : 1);
        tally *whole = jsi_table_row(&out[STRATA], stratum);
        count_sample(whole, record, member, weight_ns);
        whole->outside_ns += is_outside ? weight_ns : 0;
        if (in_mpi || is_outside) continue;
        path_row path = {jsi_hash_pair(stratum, place->path), stratum, place->path, weight_ns,
                         record->sample.flags & JSI_SAMPLE_BLOCKED ? weight_ns : 0};
        jsi_table_add(&out[PATHS], &path, 1);
        tally *function = jsi_table_row(&out[FUNCTIONS], jsi_hash_pair(stratum, place->function));
        function->stratum = stratum;
        function->function = place->function;
        count_sample(function, record, member, weight_ns);
    }
    jsi_table_free(&loops);
    jsi_table_free(&known);
}

static bool was_sampled(const jsi_rank *rank, const void *context) {
    return jsi_member_of(context, rank->rank)->sampled;
}

/* How far the clusters' parts are from `share` of their wholes. */
typedef struct {
    double count, squares, total;
} residuals;

static residuals residuals_of(const double *parts, const double *wholes, double share) {
    residuals result = {0};
    for (int i = 0; i < CLUSTERS; i++) {
        if (wholes[i] <= 0) continue;
        result.count++;
        result.squares += pow(parts[i] - share * wholes[i], 2);
        result.total += wholes[i];
    }
    return result;
}

static void add_variance(jsi_self_time *self, double variance, double degrees_of_freedom) {
    self->variance += variance;
    self->variance_squares += variance * variance / degrees_of_freedom;
}

/* Each variance is that of the share, and `scale` turns it into that of the time. */
static void add_variances(jsi_self_time *self, const tally *part, const tally *whole, const jsi_group *group,
                          double scale) {
    double share = part->weight_ns / whole->weight_ns, whole_squared = whole->weight_ns * whole->weight_ns;
    /* One sample more on either side, so that a share of all or nothing keeps some doubt. */
    double doubt = (share * (double)whole->samples + 1) / ((double)whole->samples + 2), mixing = doubt * (1 - doubt);
    add_variance(self, scale * mixing * whole->squares / whole_squared, (double)whole->samples);

    residuals windows = residuals_of(part->by_window, whole->by_window, share);
    /* After so few windows, the program may have gone on to something else altogether. */
    double unseen = windows.count < MIN_WINDOWS ? fmax(mixing, share * share) : mixing;
    add_variance(self, scale * UNSEEN_VARIANCE * unseen * pow(1 - group->coverage, 2), INFINITY);
    if (windows.count >= MIN_WINDOWS)
        add_variance(self, scale * windows.squares / whole_squared * windows.count / (windows.count - 1),
                     windows.count - 1);
    else if (windows.count > 0)
        add_variance(self,
                     scale * (windows.squares + UNSEEN_VARIANCE * mixing * pow(windows.total, 2) / windows.count) /
                         whole_squared,
                     INFINITY);

    residuals ranks = residuals_of(part->by_rank, whole->by_rank, share);
    double sampled = (double)jsi_rank_set_size(&group->sampled);
    double measured = ranks.squares / whole_squared * ranks.count / fmax(ranks.count - 1, 1);
    double expected = pow(fmax(group->spread, MIN_SPREAD), 2) * mixing / sampled;
    double unsampled_share = 1 - sampled / (double)jsi_rank_set_size(&group->ranks);
    add_variance(self, scale * unsampled_share * fmax(measured, expected), fmax(ranks.count - 1, MIN_RANK_FREEDOM));
    /* What only other ranks do may be code that no sample saw, and then every share is too high by that much. */
    add_variance(self, scale * pow(share * group->surplus, 2) / 2, INFINITY);
}

double jsi_margin_ns(const jsi_self_time *self) {
    double freedom = self->variance_squares > 0 ? self->variance * self->variance / self->variance_squares : INFINITY;
    return jsi_t_95(fmax(freedom, 1)) * sqrt(self->variance);
}

static const jsi_group *group_of(const jsi_estimate *estimate, uint64_t stratum) {
    return &estimate->grouping.groups.items[stratum / JSI_THREAD_KINDS];
}

static double exact_ns(const jsi_estimate *estimate, uint64_t stratum) {
    return group_of(estimate, stratum)->covered_ns[stratum % JSI_THREAD_KINDS];
}

static void scale_up(const jsi_job *job, jsi_estimate *estimate, const jsi_table *tables) {
    JSI_EACH_ROW (path_row, row, tables[PATHS]) {
        const tally *whole = jsi_table_find(&tables[STRATA], row->stratum);
        jsi_path_time *path = jsi_table_row(&estimate->paths, row->path);
        double scale = exact_ns(estimate, row->stratum) / whole->weight_ns;
        jsi_stratum_time part = {row->stratum, {row->path, scale * row->weight_ns, scale * row->asleep_ns}};
        path->time_ns += part.path.time_ns;
        path->asleep_ns += part.path.asleep_ns;
        jsi_table_add(&estimate->by_stratum, &part, 1);
    }
    JSI_EACH_ROW (tally, part, tables[FUNCTIONS]) {
        const tally *whole = jsi_table_find(&tables[STRATA], part->stratum);
        double total_ns = exact_ns(estimate, part->stratum);
        jsi_self_time *self = jsi_table_row(&estimate->functions, part->function);
        self->time_ns += total_ns * part->weight_ns / whole->weight_ns;
        self->samples += part->samples;
        estimate->samples += part->samples;
        add_variances(self, part, whole, group_of(estimate, part->stratum), total_ns * total_ns);
    }
    for (uint64_t stratum = 0; stratum < JSI_THREAD_KINDS * estimate->grouping.groups.count; stratum++) {
        const tally *whole = jsi_table_find(&tables[STRATA], stratum);
        double observed_ns = whole ? exact_ns(estimate, stratum) : 0;
        estimate->observed_ns += whole ? observed_ns * (1 - whole->outside_ns / whole->weight_ns) : 0;
        bool counts = !job->scope->region || stratum % JSI_THREAD_KINDS == JSI_MAIN_THREAD;
        double unobserved_ns =
            counts ? group_of(estimate, stratum)->busy_ns[stratum % JSI_THREAD_KINDS] - observed_ns : 0;
        estimate->unobserved_ns += unobserved_ns;
        JSI_APPEND(job, estimate->unobserved_by_stratum_ns, unobserved_ns);
    }
}

const jsi_estimate *jsi_estimate_of(const jsi_job *job) {
    jsi_estimate *estimate;
    if (!JSI_IS_NEW_RESULT(job, estimate, jsi_estimate_of)) return estimate;
    *estimate = (jsi_estimate){.paths = JSI_KEYED(jsi_path_time, jsi_keep_first),
                               .by_stratum = JSI_LIST(jsi_stratum_time),
                               .functions = JSI_KEYED(jsi_self_time, jsi_keep_first)};
    jsi_group_ranks(job, &estimate->grouping);
    jsi_table tables[TABLES] = {JSI_KEYED(path_row, merge_paths), JSI_KEYED(tally, merge_tallies),
                                JSI_KEYED(tally, merge_tallies)};
    jsi_pass pass = {"Weighing samples", JSI_WANT(SAMPLE), tally_rank, &estimate->grouping, .takes = was_sampled};
    jsi_run_pass(job, &pass, tables, TABLES);
    scale_up(job, estimate, tables);
    for (int i = 0; i < TABLES; i++) jsi_table_free(&tables[i]);
    JSI_EACH (group, estimate->grouping.groups)
        if (group->sampled.count && group->coverage < MIN_COVERAGE) JSI_WARN(job, LOW_COVERAGE, .ranks = group->ranks);
    jsi_keep_table(job, &estimate->paths);
    jsi_keep_table(job, &estimate->by_stratum);
    jsi_keep_table(job, &estimate->functions);
    return estimate;
}

jsi_nameless_code jsi_find_nameless_code(const jsi_job *job, const jsi_estimate *estimate) {
    jsi_table modules = JSI_KEYED(jsi_path_time, jsi_keep_first);
    jsi_nameless_code most = {0};
    JSI_EACH_ROW (jsi_path_time, path, estimate->paths) {
        const jsi_frame *frame = jsi_self_frame(job, path->key);
        if (frame->named || frame->kind != JSI_CODE_PROGRAM) continue;
        jsi_path_time *module = jsi_table_row(&modules, jsi_hash_text(frame->module, 0));
        double share = (module->time_ns += path->time_ns) / estimate->observed_ns;
        if (share > most.share) most = (jsi_nameless_code){frame->module, share};
    }
    jsi_table_free(&modules);
    return most;
}
