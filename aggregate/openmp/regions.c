#include "aggregate/openmp/regions.h"

/* Advice is for losses of at least this share of the threads' time, and for a few of them. */
static const double NOTABLE_SHARE = 0.05;
enum { MAX_ADVICE = 4 };
/* Starting and ending a region takes a few microseconds, which is much of one that is shorter than this. */
static const double SHORT_REGION_NS = 20e3;
/* Time outside regions, in MPI or not, is worth a word from this share on. */
static const double SERIAL_SHARE = 0.2;

typedef struct {
    double wall_ns, region_ns, thread_ns, thread_region_ns, work_ns;
    uint32_t most_threads;
} whole;

/* Counters are read for part of the time, and stand for all of it. */
static double estimated_count(const jsi_construct_thread *row, size_t counter) {
    double time_ns = jsi_omp_is_wait(row->construct.kind) ? row->sum.wait_ns : row->sum.work_ns;
    return row->metered_ns > 0 ? row->counters[counter] * time_ns / row->metered_ns : NAN;
}

static jsi_counters counters_of(const jsi_job *job, const jsi_construct_thread *first, size_t count,
                                uint32_t uncounted) {
    jsi_counters counters = {0};
    for (size_t i = 0; jsi_job_counter(job, i); i++) {
        double sum = uncounted >> i & 1 ? NAN : 0;
        for (const jsi_construct_thread *row = first; row < first + count; row++) sum += estimated_count(row, i);
        JSI_APPEND(job, counters, (jsi_counter){jsi_job_counter(job, i), jsi_whole(sum)});
    }
    return counters;
}

static jsi_construct_name name_of(const jsi_job *job, const jsi_construct *construct) {
    return (jsi_construct_name){jsi_omp_name(construct->kind), jsi_construct_function(job, construct->site),
                                jsi_site_frame(job, construct->site)};
}

/* Elsewhere threads are not meant to do alike. For a barrier it is the work that led up to it. */
static bool has_balance(const jsi_construct_row *row) {
    jsi_omp_kind kind = row->construct.kind;
    return row->most_threads > 1 &&
           (kind <= JSI_OMP_SECTIONS || kind == JSI_OMP_WORKSHARE || kind == JSI_OMP_BARRIER || kind == JSI_OMP_TASK);
}

static jsi_region_row region_of(const jsi_job *job, const jsi_construct_row *row) {
    bool balanced = has_balance(row);
    return (jsi_region_row){name_of(job, &row->construct),
                            row->count,
                            row->time_ns,
                            jsi_omp_is_wait(row->construct.kind) ? 0 : row->sum.work_ns,
                            row->sum.wait_ns,
                            .threads = row->most_threads,
                            .ranks = row->ranks,
                            .imbalance_ns = balanced ? row->imbalance_ns : NAN,
                            .slowest_rank = balanced ? (int64_t)row->slowest_rank : JSI_UNKNOWN,
                            .slowest_thread = balanced ? (int64_t)row->slowest_thread : JSI_UNKNOWN};
}

static jsi_region_row thread_of(const jsi_region_row *region, const jsi_construct_thread *row) {
    double work_ns = jsi_omp_is_wait(row->construct.kind) ? 0 : row->sum.work_ns;
    return (jsi_region_row){region->name, row->sum.count,   work_ns + row->sum.wait_ns,
                            work_ns,      row->sum.wait_ns, .thread = row->thread};
}

static int longest_first(const void *left, const void *right) {
    const jsi_construct_row *a = left, *b = right;
    return a->time_ns != b->time_ns ? JSI_ORDER(b->time_ns, a->time_ns) : JSI_ORDER(a->key, b->key);
}

static int by_construct(const void *left, const void *right) {
    const jsi_construct_thread *a = left, *b = right;
    return a->construct.key != b->construct.key ? JSI_ORDER(a->construct.key, b->construct.key)
                                                : JSI_ORDER(a->thread, b->thread);
}

/* `threads` are sorted by construct. */
static const jsi_construct_thread *threads_of(const jsi_table *threads, uint64_t construct, size_t *count) {
    const jsi_construct_thread *all = threads->items;
    size_t low = 0;
    for (size_t high = threads->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (all[middle].construct.key < construct)
            low = middle + 1;
        else
            high = middle;
    }
    for (*count = 0; low + *count < threads->count && all[low + *count].construct.key == construct;) ++*count;
    return all + low;
}

