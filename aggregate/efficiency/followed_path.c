#include "aggregate/efficiency/followed_path.h"

#include "aggregate/run/engine.h"

#include <math.h>

/* The last clocks before a kill are often still under way. */
static const double TOLERATED_MISSES = 0.01;

enum { FROM, UNTIL, ENDS };

typedef struct {
    uint64_t key;
    uint64_t ranks;
    double followed, missed;
    double path_ns[ENDS][JSI_MEASURES], own_ns[JSI_MEASURES];
} reach;

static void merge_reaches(void *into, const void *from) {
    reach *a = into;
    const reach *b = from;
    a->ranks += b->ranks;
    a->followed += b->followed;
    a->missed += b->missed;
    for (int i = 0; i < JSI_MEASURES; i++) {
        a->own_ns[i] = fmax(a->own_ns[i], b->own_ns[i]);
        for (int end = 0; end < ENDS; end++) a->path_ns[end][i] = fmax(a->path_ns[end][i], b->path_ns[end][i]);
    }
}

/* The share of the time between two readings that lies before a moment. */
static double share_before(uint64_t moment_ns, uint64_t begin_ns, uint64_t end_ns) {
    if (moment_ns >= end_ns) return 1;
    return moment_ns > begin_ns ? (double)(moment_ns - begin_ns) / (double)(end_ns - begin_ns) : 0;
}

static void read_clocks(jsi_stream *stream, jsi_table *out, const void *context) {
    (void)context;
    const jsi_job *job = stream->job;
    jsi_path_clock last = {.time_ns = stream->rank->start_ns};
    reach row = {0};
    for (const jsi_record *record; (record = jsi_stream_next(stream)); last = record->path_clock) {
        const jsi_path_clock *clock = &record->path_clock;
        double shares[ENDS] = {job->from_ns ? share_before(job->from_ns, last.time_ns, clock->time_ns) : 0,
                               share_before(job->until_ns, last.time_ns, clock->time_ns)};
        for (int i = 0; i < JSI_MEASURES; i++) {
            for (int end = 0; end < ENDS; end++)
                row.path_ns[end][i] += shares[end] * ((double)clock->path_ns[i] - (double)last.path_ns[i]);
            row.own_ns[i] += (shares[UNTIL] - shares[FROM]) * ((double)clock->own_ns[i] - (double)last.own_ns[i]);
        }
        row.ranks = 1;
    }
    row.followed = (double)last.followed;
    row.missed = (double)last.missed;
    jsi_table_add(out, &row, 1);
}

static bool covers_all_ranks(const jsi_job *job) {
    JSI_EACH (rank, job->ranks)
        if (!rank->in_scope) return false;
    return true;
}

bool jsi_read_followed_path(const jsi_job *job, jsi_followed_path *path) {
    if (jsi_job_switch_is_off(job, "--critical-path")) return false;
    jsi_table table = JSI_KEYED(reach, merge_reaches);
    jsi_pass pass = {"Reading the path", JSI_WANT(PATH_CLOCK), read_clocks, .span = &(jsi_span){0, UINT64_MAX}};
    jsi_run_pass(job, &pass, &table, 1);
    reach all = *(const reach *)jsi_table_row(&table, 0);
    jsi_table_free(&table);
    if (!all.ranks) return false;
    if (!covers_all_ranks(job)) {
        JSI_WARN(job, PATH_NEEDS_ALL_RANKS);
        return false;
    }
    if (all.missed > TOLERATED_MISSES * all.followed)
        JSI_WARN(job, PATH_MISSED, .number = all.missed, .other_number = all.missed + all.followed);
    if (job->from_ns || job->until_ns < job->end_ns) JSI_WARN(job, PATH_INTERPOLATED);
    for (int i = 0; i < JSI_MEASURES; i++) {
        path->own_ns[i] = all.own_ns[i];
        path->path_ns[i] = fmax(all.path_ns[UNTIL][i] - all.path_ns[FROM][i], all.own_ns[i]);
    }
    return true;
}
