#include "aggregate/account/summary.h"

#include "aggregate/account/totals.h"
#include "aggregate/run/engine.h"
#include "aggregate/run/warnings.h"
#include "base/text.h"
#include "base/units.h"
#include "settings/settings.h"

#include <math.h>

/* Ranks listed at each end of the order by computing time. */
enum { EXTREME_RANKS = 4 };

enum { RANKS, CALLS, TABLES };

typedef struct {
    uint64_t key; /* of the function's name */
    jsi_site_totals sum;
    jsi_call_kind kind;
} call_row;

/* Sums over several ranks. */
typedef struct {
    uint64_t ranks;
    double wall_ns, mpi_ns, compute_ns, cpu_ns, tool_ns;
} time_sums;

static void merge_calls(void *into, const void *from) {
    jsi_site_totals_add(&((call_row *)into)->sum, &((const call_row *)from)->sum);
}

static void sum_rank(jsi_stream *stream, jsi_table *out, const void *context) {
    (void)context;
    jsi_totals totals = {.rank.rank = stream->rank->rank};
    for (const jsi_record *record; (record = jsi_stream_next(stream));) jsi_totals_add(&totals, &record->epoch);
    jsi_table_add(&out[RANKS], &totals.rank, 1);
    for (uint32_t id = 0; id < totals.sites.count; id++) {
        if (!jsi_site_was_used(&totals.sites.items[id])) continue;
        jsi_site site = jsi_stream_site(stream, id);
        call_row row = {jsi_names_text_key(&stream->names, site.function), totals.sites.items[id], site.kind};
        jsi_table_add(&out[CALLS], &row, 1);
    }
    free(totals.sites.items);
}

static double cpu_ns_of(const jsi_rank_totals *totals) {
    double others_ns = jsi_total(totals, JSI_OTHER_CPU_NS);
    return jsi_total(totals, JSI_MAIN_CPU_NS) + (isnan(others_ns) ? 0 : others_ns);
}

static json_t *counters_of(const jsi_job *job, const jsi_rank_totals *totals) {
    json_t *counters = json_object();
    for (size_t i = 0; jsi_job_counter(job, i); i++)
        jsi_set(counters, jsi_job_counter(job, i),
                jsi_json_whole(jsi_total(totals, (jsi_metric)(JSI_FIRST_COUNTER + i))));
    return counters;
}

/* Totals with nothing observed make the row of a missing rank. */
static json_t *rank_row(const jsi_job *job, const jsi_rank_totals *totals) {
    const jsi_rank *rank = jsi_job_rank(job, totals->rank);
    json_t *row = json_object();
    jsi_set(row, "rank", json_integer(totals->rank));
    jsi_set(row, "host", jsi_json_text(rank ? jsi_host_name(job, rank) : NULL));
    jsi_set(row, "wall_s", jsi_json_seconds(totals->observed ? (double)totals->wall_ns : NAN));
    jsi_set(row, "mpi_s", jsi_json_seconds(jsi_total_mpi_ns(totals)));
    jsi_set(row, "compute_s", jsi_json_seconds(jsi_total_compute_ns(totals)));
    jsi_set(row, "cpu_s", jsi_json_seconds(cpu_ns_of(totals)));
    jsi_set(row, "tool_s", jsi_json_seconds(jsi_total(totals, JSI_TOOL_NS)));
    jsi_set(row, "samples", jsi_json_whole(jsi_total(totals, JSI_SAMPLES)));
    jsi_set(row, "events", jsi_json_whole(jsi_total(totals, JSI_EVENTS)));
    jsi_set(row, "peak_rss_bytes", jsi_json_whole(jsi_total(totals, JSI_RESIDENT_BYTES)));
    jsi_set(row, "counters", counters_of(job, totals));
    jsi_set(row, "ended", json_string(rank ? jsi_ending_name(rank->ending) : "missing"));
    return row;
}

static int by_rank(const void *a, const void *b) {
    return JSI_ORDER(((const jsi_rank_totals *)a)->rank, ((const jsi_rank_totals *)b)->rank);
}

