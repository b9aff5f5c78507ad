#include "aggregate/openmp/hybrid.h"

#include "aggregate/openmp/records.h"
#include "aggregate/run/engine.h"
#include "aggregate/waits/efficiency.h"
#include "aggregate/waits/followed_path.h"
#include "base/units.h"

#include <math.h>

#define TIME(ns) (jsi_time_label(jsi_seconds(ns)).text)

/* A factor above this loses too little for advice. */
static const double GOOD_FACTOR = 0.95;

typedef struct {
    uint64_t key;
    double ranks, threads, regions;
    double useful_ns;       /* over all threads */
    double rank_longest_ns; /* the same, had each thread as much as the busiest of its rank */
    double most_ns, runtime_ns;
    double outside_mpi_ns; /* of the busiest thread's rank */
    uint32_t busiest_rank, busiest_thread;
} thread_sums;

/* Each is at most the next. The three paths are NAN where they were not followed. */
typedef struct {
    double mean_ns, rank_longest_ns, most_ns;
    double own_path_ns, path_ns, outside_openmp_ns;
    double runtime_ns;
} hybrid_times;

static void merge_sums(void *into, const void *from) {
    thread_sums *a = into;
    const thread_sums *b = from;
    a->ranks += b->ranks;
    a->threads += b->threads;
    a->regions += b->regions;
    a->useful_ns += b->useful_ns;
    a->rank_longest_ns += b->rank_longest_ns;
    a->runtime_ns = fmax(a->runtime_ns, b->runtime_ns);
    if (b->most_ns < a->most_ns || (b->most_ns == a->most_ns && b->busiest_rank > a->busiest_rank)) return;
    a->most_ns = b->most_ns;
    a->outside_mpi_ns = b->outside_mpi_ns;
    a->busiest_rank = b->busiest_rank;
    a->busiest_thread = b->busiest_thread;
}

/* A worker is useful while it works in a region. Thread 0 also runs the serial code and makes the MPI calls, so it is
 * useful whenever it is neither in MPI nor waiting. */
static void map_rank(jsi_stream *stream, jsi_table *out, const void *context) {
    double useful_ns[JSI_MAX_OMP_THREADS] = {0};
    thread_sums sums = {.ranks = 1, .busiest_rank = stream->rank->rank};
    (void)context;
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        const jsi_epoch *epoch = &record->epoch;
        sums.runtime_ns += (double)(epoch->end_ns - epoch->begin_ns);
        sums.outside_mpi_ns += (double)jsi_minus_or_zero(epoch->end_ns - epoch->begin_ns, epoch->metrics[JSI_MPI_NS]);
        JSI_EACH_OMP_EDGE (edge, epoch) {
            if (!(edge->flags & JSI_EDGE_OUTERMOST) || edge->from >= JSI_MAX_OMP_THREADS) continue;
            useful_ns[edge->from] += edge->from ? edge->compute_ns : -edge->call_ns;
            sums.regions++;
        }
    }
    useful_ns[0] += sums.outside_mpi_ns;
    for (uint32_t i = 0; i < JSI_MAX_OMP_THREADS; i++) {
        useful_ns[i] = jsi_clamp(useful_ns[i], 0, sums.runtime_ns);
        sums.threads += i == 0 || useful_ns[i] > 0;
        sums.useful_ns += useful_ns[i];
        if (useful_ns[i] > useful_ns[sums.busiest_thread]) sums.busiest_thread = i;
    }
    sums.most_ns = useful_ns[sums.busiest_thread];
    sums.rank_longest_ns = sums.threads * sums.most_ns;
    if (sums.runtime_ns > 0) jsi_table_add(out, &sums, 1);
}

static hybrid_times times_of(jsi_job *job, const thread_sums *sums) {
    hybrid_times times = {sums->useful_ns / sums->threads,
                          sums->rank_longest_ns / sums->threads,
                          sums->most_ns,
                          NAN,
                          NAN,
                          NAN,
                          sums->runtime_ns};
    jsi_followed_path path;
    if (!jsi_read_followed_path(job, &path)) return times;
    times.own_path_ns = jsi_clamp(path.own_ns[JSI_USEFUL], times.most_ns, times.runtime_ns);
    times.path_ns = jsi_clamp(path.path_ns[JSI_USEFUL], times.own_path_ns, times.runtime_ns);
    times.outside_openmp_ns = jsi_clamp(path.path_ns[JSI_OUTSIDE_OPENMP], times.path_ns, times.runtime_ns);
    return times;
}

static double ratio(double part, double whole) { return whole > 0 && !isnan(part) ? fmin(part / whole, 1) : NAN; }

/* Without the paths, MPI's part in communication is taken from the rank with the busiest thread. */
static void split(const hybrid_times *times, const thread_sums *sums, jsi_factors *mpi, jsi_factors *openmp) {
    *mpi = (jsi_factors){.load_balance = ratio(times->rank_longest_ns, times->most_ns),
                         .serialisation = ratio(times->own_path_ns, times->path_ns),
                         .transfer = ratio(times->path_ns, times->outside_openmp_ns)};
    *openmp = (jsi_factors){.load_balance = ratio(times->mean_ns, times->rank_longest_ns),
                            .serialisation = ratio(times->most_ns, times->own_path_ns),
                            .transfer = ratio(times->outside_openmp_ns, times->runtime_ns)};
    double mpi_ns = fmin(times->runtime_ns - sums->outside_mpi_ns, times->runtime_ns - times->most_ns);
    mpi->communication =
        isnan(times->path_ns) ? ratio(times->most_ns, times->most_ns + mpi_ns) : mpi->serialisation * mpi->transfer;
    openmp->communication = ratio(times->most_ns / times->runtime_ns, mpi->communication);
    mpi->parallel = mpi->load_balance * mpi->communication;
    openmp->parallel = openmp->load_balance * openmp->communication;
}

