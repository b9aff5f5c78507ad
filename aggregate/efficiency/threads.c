#include "aggregate/efficiency/threads.h"

#include "aggregate/efficiency/followed_path.h"
#include "aggregate/run/engine.h"

typedef struct {
    uint64_t key;
    double ranks, threads, regions;
    double useful_ns;       /* over all threads */
    double rank_longest_ns; /* the same, had each thread as much as the busiest of its rank */
    double most_ns, runtime_ns;
    double outside_mpi_ns; /* of the busiest thread's rank */
    uint32_t busiest_rank, busiest_thread;
} thread_sums;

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

static void add_paths(const jsi_job *job, jsi_thread_efficiency *found) {
    jsi_pop_times *times = &found->times;
    jsi_followed_path path;
    if (!jsi_read_followed_path(job, &path)) return;
    found->own_path_ns = jsi_clamp(path.own_ns[JSI_USEFUL], times->most_useful_ns, times->runtime_ns);
    times->critical_path_ns = jsi_clamp(path.path_ns[JSI_USEFUL], found->own_path_ns, times->runtime_ns);
    found->outside_openmp_ns = jsi_clamp(path.path_ns[JSI_OUTSIDE_OPENMP], times->critical_path_ns, times->runtime_ns);
}

/* Without the paths, MPI's part in communication is taken from the rank with the busiest thread. */
static void split(jsi_thread_efficiency *found) {
    const jsi_pop_times *times = &found->times;
    jsi_factors *mpi = &found->mpi, *openmp = &found->openmp;
    double most_ns = times->most_useful_ns, mpi_ns = fmin(found->busiest_rank_mpi_ns, times->runtime_ns - most_ns);
    *mpi = (jsi_factors){.load_balance = jsi_factor(found->rank_longest_ns, most_ns),
                         .serialisation = jsi_factor(found->own_path_ns, times->critical_path_ns),
                         .transfer = jsi_factor(times->critical_path_ns, found->outside_openmp_ns)};
    *openmp = (jsi_factors){.load_balance = jsi_factor(times->mean_useful_ns, found->rank_longest_ns),
                            .serialisation = jsi_factor(most_ns, found->own_path_ns),
                            .transfer = jsi_factor(found->outside_openmp_ns, times->runtime_ns)};
    mpi->communication =
        isnan(times->critical_path_ns) ? jsi_factor(most_ns, most_ns + mpi_ns) : mpi->serialisation * mpi->transfer;
    openmp->communication = jsi_factor(most_ns / times->runtime_ns, mpi->communication);
    mpi->parallel = mpi->load_balance * mpi->communication;
    openmp->parallel = openmp->load_balance * openmp->communication;
}

const jsi_thread_efficiency *jsi_find_thread_efficiency(const jsi_job *job) {
    if (!jsi_has_openmp(job)) return NULL;
    jsi_table table = JSI_KEYED(thread_sums, merge_sums);
    jsi_run_pass(job, &(jsi_pass){"Adding up threads", JSI_WANT(EPOCH), .map = map_rank}, &table, 1);
    thread_sums sums = *(const thread_sums *)jsi_table_row(&table, 0);
    jsi_table_free(&table);
    if (sums.regions == 0) return NULL;
    jsi_thread_efficiency *found = JSI_RESULT(job, jsi_thread_efficiency);
    *found = (jsi_thread_efficiency){{sums.useful_ns / sums.threads, sums.most_ns, NAN, sums.runtime_ns},
                                     sums.rank_longest_ns / sums.threads,
                                     NAN,
                                     NAN,
                                     sums.threads,
                                     sums.busiest_rank,
                                     .busiest_rank_mpi_ns = sums.runtime_ns - sums.outside_mpi_ns};
    add_paths(job, found);
    split(found);
    return found;
}