static json_t *per_rank(jsi_job *job, jsi_table *ranks) {
    jsi_table_sort(ranks, by_rank);
    jsi_rank_set listed = jsi_listed_ranks(job);
    json_t *rows = json_array();
    JSI_EACH (range, listed) {
        for (jsi_rank_totals blank = {.rank = range->first}; blank.rank <= range->last; blank.rank++) {
            const jsi_rank_totals *totals = bsearch(&blank, ranks->items, ranks->count, sizeof blank, by_rank);
            jsi_append(rows, rank_row(job, totals ? totals : &blank));
        }
    }
    jsi_rank_set_free(&listed);
    return rows;
}

static int by_computing(const void *left, const void *right) {
    double a = fmax(jsi_total_compute_ns(left), 0), b = fmax(jsi_total_compute_ns(right), 0);
    return a != b ? JSI_ORDER(b, a) : by_rank(left, right);
}

static json_t *extreme_ranks(const jsi_job *job, jsi_table *ranks) {
    jsi_table_sort(ranks, by_computing);
    json_t *rows = json_array();
    for (size_t i = 0; i < ranks->count; i++)
        if (i < EXTREME_RANKS || i + EXTREME_RANKS >= ranks->count)
            jsi_append(rows, rank_row(job, jsi_table_at(ranks, i)));
    return rows;
}

static void add_times(time_sums *sums, const jsi_rank_totals *totals) {
    if (!totals->observed) return;
    sums->ranks++;
    sums->wall_ns += (double)totals->wall_ns;
    sums->mpi_ns += jsi_total_mpi_ns(totals);
    sums->compute_ns += jsi_total_compute_ns(totals);
    sums->cpu_ns += cpu_ns_of(totals);
    sums->tool_ns += jsi_total(totals, JSI_TOOL_NS);
}

static void set_mean_times(json_t *row, const time_sums *sums) {
    double ranks = sums->ranks ? (double)sums->ranks : NAN;
    jsi_set(row, "wall_s", jsi_json_seconds(sums->wall_ns / ranks));
    jsi_set(row, "mpi_s", jsi_json_seconds(sums->mpi_ns / ranks));
    jsi_set(row, "compute_s", jsi_json_seconds(sums->compute_ns / ranks));
    jsi_set(row, "cpu_s", jsi_json_seconds(sums->cpu_ns / ranks));
    jsi_set(row, "tool_s", jsi_json_seconds(sums->tool_ns / ranks));
}

static json_t *mean_rank(const jsi_table *ranks) {
    time_sums sums = {0};
    JSI_EACH_ROW (jsi_rank_totals, totals, *ranks) add_times(&sums, totals);
    json_t *row = json_object();
    set_mean_times(row, &sums);
    return row;
}

static json_t *hosts(const jsi_job *job, const jsi_table *ranks) {
    time_sums *sums = JSI_NEW(time_sums, job->hosts.count);
    jsi_rank_set *members = JSI_NEW(jsi_rank_set, job->hosts.count);
    JSI_EACH_ROW (jsi_rank_totals, totals, *ranks) {
        uint32_t host = jsi_job_rank(job, totals->rank)->host;
        add_times(&sums[host], totals);
        jsi_need(jsi_rank_set_add(&members[host], totals->rank, totals->rank));
    }
    json_t *rows = json_array();
    for (size_t i = 0; i < job->hosts.count; i++) {
        if (!members[i].count) continue;
        json_t *row = json_object();
        jsi_set(row, "host", jsi_json_text(job->hosts.items[i].name));
        jsi_set(row, "ranks", jsi_json_ranks(&members[i]));
        set_mean_times(row, &sums[i]);
        jsi_set(row, "clock_offset_s", jsi_json_seconds(job->hosts.items[i].clock_offset_ns));
        jsi_set(row, "clock_drift", jsi_json_number(job->hosts.items[i].clock_drift));
        jsi_append(rows, row);
        jsi_rank_set_free(&members[i]);
    }
    jsi_sort_worst_first(rows, "compute_s");
    free(sums);
    free(members);
    return rows;
}

static json_t *ranks_with_flag(const jsi_table *ranks, uint32_t flag) {
    json_t *flagged = json_array();
    JSI_EACH_ROW (jsi_rank_totals, totals, *ranks)
        if (totals->flags & flag) jsi_append(flagged, json_integer(totals->rank));
    return flagged;
}