static void explain_mpi(json_t *rows, const hybrid_times *times, const thread_sums *sums, const jsi_factors *mpi) {
    jsi_add_factor(rows, "mpi", 1, mpi->parallel, json_string("What is lost between ranks."));
    jsi_add_factor(
        rows, "mpi_load_balance", 2, mpi->load_balance,
        jsi_json_printf("The busiest thread of rank %u computes for %s, and that of the average rank for %s.",
                        sums->busiest_rank, TIME(times->most_ns), TIME(times->rank_longest_ns)));
    jsi_add_factor(rows, "mpi_communication", 2, mpi->communication,
                   jsi_json_printf("That rank spends %s in MPI.", TIME(times->runtime_ns - sums->outside_mpi_ns)));
    jsi_add_factor(rows, "mpi_serialisation", 3, mpi->serialisation,
                   jsi_json_printf("Ranks that take turns add %s.", TIME(times->path_ns - times->own_path_ns)));
    jsi_add_factor(rows, "mpi_transfer", 3, mpi->transfer,
                   jsi_json_printf("MPI itself adds %s.", TIME(times->outside_openmp_ns - times->path_ns)));
}

static void explain_openmp(json_t *rows, const hybrid_times *times, const jsi_factors *openmp) {
    jsi_add_factor(rows, "openmp", 1, openmp->parallel, json_string("What is lost between the threads of a rank."));
    jsi_add_factor(
        rows, "openmp_load_balance", 2, openmp->load_balance,
        jsi_json_printf("A rank's busiest thread computes for %s, serial code included, and the average for %s.",
                        TIME(times->rank_longest_ns), TIME(times->mean_ns)));
    jsi_add_factor(rows, "openmp_communication", 2, openmp->communication,
                   json_string("The rest is the busiest thread's time at barriers and locks, and in the runtime."));
    jsi_add_factor(rows, "openmp_serialisation", 3, openmp->serialisation,
                   jsi_json_printf("Threads that take turns add %s.", TIME(times->own_path_ns - times->most_ns)));
    jsi_add_factor(rows, "openmp_transfer", 3, openmp->transfer,
                   jsi_json_printf("The runtime itself adds %s.", TIME(times->runtime_ns - times->outside_openmp_ns)));
}

static json_t *advise(const jsi_factors *mpi, const jsi_factors *openmp) {
    json_t *advice = json_array();
    if (openmp->parallel < GOOD_FACTOR)
        jsi_append(advice, json_string("`jsireport regions` shows where threads wait, and how much code is serial"));
    if (mpi->load_balance < GOOD_FACTOR)
        jsi_append(advice, json_string("`jsireport anomalies` shows which ranks have more to do, and in which code"));
    if (mpi->communication < GOOD_FACTOR)
        jsi_append(advice, json_string("`jsireport waits` and `jsireport comm` show where the time in MPI goes"));
    if (isnan(openmp->serialisation))
        jsi_append(advice,
                   json_string("for serialisation and transfer, run with jsirun --critical-path, and read all ranks"));
    return advice;
}

json_t *jsi_with_threads(jsi_job *job, json_t *of_ranks) {
    if (!of_ranks || !jsi_has_openmp(job)) return of_ranks;
    jsi_table table = JSI_KEYED(thread_sums, merge_sums);
    jsi_run_pass(job, &(jsi_pass){"Adding up threads", JSI_WANT(EPOCH), .map = map_rank}, &table, 1);
    thread_sums sums = *(const thread_sums *)jsi_table_row(&table, 0);
    jsi_table_free(&table);
    if (sums.regions == 0) return of_ranks;

    hybrid_times times = times_of(job, &sums);
    jsi_factors all = jsi_factors_of(&(jsi_pop_times){times.mean_ns, times.most_ns, times.path_ns, times.runtime_ns});
    jsi_factors mpi, openmp;
    split(&times, &sums, &mpi, &openmp);
    json_t *rows = json_array();
    jsi_add_factor(rows, "parallel", 0, all.parallel,
                   jsi_json_printf("The average of %.0f threads computes for %s of the %s.", sums.threads,
                                   TIME(times.mean_ns), TIME(times.runtime_ns)));
    if (jsi_job_attribute(job, JSI_KEY_MPI)) explain_mpi(rows, &times, &sums, &mpi);
    explain_openmp(rows, &times, &openmp);

    json_object_update_new(of_ranks, jsi_json_factors(&all));
    jsi_set(of_ranks, "mpi", jsi_json_factors(&mpi));
    jsi_set(of_ranks, "openmp", jsi_json_factors(&openmp));
    jsi_set(of_ranks, "basis", json_string(isnan(times.path_ns) ? "summaries" : "on_the_fly"));
    jsi_set(of_ranks, "mean_useful_s", jsi_json_seconds(times.mean_ns));
    jsi_set(of_ranks, "most_useful_s", jsi_json_seconds(times.most_ns));
    jsi_set(of_ranks, "critical_path_s", jsi_json_seconds(times.path_ns));
    jsi_set(of_ranks, "factors", rows);
    jsi_set(of_ranks, "advice", advise(&mpi, &openmp));
    return of_ranks;
}