static void list_regions(const jsi_job *job, jsi_constructs *found, jsi_extent extent, jsi_regions *result) {
    uint32_t uncounted = 0;
    JSI_EACH_ROW (jsi_team_row, team, found->teams) uncounted |= team->uncounted;
    jsi_table_sort(&found->constructs, longest_first);
    jsi_table_sort(&found->threads, by_construct);
    JSI_EACH_ROW (jsi_construct_row, row, found->constructs) {
        size_t count;
        const jsi_construct_thread *first = threads_of(&found->threads, row->key, &count);
        jsi_region_row region = region_of(job, row);
        region.counters = counters_of(job, first, count, uncounted);
        JSI_APPEND(job, result->regions, region);
        for (size_t i = 0; i < count && extent == JSI_WHOLE; i++) {
            jsi_region_row thread = thread_of(&region, &first[i]);
            thread.counters = counters_of(job, &first[i], 1, uncounted);
            JSI_APPEND(job, result->per_thread, thread);
        }
    }
}

/* Each rank checks its own threads. Only here can it be seen that several ranks were given the same cores. */
static void warn_of_shared_cores(const jsi_job *job, const jsi_table *teams) {
    jsi_map threads = {0};
    jsi_rank_set oversubscribed = {0};
    for (int round = 0; round < 2; round++) {
        JSI_EACH_ROW (jsi_team_row, team, *teams) {
            uint64_t key = jsi_hash_pair(team->cpus, jsi_job_rank(job, team->rank)->host),
                     sum = jsi_map_get(&threads, key);
            if (round == 0) jsi_need(jsi_map_put(&threads, key, sum + team->threads));
            if (round == 1 && team->cores && team->threads > 1 && sum > JSI_MAX(team->cores, team->threads))
                jsi_add_rank(&oversubscribed, team->rank);
        }
    }
    jsi_warn_of_ranks(job, JSI_WARN_OPENMP_OVERSUBSCRIBED, &oversubscribed);
    jsi_map_free(&threads);
}

static jsi_omp_problem problem_of(const jsi_construct_row *row) {
    jsi_omp_kind kind = row->construct.kind;
    if (kind >= JSI_OMP_CRITICAL && kind <= JSI_OMP_ATOMIC) return JSI_OMP_CONTENDED;
    if (kind == JSI_OMP_SINGLE) return JSI_OMP_WAITS_FOR_ONE;
    if (!has_balance(row) || kind == JSI_OMP_TASK) return JSI_OMP_NO_PROBLEM;
    if (row->imbalance_ns * row->most_threads > row->sum.wait_ns / 2) return JSI_OMP_UNEVEN;
    return row->time_ns < SHORT_REGION_NS * (double)row->count && kind != JSI_OMP_BARRIER ? JSI_OMP_TOO_SHORT
                                                                                          : JSI_OMP_NO_PROBLEM;
}

static void list_advice(const jsi_job *job, const jsi_constructs *found, const whole *all, jsi_regions *result) {
    JSI_EACH_ROW (jsi_construct_row, row, found->constructs)
        if (problem_of(row) != JSI_OMP_NO_PROBLEM && row->sum.wait_ns >= NOTABLE_SHARE * all->thread_ns &&
            result->advice.count < MAX_ADVICE)
            JSI_APPEND(job, result->advice, (jsi_omp_advice){problem_of(row), name_of(job, &row->construct)});
    if (all->most_threads > 1 && all->region_ns < (1 - SERIAL_SHARE) * all->wall_ns)
        JSI_APPEND(job, result->advice, (jsi_omp_advice){.problem = JSI_OMP_MOSTLY_SERIAL});
}

const jsi_regions *jsi_find_regions(const jsi_job *job, jsi_extent extent) {
    jsi_constructs found = jsi_constructs_find(job);
    whole all = {0};
    JSI_EACH_ROW (jsi_team_row, team, found.teams) {
        all.wall_ns += team->wall_ns;
        all.region_ns += JSI_MIN(team->region_ns, team->wall_ns);
        all.thread_ns += team->threads * team->wall_ns;
        all.work_ns += team->work_ns;
        all.thread_region_ns += team->work_ns + team->wait_ns;
        all.most_threads = JSI_MAX(all.most_threads, team->threads);
    }
    if (jsi_has_openmp(job) && !found.constructs.count) JSI_WARN(job, NO_CONSTRUCTS);
    warn_of_shared_cores(job, &found.teams);
    jsi_regions *result = JSI_RESULT(job, jsi_regions);
    result->threads = all.most_threads ? (int64_t)all.most_threads : JSI_UNKNOWN;
    result->region_share = all.wall_ns > 0 ? all.region_ns / all.wall_ns : NAN;
    result->wait_share = all.work_ns > 0 ? 1 - all.work_ns / all.thread_region_ns : NAN;
    list_regions(job, &found, extent, result);
    list_advice(job, &found, &all, result);
    if (extent == JSI_WHOLE) JSI_TAKE_ROWS(job, result->per_rank, found.teams);
    jsi_constructs_free(&found);
    return result;
}