static json_t *calls(const jsi_job *job, const jsi_table *table) {
    json_t *rows = json_array();
    JSI_EACH_ROW (call_row, call, *table) {
        json_t *row = json_object();
        jsi_set(row, "name", jsi_json_text(jsi_job_text(job, call->key)));
        jsi_set(row, "count", jsi_json_count(call->sum.count));
        jsi_set(row, "bytes_sent", jsi_json_count(jsi_fetches_bytes(call->kind) ? 0 : call->sum.bytes));
        /* A rank's clock starts as MPI_Init returns. */
        jsi_set(row, "time_s", jsi_json_seconds(call->kind == JSI_CALL_INIT ? NAN : jsi_site_time_ns(&call->sum)));
        jsi_append(rows, row);
    }
    jsi_sort_worst_first(rows, "time_s");
    return rows;
}

static double real_period_ns(const jsi_job *job) {
    const char *real = jsi_job_attribute(job, JSI_KEY_PERIOD), *asked = jsi_job_attribute(job, "--period");
    uint64_t ns = 0;
    bool known = (real && jsi_parse_whole(real, &ns, NULL)) || (asked && jsi_parse_time(asked, &ns, NULL));
    return known ? (double)ns : NAN;
}

/* Each switch as true or false and each other option as its text, under its flag's name with underscores. */
static json_t *settings(const jsi_job *job) {
    json_t *object = json_object();
    jsi_set(object, "period_s", jsi_json_seconds(real_period_ns(job)));
    for (const jsi_option *option = jsi_options; option < jsi_options + JSI_OPTION_COUNT; option++) {
        char key[64];
        jsi_print(key, sizeof key, "%s", option->flag + strspn(option->flag, "-"));
        for (char *dash = key; (dash = strchr(dash, '-'));) *dash = '_';
        const char *text = jsi_job_attribute(job, option->flag);
        bool on, is_switch = text && !option->value_name && jsi_parse_switch(text, &on, NULL);
        jsi_set(object, key, is_switch ? json_boolean(on) : jsi_json_text(text));
    }
    return object;
}

json_t *jsi_summary(jsi_job *job, jsi_extent extent) {
    jsi_table tables[TABLES] = {JSI_LIST(jsi_rank_totals), JSI_KEYED(call_row, merge_calls)};
    jsi_run_pass(job, &(jsi_pass){.title = "Summing", .wanted = JSI_WANT(EPOCH), .map = sum_rank}, tables, TABLES);
    jsi_table *ranks = &tables[RANKS];
    jsi_table_sort(ranks, by_rank);

    json_t *result = json_object();
    jsi_set(result, "run", jsi_json_text(job->folder));
    jsi_set(result, "command", jsi_json_text(jsi_job_attribute(job, JSI_KEY_COMMAND)));
    jsi_set(result, "mpi", jsi_json_text(jsi_job_attribute(job, JSI_KEY_MPI)));
    jsi_set(result, "rank_count", json_integer(job->rank_count));
    jsi_set(result, "host_count", jsi_json_count(job->hosts.count));
    jsi_set(result, "ranks_read", jsi_json_count(ranks->count));
    jsi_set(result, "from_s", jsi_json_seconds((double)job->from_ns));
    jsi_set(result, "wall_s", jsi_json_seconds((double)(job->until_ns - job->from_ns)));
    jsi_set(result, "start_unix_s", jsi_json_seconds((double)job->start_unix_ns));
    jsi_set(result, "complete", json_boolean(jsi_job_is_complete(job)));
    jsi_set(result, "settings", settings(job));
    jsi_set(result, "selected_ranks", ranks_with_flag(ranks, JSI_EPOCH_SELECTED));
    jsi_set(result, "promoted_ranks", ranks_with_flag(ranks, JSI_EPOCH_PROMOTED));
    jsi_set(result, "mean_rank", mean_rank(ranks));
    jsi_set(result, "calls", calls(job, &tables[CALLS]));
    jsi_set(result, "hosts", hosts(job, ranks));
    jsi_set(result, "extreme_ranks", extreme_ranks(job, ranks));
    if (extent == JSI_WHOLE) jsi_set(result, "per_rank", per_rank(job, ranks));
    for (int i = 0; i < TABLES; i++) jsi_table_free(&tables[i]);
    return result;
}
