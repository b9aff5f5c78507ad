#include "aggregate/open/clocks.h"

#include "aggregate/math/statistics.h"
#include "aggregate/run/engine.h"

#include <math.h>

/* A rank can be late in leaving a collective but not early, so a host's time is the earliest of a few ranks'. */
enum { WITNESSES_PER_HOST = 3 };
/* Fewer marks than this show nothing of their own scatter. Then only a difference above the usual spread of
 * MPI_Init's return is taken for the clocks'. */
enum { MIN_MARKS_FOR_SCATTER = 5 };
static const double INIT_SPREAD_NS = 50e6;
/* Clocks that agree are left alone: a correction must stand this far above the marks' scatter, and above the time
 * that a collective takes to cross a network. */
static const double SIGNIFICANT_SCATTERS = 4, COLLECTIVE_SPREAD_NS = 20e3;
/* No working clock drifts more. */
static const double LARGEST_DRIFT = 0.1;

typedef struct {
    uint64_t key, number;
    uint64_t unix_ns;
    uint64_t host;
} mark_row;

typedef struct {
    jsi_numbers at_ns;    /* the host's time, counted from the reference host's start */
    jsi_numbers ahead_ns; /* and how far that is ahead of the reference host's */
} comparison;

static uint64_t mark_key(uint64_t host, uint64_t number) { return jsi_hash_pair(host, number); }
static double since(uint64_t ns, uint64_t base_ns) { return (double)(int64_t)(ns - base_ns); }

static void keep_earliest(void *into, const void *from) {
    mark_row *a = into;
    a->unix_ns = JSI_MIN(a->unix_ns, ((const mark_row *)from)->unix_ns);
}

static bool is_witness(const jsi_rank *rank, const void *context) { return jsi_rank_set_has(context, rank->rank); }

static void add_mark(jsi_table *marks, const jsi_rank *rank, jsi_mark mark) {
    mark_row row = {mark_key(rank->host, mark.number), mark.number, rank->index.origin_unix_ns + mark.time_ns,
                    rank->host};
    jsi_table_add(marks, &row, 1);
}

static void list_marks(jsi_stream *stream, jsi_table *out, const void *context) {
    (void)context;
    add_mark(out, stream->rank, (jsi_mark){0, 0});
    for (const jsi_record *record; (record = jsi_stream_next(stream));) add_mark(out, stream->rank, record->mark);
}

static int by_host_then_number(const void *left, const void *right) {
    const mark_row *a = left, *b = right;
    return a->host != b->host ? JSI_ORDER(a->host, b->host) : JSI_ORDER(a->number, b->number);
}

static jsi_table read_marks(jsi_job *job) {
    jsi_rank_set witnesses = {0};
    unsigned *chosen = JSI_NEW(unsigned, job->hosts.count);
    JSI_EACH (rank, job->ranks)
        if (chosen[rank->host]++ < WITNESSES_PER_HOST) jsi_add_rank(&witnesses, rank->rank);
    jsi_table marks = JSI_KEYED(mark_row, keep_earliest);
    jsi_pass pass = {"Aligning clocks", JSI_WANT(MARK), list_marks, &witnesses, .takes = is_witness, .whole_run = true};
    jsi_run_pass(job, &pass, &marks, 1);
    jsi_table_sort(&marks, by_host_then_number);
    jsi_rank_set_free(&witnesses);
    free(chosen);
    return marks;
}

/* The lowest rank's host, unless it has lost most of its marks. */
static uint64_t reference_host(const jsi_job *job, const jsi_table *marks) {
    size_t *counts = JSI_NEW(size_t, job->hosts.count), most = 0, host = 0;
    JSI_EACH_ROW (mark_row, mark, *marks) {
        counts[mark->host]++;
        most = JSI_MAX(most, counts[mark->host]);
    }
    while (2 * counts[host] < most) host++;
    free(counts);
    return host;
}

