#include "aggregate/profile/named.h"

#include "aggregate/account/regions.h"
#include "aggregate/symbols/symbols.h"

static void merge_regions(void *into, const void *from) {
    jsi_named_row *sum = into;
    const jsi_named_row *more = from;
    sum->ranks += more->ranks;
    sum->count += more->count;
    sum->time_ns += more->time_ns;
    sum->mpi_ns += more->mpi_ns;
    if (more->most_work_ns > sum->most_work_ns ||
        (more->most_work_ns == sum->most_work_ns && more->slowest_rank < sum->slowest_rank))
        sum->most_work_ns = more->most_work_ns, sum->slowest_rank = more->slowest_rank;
}

static void sum_rank(jsi_stream *stream, jsi_table *out, const void *context) {
    (void)context;
    if (!jsi_stream_next(stream)) return;
    jsi_totals totals = jsi_read_totals(stream);
    jsi_table own = jsi_read_rank_regions(stream, &totals);
    JSI_EACH_ROW (jsi_rank_region, region, own)
        jsi_table_add(out,
                      &(jsi_named_row){region->key, NULL, 1, region->count, region->time_ns, region->mpi_ns,
                                       region->time_ns - region->mpi_ns, .slowest_rank = stream->rank->rank},
                      1);
    jsi_table_free(&own);
    free(totals.sites.items);
}

#define REGIONS_PASS                                                                                                   \
    (&(jsi_shared_pass){{"Adding up regions", JSI_WANT(REGION_USE), .map = sum_rank},                                  \
                        {JSI_KEYED(jsi_named_row, merge_regions)}})

void jsi_request_named_regions(const jsi_job *job) { jsi_request_pass(job, REGIONS_PASS); }

static jsi_named_rows add_up_regions(const jsi_job *job) {
    jsi_table table;
    jsi_named_rows rows;
    jsi_finish_pass(job, REGIONS_PASS, &table);
    JSI_TAKE_ROWS(job, rows, table);
    JSI_EACH (row, rows) {
        row->name = jsi_job_text(job, row->key);
        row->imbalance_ns = fmax(row->most_work_ns - (row->time_ns - row->mpi_ns) / (double)row->ranks, 0);
    }
    JSI_SORT_WORST_FIRST(rows, time_ns);
    return rows;
}

jsi_named_rows jsi_find_named_regions(const jsi_job *job) {
    jsi_named_rows *rows;
    if (JSI_IS_NEW_RESULT(job, rows, jsi_find_named_regions)) *rows = add_up_regions(job);
    return *rows;
}

typedef struct {
    uint32_t rank;
    uint64_t function_key;
} question;

typedef struct {
    uint64_t key;               /* of the name, or 0 for all samples */
    double weight_ns, depth_ns; /* the latter is the weight times how many regions lie around it */
} sampled_row;

static void merge_sampled(void *into, const void *from) {
    ((sampled_row *)into)->weight_ns += ((const sampled_row *)from)->weight_ns;
    ((sampled_row *)into)->depth_ns += ((const sampled_row *)from)->depth_ns;
}

static bool is_asked_about(const jsi_rank *rank, const void *asked) {
    return rank->rank == ((const question *)asked)->rank;
}

static void weigh_samples(jsi_stream *stream, jsi_table *out, const void *context) {
    const question *asked = context;
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        const jsi_sample *sample = &record->sample;
        const jsi_frame *frame = jsi_program_frame(stream->job, jsi_stream_path_key(stream, sample->path));
        if (!frame || frame->function_key != asked->function_key) continue;
        jsi_region_nest nest;
        jsi_region_nest_of(stream, sample->region, &nest);
        double weight_ns = (double)sample->weight_ns;
        jsi_table_add(out, &(sampled_row){0, weight_ns, 0}, 1);
        for (size_t i = 0; i < nest.count; i++)
            jsi_table_add(out,
                          &(sampled_row){jsi_stream_text_key(stream, nest.names[i]), weight_ns,
                                         weight_ns * (double)(nest.count - i)},
                          1);
    }
}

const char *jsi_region_of_samples(const jsi_job *job, uint32_t rank, jsi_span span, uint64_t function_key) {
    const double least_share = 2.0 / 3;
    jsi_table table = JSI_KEYED(sampled_row, merge_sampled);
    jsi_run_pass(job,
                 &(jsi_pass){"Finding the region", JSI_WANT(SAMPLE), weigh_samples, &(question){rank, function_key},
                             is_asked_about, .span = &span},
                 &table, 1);
    const sampled_row *all = jsi_table_find(&table, 0), *deepest = all;
    JSI_EACH_ROW (sampled_row, row, table)
        if (row->weight_ns > least_share * all->weight_ns &&
            row->depth_ns / row->weight_ns > deepest->depth_ns / deepest->weight_ns)
            deepest = row;
    const char *name = deepest == all ? NULL : jsi_job_text(job, deepest->key);
    jsi_table_free(&table);
    return name;
}
