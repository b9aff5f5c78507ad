#include "aggregate/memory/resident.h"

#include "aggregate/math/statistics.h"
#include "aggregate/parallel/gather.h"
#include "aggregate/run/engine.h"

enum {
    MAX_STEPS = JSI_MAX_RESIDENT_STEPS,
    LARGEST_RANKS = 8,
    /* Growth is judged on the floors of equal parts of a rank's run. The first ones are its start-up. */
    PARTS = 8,
    START_UP_PARTS = 2,
    RISES = PARTS - START_UP_PARTS - 1,
};
/* Buffers that fill and pages that are touched late, the recorder's among them, add about this much. */
static const double MIN_GROWTH_BYTES = 4e6, MIN_GROWTH_SHARE = 0.01;
/* In steady growth the middle rise is near the mean one. After a jump or two it is not. */
static const double MIN_STEADINESS = 0.5;

typedef struct {
    uint32_t rank;
    double peak_bytes, last_bytes, peak_ns;
    double growth_bytes_per_s;
    float steps[MAX_STEPS];
} course;

static uint64_t step_ns_of(const jsi_job *job) {
    uint64_t epochs = (job->until_ns - job->from_ns) / MAX_STEPS / JSI_EPOCH_NS + 1;
    return epochs * JSI_EPOCH_NS;
}

static double steady_growth(const double floors[PARTS], double part_ns) {
    double rises[RISES], all = floors[PARTS - 1] - floors[START_UP_PARTS];
    for (int i = 0; i < RISES; i++) {
        rises[i] = floors[START_UP_PARTS + i + 1] - floors[START_UP_PARTS + i];
        if (!isfinite(rises[i]) || part_ns < (double)JSI_EPOCH_NS) return NAN;
    }
    bool has_stopped = rises[RISES - 1] <= 0 && rises[RISES - 2] <= 0;
    if (all < JSI_MAX(MIN_GROWTH_BYTES, MIN_GROWTH_SHARE * floors[PARTS - 1]) || has_stopped) return 0;
    return jsi_median(rises, RISES) >= MIN_STEADINESS * all / RISES ? all / jsi_seconds(RISES * part_ns) : 0;
}

typedef struct {
    uint64_t first, last;
} slices;

/* Those of `count` slices of `length_ns` from `from_ns` that an epoch touches. */
static slices slices_of(const jsi_epoch *epoch, uint64_t from_ns, uint64_t length_ns, uint64_t count) {
    return (slices){JSI_MIN(jsi_minus_or_zero(epoch->begin_ns, from_ns) / length_ns, count - 1),
                    JSI_MIN(jsi_minus_or_zero(epoch->end_ns, from_ns + 1) / length_ns, count - 1)};
}

static void map_course(jsi_stream *stream, jsi_table *out, const void *context) {
    const jsi_job *job = stream->job;
    uint64_t from_ns = JSI_MAX(job->from_ns, stream->rank->start_ns);
    uint64_t part_ns = jsi_minus_or_zero(JSI_MIN(job->until_ns, stream->rank->end_ns), from_ns) / PARTS + 1;
    course rank = {.rank = stream->rank->rank};
    double floors[PARTS];
    uint64_t step_ns = step_ns_of(job);
    (void)context;
    for (int i = 0; i < PARTS; i++) floors[i] = INFINITY;
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        const jsi_epoch *epoch = &record->epoch;
        double bytes = (double)epoch->metrics[JSI_RESIDENT_BYTES];
        if (!jsi_observed(epoch, JSI_RESIDENT_BYTES) || bytes == 0) continue;
        if (bytes > rank.peak_bytes) rank.peak_bytes = bytes, rank.peak_ns = (double)epoch->end_ns;
        rank.last_bytes = bytes;
        slices steps = slices_of(epoch, job->from_ns, step_ns, MAX_STEPS);
        for (uint64_t i = steps.first; i <= steps.last; i++) rank.steps[i] = JSI_MAX(rank.steps[i], (float)bytes);
        slices parts = slices_of(epoch, from_ns, part_ns, PARTS);
        bool winding_down =
            jsi_is_orderly(stream->rank->ending) && epoch->begin_ns + JSI_EPOCH_NS >= stream->rank->end_ns;
        for (uint64_t i = parts.first; i <= parts.last && !winding_down; i++) floors[i] = JSI_MIN(floors[i], bytes);
    }
    rank.growth_bytes_per_s = steady_growth(floors, (double)part_ns);
    if (rank.peak_bytes > 0) jsi_table_add(out, &rank, 1);
}

static int64_t size_of(double bytes) { return bytes > 0 ? jsi_whole(floor(bytes)) : JSI_UNKNOWN; }