/* Medians throughout, because a few marks are far off. */
static void fit(jsi_host *host, const comparison *marks) {
    size_t count = marks->at_ns.count, half = count / 2, slopes = 0;
    const double *at = marks->at_ns.items, *ahead = marks->ahead_ns.items;
    double *work = JSI_NEW(double, count);
    for (size_t i = 0; count >= MIN_MARKS_FOR_SCATTER && i + half < count; i++)
        if (at[i + half] > at[i]) work[slopes++] = (ahead[i + half] - ahead[i]) / (at[i + half] - at[i]);
    double drift = jsi_clamp(jsi_median(work, slopes), -LARGEST_DRIFT, LARGEST_DRIFT);
    for (size_t i = 0; i < count; i++) work[i] = ahead[i] - drift * at[i];
    double offset_ns = jsi_median(work, count);
    for (size_t i = 0; i < count; i++) work[i] = fabs(work[i] - offset_ns);
    double noise_ns = count < MIN_MARKS_FOR_SCATTER
                          ? INIT_SPREAD_NS
                          : fmax(SIGNIFICANT_SCATTERS * jsi_median(work, count), COLLECTIVE_SPREAD_NS);
    if (fabs(drift * (at[count - 1] - at[0])) > noise_ns) {
        host->clock_drift = drift;
        host->clock_offset_ns = offset_ns;
    } else {
        offset_ns = jsi_median(memcpy(work, ahead, count * sizeof *work), count);
        host->clock_offset_ns = fabs(offset_ns) > noise_ns ? offset_ns : 0;
    }
    free(work);
}

static uint64_t compare_hosts(jsi_job *job) {
    jsi_table marks = read_marks(job);
    uint64_t reference = reference_host(job, &marks);
    uint64_t base_ns = ((mark_row *)jsi_table_row(&marks, mark_key(reference, 0)))->unix_ns;
    comparison pairs = {0};
    JSI_EACH_ROW (mark_row, mark, marks) {
        const mark_row *theirs = jsi_table_find(&marks, mark_key(reference, mark->number));
        if (theirs) {
            JSI_PUSH(pairs.at_ns, since(mark->unix_ns, base_ns));
            JSI_PUSH(pairs.ahead_ns, since(mark->unix_ns, theirs->unix_ns));
        }
        if (mark != jsi_table_at(&marks, marks.count - 1) && mark[1].host == mark->host) continue;
        if (pairs.at_ns.count) fit(&job->hosts.items[mark->host], &pairs);
        pairs.at_ns.count = pairs.ahead_ns.count = 0;
    }
    free(pairs.at_ns.items);
    free(pairs.ahead_ns.items);
    jsi_table_free(&marks);
    return base_ns;
}

static double aligned_origin_ns(const jsi_job *job, const jsi_rank *rank, uint64_t base_ns) {
    const jsi_host *host = &job->hosts.items[rank->host];
    double own_ns = since(rank->index.origin_unix_ns, base_ns);
    return own_ns - host->clock_offset_ns - host->clock_drift * own_ns;
}

uint64_t jsi_compare_clocks(jsi_job *job) {
    /* Until the clocks are aligned, streams give each rank's own time. */
    JSI_EACH (rank, job->ranks) rank->end_ns = rank->index.last_ns;
    return job->hosts.count > 1 ? compare_hosts(job) : job->ranks.items[0].index.origin_unix_ns;
}

void jsi_align_clocks(jsi_job *job, uint64_t base_ns) {
    double first_ns = INFINITY;
    JSI_EACH (rank, job->ranks) first_ns = fmin(first_ns, aligned_origin_ns(job, rank, base_ns));
    job->start_unix_ns = base_ns + (uint64_t)(int64_t)jsi_clamp(first_ns, -(double)base_ns, 0);
    JSI_EACH (rank, job->ranks) {
        rank->clock_rate = 1 - job->hosts.items[rank->host].clock_drift;
        rank->start_ns = (uint64_t)jsi_clamp(aligned_origin_ns(job, rank, base_ns) - first_ns, 0, JSI_LONGEST_NS);
        rank->end_ns = rank->start_ns + (uint64_t)((double)rank->index.last_ns * rank->clock_rate);
        job->end_ns = JSI_MAX(job->end_ns, rank->end_ns);
    }
    /* A fit's offset holds where the host's own clock shows the base. Restate it for the job's start. */
    JSI_EACH (host, job->hosts)
        host->clock_offset_ns = (host->clock_offset_ns + host->clock_drift * first_ns) / (1 - host->clock_drift);
}
