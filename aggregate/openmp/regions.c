#include "aggregate/openmp/regions.h"

#include "aggregate/openmp/constructs.h"
#include "aggregate/openmp/records.h"
#include "aggregate/run/warnings.h"

#include <math.h>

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

static json_t *counters_of(const jsi_job *job, const jsi_construct_thread *first, size_t count, uint32_t uncounted) {
    json_t *counters = json_object();
    for (size_t i = 0; jsi_job_counter(job, i); i++) {
        double sum = uncounted >> i & 1 ? NAN : 0;
        for (const jsi_construct_thread *row = first; row < first + count; row++) sum += estimated_count(row, i);
        jsi_set(counters, jsi_job_counter(job, i), jsi_json_number(round(sum)));
    }
    return counters;
}

static json_t *construct_json(const jsi_job *job, const jsi_construct *construct) {
    const jsi_frame *frame = jsi_site_frame(job, construct->site);
    return json_pack("{s:s, s:o, s:o}", "kind", jsi_omp_name(construct->kind), "location", jsi_json_location(frame),
                     "function", jsi_json_text(jsi_construct_function(job, construct->site)));
}

static void set_times(json_t *row, jsi_omp_kind kind, const jsi_omp_sum *sum) {
    jsi_set(row, "work_s", jsi_json_seconds(jsi_omp_is_wait(kind) ? 0 : sum->work_ns));
    jsi_set(row, "wait_s", jsi_json_seconds(sum->wait_ns));
}

/* Elsewhere threads are not meant to do alike. For a barrier it is the work that led up to it. */
static bool has_balance(const jsi_construct_row *row) {
    jsi_omp_kind kind = row->construct.kind;
    return row->most_threads > 1 &&
           (kind <= JSI_OMP_SECTIONS || kind == JSI_OMP_WORKSHARE || kind == JSI_OMP_BARRIER || kind == JSI_OMP_TASK);
}

static json_t *region_json(const jsi_job *job, const jsi_construct_row *row) {
    json_t *made = construct_json(job, &row->construct);
    bool balanced = has_balance(row);
    jsi_set(made, "count", jsi_json_count(row->count));
    jsi_set(made, "time_s", jsi_json_seconds(row->time_ns));
    set_times(made, row->construct.kind, &row->sum);
    jsi_set(made, "threads", jsi_json_count(row->most_threads));
    jsi_set(made, "ranks", jsi_json_count(row->ranks));
    jsi_set(made, "imbalance_s", jsi_json_seconds(balanced ? row->imbalance_ns : NAN));
    jsi_set(made, "slowest_rank", balanced ? jsi_json_count(row->slowest_rank) : json_null());
    jsi_set(made, "slowest_thread", balanced ? jsi_json_count(row->slowest_thread) : json_null());
    return made;
}

