#include "aggregate/memory/resident.h"

#include "aggregate/math/statistics.h"
#include "aggregate/run/engine.h"

#include <math.h>

enum {
    MAX_STEPS = 60,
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
    double growth_bytes_per_s; /* 0 where it is not steady, and NAN where the run is too short to say */
    float steps[MAX_STEPS];    /* the largest size in each; 0 where there is none */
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
    (void)context;
    for (int i = 0; i < PARTS; i++) floors[i] = INFINITY;
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        const jsi_epoch *epoch = &record->epoch;
        double bytes = (double)epoch->metrics[JSI_RESIDENT_BYTES];
        if (!jsi_observed(epoch, JSI_RESIDENT_BYTES) || bytes == 0) continue;
        if (bytes > rank.peak_bytes) rank.peak_bytes = bytes, rank.peak_ns = (double)epoch->end_ns;
        rank.last_bytes = bytes;
        slices steps = slices_of(epoch, job->from_ns, step_ns_of(job), MAX_STEPS);
        for (uint64_t i = steps.first; i <= steps.last; i++) rank.steps[i] = fmaxf(rank.steps[i], (float)bytes);
        slices parts = slices_of(epoch, from_ns, part_ns, PARTS);
        bool winding_down =
            jsi_is_orderly(stream->rank->ending) && epoch->begin_ns + JSI_EPOCH_NS >= stream->rank->end_ns;
        for (uint64_t i = parts.first; i <= parts.last && !winding_down; i++) floors[i] = fmin(floors[i], bytes);
    }
    rank.growth_bytes_per_s = steady_growth(floors, (double)part_ns);
    if (rank.peak_bytes > 0) jsi_table_add(out, &rank, 1);
}

static json_t *size_json(double bytes) { return bytes > 0 ? jsi_json_count((uint64_t)bytes) : json_null(); }

static json_t *course_json(const jsi_job *job, const course *rank) {
    const jsi_rank *known = jsi_job_rank(job, rank->rank);
    json_t *row = json_object(), *steps = json_array();
    for (uint64_t i = 0; i < MAX_STEPS && job->from_ns + i * step_ns_of(job) < job->until_ns; i++)
        jsi_append(steps, size_json(rank->steps[i]));
    jsi_set(row, "rank", jsi_json_count(rank->rank));
    jsi_set(row, "host", jsi_json_text(known ? jsi_host_name(job, known) : NULL));
    jsi_set(row, "ended", json_string(known ? jsi_ending_name(known->ending) : "missing"));
    jsi_set(row, "peak_rss_bytes", size_json(rank->peak_bytes));
    jsi_set(row, "peak_s", jsi_json_seconds(rank->peak_ns));
    jsi_set(row, "last_rss_bytes", size_json(rank->last_bytes));
    jsi_set(row, "growth_bytes_per_s", jsi_json_number(rank->growth_bytes_per_s));
    jsi_set(row, "rss_bytes", steps);
    return row;
}

static int by_rank(const void *a, const void *b) {
    return JSI_ORDER(((const course *)a)->rank, ((const course *)b)->rank);
}

static int largest_first(const void *left, const void *right) {
    const course *a = left, *b = right;
    return a->peak_bytes != b->peak_bytes ? JSI_ORDER(b->peak_bytes, a->peak_bytes) : by_rank(a, b);
}

static json_t *per_rank(jsi_job *job, const jsi_table *courses) {
    jsi_rank_set listed = jsi_listed_ranks(job);
    json_t *rows = json_array();
    JSI_EACH (range, listed) {
        course blank = {.rank = range->first, .peak_ns = NAN, .growth_bytes_per_s = NAN};
        for (; blank.rank <= range->last; blank.rank++) {
            const course *rank =
                courses->count ? bsearch(&blank, courses->items, courses->count, sizeof blank, by_rank) : NULL;
            jsi_append(rows, course_json(job, rank ? rank : &blank));
        }
    }
    jsi_rank_set_free(&listed);
    return rows;
}

static void add_growth(const jsi_job *job, const jsi_table *courses, json_t *result) {
    jsi_rank_set growing = {0};
    const course *fastest = NULL;
    JSI_EACH_ROW (course, rank, *courses) {
        if (!(rank->growth_bytes_per_s > 0)) continue;
        jsi_need(jsi_rank_set_add(&growing, rank->rank, rank->rank));
        if (!fastest || rank->growth_bytes_per_s > fastest->growth_bytes_per_s) fastest = rank;
    }
    jsi_set(result, "growing_ranks", jsi_json_ranks(&growing));
    jsi_set(result, "fastest_growing", fastest ? course_json(job, fastest) : json_null());
    jsi_rank_set_free(&growing);
}

/* Memory runs out host by host. */
static json_t *fullest_host(const jsi_job *job, const jsi_table *courses) {
    double(*sums)[MAX_STEPS] = jsi_allocate(job->hosts.count, sizeof *sums);
    double most = 0;
    const jsi_rank *fullest = NULL;
    JSI_EACH_ROW (course, rank, *courses) {
        const jsi_rank *known = jsi_job_rank(job, rank->rank);
        for (size_t i = 0; i < MAX_STEPS; i++)
            if ((sums[known->host][i] += rank->steps[i]) > most) most = sums[known->host][i], fullest = known;
    }
    free(sums);
    if (!fullest) return json_null();
    return json_pack("{s:o, s:o}", "host", jsi_json_text(jsi_host_name(job, fullest)), "peak_rss_bytes",
                     size_json(most));
}

static void add_largest(const jsi_job *job, jsi_table *courses, json_t *result) {
    jsi_table_sort(courses, largest_first);
    json_t *largest = json_array();
    double all_bytes = 0, most_bytes = 0, count = (double)courses->count;
    JSI_EACH_ROW (course, rank, *courses) {
        all_bytes += rank->peak_bytes;
        most_bytes = fmax(most_bytes, rank->peak_bytes);
        if (json_array_size(largest) < LARGEST_RANKS) jsi_append(largest, course_json(job, rank));
    }
    jsi_set(result, "peak_rss_bytes", size_json(most_bytes));
    jsi_set(result, "mean_peak_rss_bytes", size_json(count > 0 ? all_bytes / count : 0));
    jsi_set(result, "imbalance", jsi_json_number(count > 1 ? most_bytes * count / all_bytes : NAN));
    jsi_set(result, "largest_ranks", largest);
}

void jsi_add_resident_sizes(jsi_job *job, jsi_extent extent, json_t *result) {
    jsi_table courses = JSI_LIST(course);
    jsi_run_pass(job, &(jsi_pass){.title = "Resident sizes", .wanted = JSI_WANT(EPOCH), .map = map_course}, &courses,
                 1);
    jsi_table_sort(&courses, by_rank);
    jsi_set(result, "start_s", jsi_json_seconds((double)job->from_ns));
    jsi_set(result, "step_s", jsi_json_seconds((double)step_ns_of(job)));
    jsi_set(result, "fullest_host", fullest_host(job, &courses));
    add_growth(job, &courses, result);
    if (extent == JSI_WHOLE) jsi_set(result, "per_rank", per_rank(job, &courses));
    add_largest(job, &courses, result);
    jsi_table_free(&courses);
}
