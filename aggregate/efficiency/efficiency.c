#include "aggregate/efficiency/efficiency.h"

#include "aggregate/efficiency/followed_path.h"
#include "aggregate/efficiency/replay.h"

/* Windows that cover more than this of the measured time hold time in which measuring was stopped. */
static const double MAX_TRACED_SHARE = 1.03;

static jsi_efficiency from_summaries(const jsi_job *job, const jsi_coverage *coverage) {
    jsi_efficiency found = {job, .times.critical_path_ns = NAN, .waiting_for_cpu_ns = NAN,
                            .openmp = {NAN, NAN, NAN, NAN, NAN}};
    double ranks = 0, useful_ns = 0;
    JSI_EACH_ROW (jsi_rank_coverage, rank, coverage->ranks) {
        if (!rank->wall_ns || isnan(rank->useful_ns)) continue;
        ranks++;
        useful_ns += rank->useful_ns;
        found.waiting_for_cpu_ns = fmax(found.waiting_for_cpu_ns, rank->waiting_for_cpu_ns);
        if (ranks == 1 || rank->useful_ns > found.times.most_useful_ns) found.busiest_rank = (uint32_t)rank->key;
        found.times.most_useful_ns = fmax(found.times.most_useful_ns, rank->useful_ns);
        found.times.runtime_ns = fmax(found.times.runtime_ns, (double)rank->wall_ns);
    }
    if (ranks == 0) found.times = (jsi_pop_times){NAN, NAN, NAN, NAN};
    found.times.mean_useful_ns = ranks > 0 ? useful_ns / ranks : NAN;
    return found;
}

/* A window stays open over short stops, and the trace does not tell them from computing. */
static bool traces_stopped_time(const jsi_coverage *coverage) {
    JSI_EACH_ROW (jsi_rank_coverage, rank, coverage->ranks)
        if ((double)rank->all_ns > MAX_TRACED_SHARE * (double)rank->wall_ns) return true;
    return false;
}

static bool find_path(const jsi_job *job, const jsi_coverage *coverage, jsi_efficiency *found, jsi_error *error) {
    jsi_pop_times *times = &found->times;
    jsi_followed_path followed;
    if (job->rank_count == 1) {
        times->critical_path_ns = times->most_useful_ns;
    } else if (coverage->whole && !traces_stopped_time(coverage)) {
        found->basis = JSI_FROM_TRACE;
        if (!jsi_replay(job, coverage, &times->critical_path_ns, error)) return false;
    } else if (jsi_read_followed_path(job, &followed)) {
        found->basis = JSI_ON_THE_FLY;
        /* Its clock is not the summaries', so only its lead over the busiest rank is taken. */
        times->critical_path_ns =
            times->most_useful_ns + followed.path_ns[JSI_OUTSIDE_MPI] - followed.own_ns[JSI_OUTSIDE_MPI];
    }
    if (!isnan(times->critical_path_ns))
        times->critical_path_ns = jsi_clamp(times->critical_path_ns, times->most_useful_ns, times->runtime_ns);
    return true;
}

static void count_threads(jsi_efficiency *found) {
    found->threads = jsi_find_thread_efficiency(found->job);
    if (!found->threads) return;
    found->times = found->threads->times;
    found->busiest_rank = found->threads->busiest_rank;
    found->basis = isnan(found->times.critical_path_ns) ? JSI_FROM_SUMMARIES : JSI_ON_THE_FLY;
    found->mpi = found->threads->mpi;
    found->openmp = found->threads->openmp;
}

const jsi_efficiency *jsi_find_efficiency(const jsi_job *job, jsi_error *error) {
    const jsi_coverage *coverage = jsi_coverage_of(job, false);
    jsi_efficiency *found = JSI_RESULT(job, jsi_efficiency);
    *found = from_summaries(job, coverage);
    bool sound = job->scope->region || find_path(job, coverage, found, error);
    if (!sound) return NULL;
    found->mpi = jsi_factors_of(&found->times);
    if (!job->scope->region) count_threads(found);
    found->all = jsi_factors_of(&found->times);
    return found;
}
