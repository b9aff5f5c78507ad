#include "aggregate/account/account.h"

#include "aggregate/account/regions.h"
#include "aggregate/devices/operations.h"
#include "aggregate/run/engine.h"
#include "base/units.h"

enum { RANKS, SITES, TABLES };

/* No host has more, so a larger number is damage. */
enum { MAX_CPUS = 1 << 14 };

static uint32_t whole_attribute(jsi_stream *stream, const char *key) {
    const char *text = jsi_stream_attribute(stream, key);
    uint64_t value = 0;
    return text && jsi_parse_whole(text, &value, NULL) ? (uint32_t)JSI_MIN(value, UINT32_MAX) : 0;
}

static void note_placement(jsi_stream *stream, jsi_rank_totals *rank) {
    const char *cpus = jsi_stream_attribute(stream, JSI_KEY_CPUS);
    rank->cpus = cpus ? jsi_names_text_key(&stream->names, cpus) : 0;
    rank->threads = whole_attribute(stream, JSI_KEY_THREADS);
    if (!rank->threads && rank->observed & JSI_METRIC_BIT(JSI_OTHER_DELAY_NS)) rank->threads = 1;
    rank->host_cpus = whole_attribute(stream, JSI_KEY_HOST_CPUS);
    rank->quota_millicpus = whole_attribute(stream, JSI_KEY_QUOTA);
}

static double device_waiting_ns(jsi_stream *stream, const jsi_rank_totals *rank) {
    if (!jsi_has_devices(stream->job))
        return rank->metrics[JSI_DEVICE_WAIT_NS] ? (double)rank->metrics[JSI_DEVICE_WAIT_NS] : NAN;
    double waited_ns = 0;
    jsi_stream_rewind(stream, JSI_WANT(DEVICE_SUMS));
    jsi_table operations = jsi_read_operations(stream);
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        JSI_EACH (sum, record->device_sums.sums) {
            const jsi_known_operation *operation = jsi_table_find(&operations, sum->operation);
            if (operation && operation->kind == JSI_DEVICE_WAIT) waited_ns += jsi_operation_ns(sum);
        }
    }
    jsi_table_free(&operations);
    return waited_ns;
}

static bool is_device_wait(jsi_call_kind kind) { return kind == JSI_CALL_DEVICE_WAIT; }

static double time_in(jsi_stream *stream, const jsi_totals *totals, bool (*counts)(jsi_call_kind)) {
    double time_ns = 0;
    for (uint32_t id = 0; id < totals->sites.count; id++)
        if (counts(jsi_stream_site(stream, id).kind)) time_ns += totals->sites.items[id].call_ns;
    return time_ns;
}

static void sum_rank(jsi_stream *stream, jsi_table *out, const void *context) {
    (void)context;
    jsi_totals totals = jsi_read_totals(stream);
    jsi_narrow_to_region(stream, &totals);
    jsi_totals_add_open_call(&totals, stream);
    jsi_settle_parts(&totals.rank.parts, totals.rank.observed, time_in(stream, &totals, jsi_is_file_call),
                     time_in(stream, &totals, is_device_wait), device_waiting_ns(stream, &totals.rank));
    note_placement(stream, &totals.rank);
    jsi_table_add(&out[RANKS], &totals.rank, 1);
    jsi_add_sites(&out[SITES], stream, &totals);
    free(totals.sites.items);
}

static int by_rank(const void *a, const void *b) {
    return JSI_ORDER(((const jsi_rank_totals *)a)->rank, ((const jsi_rank_totals *)b)->rank);
}

static jsi_shared_pass account_pass(void) {
    return (jsi_shared_pass){{"Summing", JSI_WANT(EPOCH), .map = sum_rank},
                             {JSI_LIST(jsi_rank_totals), jsi_site_table()}};
}

void jsi_request_account(const jsi_job *job) {
    jsi_shared_pass pass = account_pass();
    if (!jsi_map_get(&job->work->shared_results, (uintptr_t)jsi_account_of)) jsi_request_pass(job, &pass);
}

const jsi_account *jsi_account_of(const jsi_job *job) {
    jsi_account *account;
    if (!JSI_IS_NEW_RESULT(job, account, jsi_account_of)) return account;
    jsi_table tables[TABLES];
    jsi_shared_pass pass = account_pass();
    jsi_finish_pass(job, &pass, tables);
    jsi_table_sort(&tables[RANKS], by_rank);
    JSI_TAKE_ROWS(job, account->ranks, tables[RANKS]);
    JSI_TAKE_ROWS(job, account->sites, tables[SITES]);
    account->waiting_for_cpu_ns = NAN;
    JSI_EACH (rank, account->ranks) {
        account->wall_ns += (double)rank->wall_ns;
        account->waiting_for_cpu_ns = fmax(account->waiting_for_cpu_ns, rank->parts.waiting_for_cpu_ns);
    }
    return account;
}

const jsi_rank_totals *jsi_totals_of(const jsi_account *account, uint32_t rank) {
    const jsi_rank_totals *all = account->ranks.items;
    return all ? bsearch(&(jsi_rank_totals){.rank = rank}, all, account->ranks.count, sizeof *all, by_rank) : NULL;
}

jsi_rank_set jsi_cpus_of(const jsi_job *job, const jsi_rank_totals *totals) {
    jsi_rank_set cpus = {0};
    jsi_error error;
    if (totals->cpus && jsi_rank_set_parse(jsi_job_text(job, totals->cpus), &cpus, &error) && cpus.count &&
        cpus.items[cpus.count - 1].last >= MAX_CPUS)
        jsi_rank_set_free(&cpus);
    return jsi_keep_ranks(job, cpus);
}

/* A part is not known only where no rank recorded it, so that the parts always add up. */
jsi_time_parts jsi_mean_parts(const jsi_account *account) {
    enum { PARTS = sizeof(jsi_time_parts) / sizeof(double) };
    union {
        jsi_time_parts parts;
        double each_ns[PARTS];
    } sum = {.each_ns = {0}}, own;
    double count = 0, known[PARTS] = {0};
    JSI_EACH (totals, account->ranks) {
        own.parts = totals->parts;
        count += totals->observed != 0;
        for (size_t i = 0; totals->observed && i < PARTS; i++)
            known[i] += !isnan(own.each_ns[i]), sum.each_ns[i] += fmax(own.each_ns[i], 0);
    }
    for (size_t i = 0; i < PARTS; i++) sum.each_ns[i] = known[i] > 0 ? sum.each_ns[i] / count : NAN;
    return sum.parts;
}
