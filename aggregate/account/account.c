#include "aggregate/account/account.h"

#include "aggregate/account/regions.h"
#include "aggregate/devices/operations.h"
#include "aggregate/run/engine.h"
#include "base/units.h"

enum { RANKS, SITES, SUMS, TABLES };
enum { PARTS = sizeof(jsi_time_parts) / sizeof(double) };

typedef union {
    jsi_time_parts named;
    double each_ns[PARTS];
} parts;

/* Over ranks. A part is NAN only where no rank recorded it, so that the parts always add up. */
typedef struct {
    uint64_t key;
    double wall_ns, observed_ranks, most_waiting_for_cpu_ns;
    parts time;
    bool has_cuda;
} sums;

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

static void merge_sums(void *into, const void *from) {
    sums *sum = into;
    const sums *more = from;
    sum->wall_ns += more->wall_ns;
    sum->observed_ranks += more->observed_ranks;
    sum->has_cuda |= more->has_cuda;
    sum->most_waiting_for_cpu_ns = fmax(sum->most_waiting_for_cpu_ns, more->most_waiting_for_cpu_ns);
    for (size_t i = 0; i < PARTS; i++)
        if (!isnan(more->time.each_ns[i])) sum->time.each_ns[i] = fmax(sum->time.each_ns[i], 0) + more->time.each_ns[i];
}

static sums sums_of(jsi_stream *stream, const jsi_rank_totals *rank) {
    const char *runtimes = jsi_stream_attribute(stream, JSI_KEY_RUNTIMES);
    sums own = {0,
                (double)rank->wall_ns,
                rank->observed != 0,
                rank->parts.waiting_for_cpu_ns,
                {rank->parts},
                runtimes && strstr(runtimes, "cuda")};
    for (size_t i = 0; i < PARTS; i++)
        own.time.each_ns[i] = rank->observed && !isnan(own.time.each_ns[i]) ? fmax(own.time.each_ns[i], 0) : NAN;
    return own;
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
    sums own = sums_of(stream, &totals.rank);
    jsi_table_add(&out[SUMS], &own, 1);
    jsi_add_sites(&out[SITES], stream, &totals);
    free(totals.sites.items);
}

static jsi_shared_pass account_pass(void) {
    return (jsi_shared_pass){{"Summing", JSI_WANT(EPOCH), .map = sum_rank},
                             {JSI_OWN_LIST(jsi_rank_totals), jsi_site_table(), JSI_KEYED(sums, merge_sums)}};
}

void jsi_request_account(const jsi_job *job) {
    jsi_shared_pass pass = account_pass();
    if (!jsi_map_get(&job->work->shared_results, (uintptr_t)jsi_account_of)) jsi_request_pass(job, &pass);
}

/* Those with any of the flags, or with none given all. */
static jsi_rank_set ranks_with(const jsi_job *job, const jsi_account *account, uint32_t flags) {
    jsi_rank_set ranks = {0};
    JSI_EACH (totals, account->own)
        if (!flags || totals->flags & flags) jsi_add_rank(&ranks, totals->rank);
    jsi_gather_ranks(job->workers, &ranks);
    return jsi_keep_ranks(job, ranks);
}

const jsi_account *jsi_account_of(const jsi_job *job) {
    jsi_account *account;
    if (!JSI_IS_NEW_RESULT(job, account, jsi_account_of)) return account;
    jsi_table tables[TABLES];
    jsi_shared_pass pass = account_pass();
    jsi_finish_pass(job, &pass, tables);
    jsi_table_sort(&tables[RANKS], jsi_by_rank);
    JSI_TAKE_ROWS(job, account->own, tables[RANKS]);
    JSI_TAKE_ROWS(job, account->sites, tables[SITES]);
    account->ranks = ranks_with(job, account, 0);
    account->selected = ranks_with(job, account, JSI_EPOCH_SELECTED);
    account->promoted = ranks_with(job, account, JSI_EPOCH_PROMOTED);
    account->thinned = ranks_with(job, account, JSI_EPOCH_TIMING_THINNED | JSI_EPOCH_DETAIL_THINNED);
    account->rank_count = jsi_rank_set_size(&account->ranks);

    sums all = *(sums *)jsi_table_row(&tables[SUMS], 0);
    jsi_table_free(&tables[SUMS]);
    for (size_t i = 0; i < PARTS; i++) all.time.each_ns[i] /= all.observed_ranks;
    account->wall_ns = all.wall_ns;
    account->waiting_for_cpu_ns = all.most_waiting_for_cpu_ns;
    account->has_cuda = all.has_cuda;
    account->mean_parts = all.time.named;
    return account;
}

static jsi_totals_list fetch(const jsi_job *job, const jsi_rank_set *ranks, int receiver) {
    const jsi_account *account = jsi_account_of(job);
    if (job->workers->processes == 1 && jsi_rank_set_size(ranks) >= job->rank_count) return account->own;
    jsi_totals_list found = {0};
    JSI_EACH (totals, account->own)
        if (jsi_rank_set_has(ranks, totals->rank)) JSI_PUSH(found, *totals);
    JSI_GATHER_AT(job->workers, found, receiver);
    jsi_keep(job, found.items);
    return found;
}

jsi_totals_list jsi_totals_of_ranks(const jsi_job *job, const jsi_rank_set *ranks) {
    return fetch(job, ranks, JSI_EVERYONE);
}

const jsi_rank_totals *jsi_totals_of(const jsi_job *job, uint32_t rank) {
    jsi_totals_list found = jsi_totals_of_ranks(job, &(jsi_rank_set){&(jsi_rank_range){rank, rank}, 1, 1});
    return JSI_FIND_RANK(const jsi_rank_totals, found, rank);
}

jsi_totals_list jsi_totals_to_write(const jsi_job *job) { return fetch(job, &jsi_account_of(job)->ranks, 0); }

jsi_rank_set jsi_cpus_of(const jsi_job *job, const jsi_rank_totals *totals) {
    jsi_rank_set cpus = {0};
    jsi_error error;
    if (totals->cpus && jsi_rank_set_parse(jsi_job_text(job, totals->cpus), &cpus, &error) && cpus.count &&
        cpus.items[cpus.count - 1].last >= MAX_CPUS)
        jsi_rank_set_free(&cpus);
    return jsi_keep_ranks(job, cpus);
}