static jsi_resident_rank rank_of(const jsi_job *job, const course *own) {
    const jsi_rank *known = jsi_job_rank(job, own->rank);
    jsi_resident_rank row = {own->rank,
                             known ? known->ending : JSI_ENDED_MISSING,
                             jsi_host_of(job, own->rank),
                             size_of(own->peak_bytes),
                             size_of(own->last_bytes),
                             own->peak_ns,
                             .growth_bytes_per_s = own->growth_bytes_per_s};
    while (row.step_count < MAX_STEPS && job->from_ns + row.step_count * step_ns_of(job) < job->until_ns)
        row.step_count++;
    memcpy(row.rss_bytes, own->steps, sizeof row.rss_bytes);
    return row;
}

static int largest_first(const void *left, const void *right) {
    const course *a = left, *b = right;
    return a->peak_bytes != b->peak_bytes ? JSI_ORDER(b->peak_bytes, a->peak_bytes) : jsi_by_rank(a, b);
}

static void list_ranks(const jsi_job *job, const jsi_table *courses, jsi_resident_sizes *sizes) {
    jsi_rank_set listed = jsi_listed_ranks(job);
    JSI_EACH_RANK (rank, listed) {
        course blank = {rank, .peak_ns = NAN, .growth_bytes_per_s = NAN};
        const course *own =
            courses->count ? bsearch(&blank, courses->items, courses->count, sizeof blank, jsi_by_rank) : NULL;
        JSI_APPEND(job, sizes->per_rank, rank_of(job, own ? own : &blank));
    }
}

static void find_growth(const jsi_job *job, const jsi_table *courses, jsi_resident_sizes *sizes) {
    JSI_EACH_ROW (course, rank, *courses) {
        if (!(rank->growth_bytes_per_s > 0)) continue;
        jsi_add_rank(&sizes->growing_ranks, rank->rank);
        if (rank->growth_bytes_per_s > sizes->fastest_growing.growth_bytes_per_s)
            sizes->fastest_growing = rank_of(job, rank);
    }
    jsi_keep_ranks(job, sizes->growing_ranks);
}

/* Memory runs out host by host. */
static void find_fullest_host(const jsi_job *job, const jsi_table *courses, jsi_resident_sizes *sizes) {
    double(*sums)[MAX_STEPS] = jsi_allocate(job->hosts.count, sizeof *sums);
    double most = 0;
    JSI_EACH_ROW (course, rank, *courses) {
        const jsi_rank *known = jsi_job_rank(job, rank->rank);
        for (size_t i = 0; i < MAX_STEPS; i++)
            if ((sums[known->host][i] += rank->steps[i]) > most)
                most = sums[known->host][i], sizes->fullest_host.host = jsi_host_name(job, known);
    }
    sizes->fullest_host.peak_rss_bytes = size_of(most);
    free(sums);
}

static void find_largest(const jsi_job *job, jsi_table *courses, jsi_resident_sizes *sizes) {
    jsi_table_sort(courses, largest_first);
    double all_bytes = 0, most_bytes = 0, count = (double)courses->count;
    JSI_EACH_ROW (course, rank, *courses) {
        all_bytes += rank->peak_bytes;
        most_bytes = fmax(most_bytes, rank->peak_bytes);
        if (sizes->largest_ranks.count < LARGEST_RANKS) JSI_APPEND(job, sizes->largest_ranks, rank_of(job, rank));
    }
    sizes->peak_rss_bytes = size_of(most_bytes);
    sizes->mean_peak_rss_bytes = size_of(count > 0 ? all_bytes / count : 0);
    sizes->imbalance = count > 1 ? most_bytes * count / all_bytes : NAN;
}

#define COURSES_PASS (&(jsi_shared_pass){{"Resident sizes", JSI_WANT_METRICS, .map = map_course}, {JSI_LIST(course)}})

void jsi_request_resident_sizes(const jsi_job *job) { jsi_request_pass(job, COURSES_PASS); }

jsi_resident_sizes jsi_find_resident_sizes(const jsi_job *job, jsi_extent extent) {
    jsi_table courses;
    jsi_finish_pass(job, COURSES_PASS, &courses);
    jsi_table_sort(&courses, jsi_by_rank);
    jsi_resident_sizes sizes = {(double)job->from_ns, .step_ns = (double)step_ns_of(job)};
    find_fullest_host(job, &courses, &sizes);
    find_growth(job, &courses, &sizes);
    if (extent == JSI_WHOLE) list_ranks(job, &courses, &sizes);
    find_largest(job, &courses, &sizes);
    jsi_table_free(&courses);
    return sizes;
}