static json_t *thread_json(const jsi_job *job, const jsi_construct_row *of, const jsi_construct_thread *row) {
    json_t *made = construct_json(job, &of->construct);
    double work_ns = jsi_omp_is_wait(of->construct.kind) ? 0 : row->sum.work_ns;
    jsi_set(made, "thread", jsi_json_count(row->thread));
    jsi_set(made, "count", jsi_json_count(row->sum.count));
    jsi_set(made, "time_s", jsi_json_seconds(work_ns + row->sum.wait_ns));
    set_times(made, of->construct.kind, &row->sum);
    return made;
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

static void list_regions(const jsi_job *job, jsi_constructs *found, jsi_extent extent, json_t *result) {
    json_t *regions = json_array(), *per_thread = json_array();
    uint32_t uncounted = 0;
    JSI_EACH_ROW (jsi_team_row, team, found->teams) uncounted |= team->uncounted;
    jsi_table_sort(&found->constructs, longest_first);
    jsi_table_sort(&found->threads, by_construct);
    JSI_EACH_ROW (jsi_construct_row, row, found->constructs) {
        size_t count;
        const jsi_construct_thread *first = threads_of(&found->threads, row->key, &count);
        json_t *region = region_json(job, row);
        jsi_set(region, "counters", counters_of(job, first, count, uncounted));
        jsi_append(regions, region);
        for (size_t i = 0; i < count && extent == JSI_WHOLE; i++) {
            json_t *thread = thread_json(job, row, &first[i]);
            jsi_set(thread, "counters", counters_of(job, &first[i], 1, uncounted));
            jsi_append(per_thread, thread);
        }
    }
    jsi_set(result, "regions", regions);
    jsi_set(result, "per_thread", per_thread);
}

static json_t *teams_json(const jsi_table *teams) {
    json_t *rows = json_array();
    JSI_EACH_ROW (jsi_team_row, team, *teams)
        jsi_append(rows,
                   json_pack("{s:o, s:o, s:o, s:o, s:o, s:o}", "rank", jsi_json_count(team->rank), "threads",
                             jsi_json_count(team->threads), "region_s", jsi_json_seconds(team->region_ns), "work_s",
                             jsi_json_seconds(team->work_ns), "busiest_thread", jsi_json_count(team->busiest_thread),
                             "busiest_work_s", jsi_json_seconds(team->most_work_ns)));
    return rows;
}

/* Each rank checks its own threads. Only here can it be seen that several ranks were given the same cores. */
static void warn_of_shared_cores(jsi_job *job, const jsi_table *teams) {
    jsi_map threads = {0};
    jsi_rank_set crowded = {0};
    for (int round = 0; round < 2; round++) {
        JSI_EACH_ROW (jsi_team_row, team, *teams) {
            uint64_t key = jsi_hash_pair(team->cpus, jsi_job_rank(job, team->rank)->host),
                     sum = jsi_map_get(&threads, key);
            if (round == 0) jsi_need(jsi_map_put(&threads, key, sum + team->threads));
            if (round == 1 && team->cores && team->threads > 1 && sum > JSI_MAX(team->cores, team->threads))
                jsi_need(jsi_rank_set_add(&crowded, team->rank, team->rank));
        }
    }
    if (crowded.count)
        jsi_warn_of_ranks(job, &crowded,
                          "OpenMP threads share cores with other ranks' threads, and outnumber the cores");
    jsi_rank_set_free(&crowded);
    jsi_map_free(&threads);
}

/* Null where there is nothing to say. Sets what the team's threads lose together. */
static const char *advice_on(const jsi_construct_row *row, double *lost_ns) {
    jsi_omp_kind kind = row->construct.kind;
    *lost_ns = row->sum.wait_ns;
    if (kind >= JSI_OMP_CRITICAL && kind <= JSI_OMP_ATOMIC)
        return "threads queue here; hold it for less, or use a reduction or a copy for each thread";
    if (kind == JSI_OMP_SINGLE) return "the others wait for one thread; add nowait, or share the work out";
    if (!has_balance(row) || kind == JSI_OMP_TASK) return NULL;
    if (row->imbalance_ns * row->most_threads > *lost_ns / 2)
        return "one thread has more work than the rest; try schedule(dynamic) or schedule(guided), or split the work "
               "otherwise";
    if (row->time_ns < SHORT_REGION_NS * (double)row->count && kind != JSI_OMP_BARRIER)
        return "it is too short for a team; join it with its neighbours, or move it to an outer loop";
    return NULL;
}

static json_t *advice_of(const jsi_job *job, const jsi_constructs *found, const whole *all) {
    json_t *advice = json_array();
    JSI_EACH_ROW (jsi_construct_row, row, found->constructs) {
        double lost_ns;
        const char *text = advice_on(row, &lost_ns);
        if (!text || lost_ns < NOTABLE_SHARE * all->thread_ns || json_array_size(advice) == MAX_ADVICE) continue;
        json_t *made = construct_json(job, &row->construct);
        jsi_set(made, "text", json_string(text));
        jsi_append(advice, made);
    }
    if (all->most_threads > 1 && all->region_ns < (1 - SERIAL_SHARE) * all->wall_ns)
        jsi_append(advice, json_pack("{s:s}", "text",
                                     "outside parallel regions all threads but one are idle; `jsireport hotspots` "
                                     "shows what runs there"));
    return advice;
}

json_t *jsi_regions(jsi_job *job, jsi_extent extent) {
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
    if (!jsi_has_openmp(job))
        jsi_warn(job, "OpenMP constructs were not recorded: run jsirun with --openmp");
    else if (!found.constructs.count)
        jsi_warn(job, "no OpenMP construct was seen: the program ran none here, or its runtime has no interface for "
                      "tools, in which case jsirun said why");
    warn_of_shared_cores(job, &found.teams);
    json_t *result = json_object();
    jsi_set(result, "threads", all.most_threads ? jsi_json_count(all.most_threads) : json_null());
    jsi_set(result, "region_share", jsi_json_number(all.wall_ns > 0 ? all.region_ns / all.wall_ns : NAN));
    jsi_set(result, "wait_share", jsi_json_number(all.work_ns > 0 ? 1 - all.work_ns / all.thread_region_ns : NAN));
    list_regions(job, &found, extent, result);
    if (extent == JSI_WHOLE) jsi_set(result, "per_rank", teams_json(&found.teams));
    jsi_set(result, "advice", advice_of(job, &found, &all));
    jsi_constructs_free(&found);
    return result;
}
