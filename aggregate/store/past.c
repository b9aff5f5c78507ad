#include "aggregate/store/past.h"

#include "aggregate/math/statistics.h"
#include "aggregate/store/runs.h"
#include "aggregate/store/thresholds.h"
#include "base/text.h"

/* What one report may spend on opening runs that are not indexed yet: about a second. */
static const uint64_t MAX_NEW_BYTES = 48 << 20;
/* From the median distance to the standard deviation, for a normal distribution. */
static const double DEVIATIONS_PER_MEDIAN = 1.48;

enum { PARTS = sizeof(jsi_time_parts) / sizeof(double) };

typedef union {
    jsi_time_parts parts;
    double each_ns[PARTS];
} listed_parts;

static const jsi_past *compare(const jsi_job *job, const jsi_job_row *const *earlier, size_t count) {
    jsi_past *past = JSI_RESULT(job, jsi_past);
    double values[JSI_MAX_EARLIER_RUNS], wall_ns = (double)job->end_ns;
    for (size_t i = 0; i < count; i++) values[i] = earlier[i]->wall_ns;
    *past = (jsi_past){count, .usual_wall_ns = jsi_median(values, count)};
    past->slower_share = wall_ns / past->usual_wall_ns - 1;
    for (size_t i = 0; i < count; i++) values[i] = fabs(earlier[i]->wall_ns - past->usual_wall_ns);
    past->is_slower =
        past->slower_share >= JSI_MIN_SLOWER_SHARE &&
        wall_ns - past->usual_wall_ns >=
            fmax(JSI_MOMENT_NS / 2, JSI_SLOWER_DEVIATIONS * DEVIATIONS_PER_MEDIAN * jsi_median(values, count));
    listed_parts extra = {jsi_account_of(job)->mean_parts};
    for (size_t part = 0; part < PARTS; part++) {
        for (size_t i = 0; i < count; i++) values[i] = (listed_parts){earlier[i]->time}.each_ns[part];
        extra.each_ns[part] -= jsi_median(values, count);
    }
    past->extra = extra.parts;
    return past;
}

static const jsi_past *find_past(const jsi_job *job, jsi_verdict_writer *add_verdict) {
    if (jsi_scope_is_narrow(job->scope) || job->workers->processes > 1) return NULL;
    char *folder = jsi_keep(job, realpath(job->folder, NULL));
    uint64_t work = jsi_work_of(job);
    jsi_stored_runs beside = {0};
    if (!folder || !work || !jsi_starts_with(jsi_base_name(folder), "run-")) return NULL;
    *strrchr(folder, '/') = '\0';
    if (!jsi_list_runs(job, folder, (uid_t)-1, &beside, NULL) || beside.count <= JSI_MIN_EARLIER_RUNS) return NULL;
    jsi_store_filter filter = {
        .before_unix_ns = job->start_unix_ns, .rank_count = job->rank_count, .most_bytes = MAX_NEW_BYTES};
    const jsi_store *store = jsi_open_store(job, folder, &filter, add_verdict, NULL);
    const jsi_job_row *earlier[JSI_MAX_EARLIER_RUNS];
    size_t count = 0;
    for (size_t i = 0; store && i < store->jobs.count && count < JSI_MAX_EARLIER_RUNS; i++)
        if (store->jobs.items[i].work == work) earlier[count++] = &store->jobs.items[i];
    return count >= JSI_MIN_EARLIER_RUNS ? compare(job, earlier, count) : NULL;
}

const jsi_past *jsi_compare_with_past(const jsi_job *job, jsi_verdict_writer *add_verdict) {
    const jsi_past **kept = jsi_map_find(&job->work->shared_results, (uintptr_t)jsi_compare_with_past);
    if (kept) return *kept;
    jsi_map_keep(&job->work->shared_results, (uintptr_t)jsi_compare_with_past,
                 (void *)(kept = JSI_RESULT(job, const jsi_past *)));
    return *kept = find_past(job, add_verdict);
}
