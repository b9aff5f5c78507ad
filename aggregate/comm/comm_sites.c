#include "aggregate/comm/comm_sites.h"

#include "base/text.h"
#include "base/units.h"

#include <math.h>

/* Shares of all the ranks' time: one that is worth a look, and the least that is worth changing code for. */
static const double HIGH_SHARE = 0.1, NOTABLE_SHARE = 0.02;
/* A site's share of all bytes, where they come at a rate that a network feels. */
static const double HIGH_VOLUME_SHARE = 0.25, NOTABLE_BYTES_PER_S = 1e6;
/* At about a microsecond each, this many calls a second take 1% of a rank's time. */
static const double HIGH_CALLS_PER_S = 1e4;
/* Below these sizes, latency costs more than the bytes: on a network, and on a parallel file system. */
static const double TINY_MESSAGE_BYTES = 256, SMALL_FILE_ACCESS_BYTES = 65536;
/* Calls a second at which joining them starts to pay. */
static const double FREQUENT_CALLS_PER_S = 1e3, FREQUENT_FILE_CALLS_PER_S = 10;
/* Calls vary by this much with no rank late. */
static const double CALL_JITTER_NS = 1e3;
enum { MAX_ADVICE = 5 };

typedef struct {
    jsi_call_kind kind;
    double time_ns, wait_ns, share, wait_share, calls_per_s, bytes_per_call, wait_per_call_ns;
    double bare_share; /* if all calls were as quick as on the quickest rank, which holds no waiting for a late one */
    bool long_waits, high_volume;
    bool all_ranks; /* were read, so the late one is among them */
} site_figures;

static bool sends_messages(jsi_call_kind kind) { return kind == JSI_CALL_SEND || kind == JSI_CALL_EXCHANGE; }

/* The sums of all that was read. */
typedef struct {
    double ranks, wall_ns, bytes;
} job_figures;

static bool accesses_file(jsi_call_kind kind) { return kind == JSI_CALL_FILE_WRITE || kind == JSI_CALL_FILE_READ; }

/* Whether the call returns only once other ranks have made it too. */
static bool meets_others(const jsi_job *job, const jsi_known_site *site) {
    if (site->flags & JSI_SITE_NONBLOCKING) return false;
    if (!accesses_file(site->kind)) return jsi_is_collective(site->kind);
    const char *name = jsi_job_text(job, site->function);
    return strstr(name, "_all") || strstr(name, "_ordered");
}

/* A rank with far less data is quicker without being late. Only the root of a broadcast or scatter has bytes. */
static bool quickest_is_typical(const jsi_site_row *site, jsi_call_kind kind) {
    return kind == JSI_CALL_ONE_TO_ALL || 2 * site->quickest_bytes * (double)site->sum.count >= (double)site->sum.bytes;
}

static site_figures figures_of(const jsi_job *job, const jsi_site_row *site, job_figures all) {
    const jsi_known_site *known = jsi_catalog_site(job->catalog, site->key);
    double wall_ns = all.wall_ns, own_s = jsi_seconds(wall_ns) / all.ranks * (double)site->ranks;
    double bytes = (double)site->sum.bytes;
    double bare_ns = site->sum.least_ns;
    if (site->sum.count && quickest_is_typical(site, known->kind))
        bare_ns = site->quickest_ns * (double)site->sum.count;
    site_figures figures = {known->kind, jsi_site_time_ns(&site->sum), .all_ranks = all.ranks >= job->rank_count};
    /* The last rank to arrive does not wait, so its calls show what a collective itself takes. */
    bool together = meets_others(job, known);
    figures.wait_ns = fmax(figures.time_ns - (together ? bare_ns : site->sum.least_ns), 0);
    figures.bare_share = (accesses_file(known->kind) && !together ? figures.time_ns : bare_ns) / wall_ns;
    figures.share = figures.time_ns / wall_ns;
    figures.wait_share = figures.wait_ns / wall_ns;
    figures.calls_per_s = (double)site->sum.count / own_s;
    figures.bytes_per_call = bytes / (double)site->sum.count;
    figures.wait_per_call_ns = figures.wait_ns / (double)site->sum.count;
    figures.long_waits = figures.wait_share >= NOTABLE_SHARE && 2 * figures.wait_ns >= figures.time_ns;
    figures.high_volume = bytes >= HIGH_VOLUME_SHARE * all.bytes && bytes / own_s >= NOTABLE_BYTES_PER_S;
    return figures;
}

static json_t *flags_of(const site_figures *site) {
    json_t *flags = json_array();
    if (site->long_waits) jsi_append(flags, json_string("long_waits"));
    if (site->share >= HIGH_SHARE) jsi_append(flags, json_string("high_share"));
    if (site->high_volume) jsi_append(flags, json_string("high_volume"));
    if (site->calls_per_s >= HIGH_CALLS_PER_S) jsi_append(flags, json_string("high_rate"));
    return flags;
}

static json_t *advice_on_waiting(const site_figures *site) {
    if (site->kind == JSI_CALL_POLL && site->calls_per_s >= FREQUENT_CALLS_PER_S && site->share >= NOTABLE_SHARE)
        return jsi_json_printf("polling takes %s of the time. Find out what is late, or give the loop work to do",
                               jsi_share_label(site->share).text);
    if (!site->long_waits || site->wait_per_call_ns < CALL_JITTER_NS || jsi_is_file_call(site->kind)) return NULL;
    return jsi_json_printf("about %s of the time is waiting here. `jsireport waits` shows for whom, and `jsireport "
                           "anomalies` whether some ranks are slow",
                           jsi_share_label(site->wait_share).text);
}

static json_t *advice_on_small_calls(const site_figures *site) {
    bool frequent = site->calls_per_s >= FREQUENT_CALLS_PER_S, tiny = site->bytes_per_call < TINY_MESSAGE_BYTES;
    bool moves_data = sends_messages(site->kind) || site->kind == JSI_CALL_PUT || site->kind == JSI_CALL_GET;
    bool costly = site->bare_share >= NOTABLE_SHARE;
    const char *doubt = site->all_ranks ? "" : ", unless the time is waiting for a rank that this report leaves out";
    jsi_label size = jsi_size_label(site->bytes_per_call), share = jsi_share_label(site->bare_share);
    if (moves_data && tiny && (site->calls_per_s >= HIGH_CALLS_PER_S || (frequent && costly)))
        return jsi_json_printf("these are many tiny messages, %.0f a second on each rank with %s on average. Pack "
                               "them into fewer%s",
                               site->calls_per_s, size.text, doubt);
    if (!costly) return NULL;
    if (accesses_file(site->kind) && site->bytes_per_call < SMALL_FILE_ACCESS_BYTES &&
        site->calls_per_s >= FREQUENT_FILE_CALLS_PER_S)
        return jsi_json_printf("file accesses of %s on average take %s of the time. Make fewer and larger ones%s",
                               size.text, share.text, doubt);
    if (jsi_is_collective(site->kind) && frequent && tiny)
        return jsi_json_printf("%.0f small collectives a second take %s of the time at their quickest. Combine them, "
                               "or make them non-blocking%s",
                               site->calls_per_s, share.text, doubt);
    return NULL;
}

/* Summaries miss the waiting where every message waits, so they cannot be sure that the bytes are to blame. */
static json_t *advice_on_volume(const site_figures *site) {
    double share = site->share - site->wait_share;
    if (!site->high_volume || share < HIGH_SHARE || site->bytes_per_call < TINY_MESSAGE_BYTES ||
        accesses_file(site->kind))
        return NULL;
    return jsi_json_printf("calls of %s take %s of the time at their quickest. Unless `jsireport waits` shows a late "
                           "peer, send less or overlap it with computing",
                           jsi_size_label(site->bytes_per_call).text, jsi_share_label(share).text);
}

static void add_advice(json_t *advice, const jsi_job *job, uint64_t site, const site_figures *figures) {
    static json_t *(*const advisers[])(const site_figures *) = {advice_on_waiting, advice_on_small_calls,
                                                                advice_on_volume};
    for (size_t i = 0; i < JSI_COUNT(advisers) && json_array_size(advice) < MAX_ADVICE; i++) {
        json_t *text = advisers[i](figures);
        if (!text) continue;
        json_t *item = jsi_json_site(job, site);
        jsi_set(item, "text", text);
        jsi_append(advice, item);
    }
}

/* The program's next function out, which tells apart sites that share a line. */
static const jsi_frame *caller_of(const jsi_job *job, uint64_t path) {
    jsi_stack stack;
    jsi_stack_of(job, path, &stack);
    size_t seen = 0;
    for (size_t i = 0; i < stack.count; i++)
        if (stack.frames[i]->kind == JSI_CODE_PROGRAM && ++seen == 2) return stack.frames[i];
    return NULL;
}

static json_t *site_json(const jsi_job *job, const jsi_site_row *site, const site_figures *figures) {
    const jsi_known_site *known = jsi_catalog_site(job->catalog, site->key);
    const jsi_frame *caller = caller_of(job, known->path);
    bool timed = figures->kind != JSI_CALL_INIT;
    json_t *row = jsi_json_site(job, site->key);
    jsi_set(row, "caller", jsi_json_text(caller ? caller->function : NULL));
    jsi_set(row, "shared", json_boolean(known->flags & (JSI_SITE_SHARED | JSI_SITE_SPILLED)));
    jsi_set(row, "rank_count", jsi_json_count(site->ranks));
    jsi_set(row, "count", jsi_json_count(site->sum.count));
    jsi_set(row, "bytes", jsi_json_count(site->sum.bytes));
    jsi_set(row, "time_s", jsi_json_seconds(timed ? figures->time_ns : NAN));
    jsi_set(row, "wait_s", jsi_json_seconds(timed ? figures->wait_ns : NAN));
    jsi_set(row, "share", jsi_json_number(timed ? figures->share : NAN));
    jsi_set(row, "calls_per_s", jsi_json_number(figures->calls_per_s));
    jsi_set(row, "longest_rank", timed ? jsi_json_count(site->longest_rank) : json_null());
    jsi_set(row, "longest_s", jsi_json_seconds(timed ? site->longest_ns : NAN));
    jsi_set(row, "flags", flags_of(figures));
    return row;
}

static const char *volume_name(jsi_call_kind kind) {
    if (jsi_is_collective(kind)) return "collective";
    switch (kind) {
    case JSI_CALL_PUT: return "one_sided_put";
    case JSI_CALL_GET: return "one_sided_get";
    case JSI_CALL_FILE_WRITE: return "file_write";
    case JSI_CALL_FILE_READ: return "file_read";
    case JSI_CALL_START: return "persistent";
    default: return sends_messages(kind) ? "send" : NULL;
    }
}

typedef struct {
    uint64_t key;
    const char *name;
    jsi_site_totals sum;
} volume_row;

static json_t *volumes_json(const jsi_job *job, const jsi_table *sites) {
    jsi_table volumes = JSI_KEYED(volume_row, jsi_keep_first);
    JSI_EACH_ROW (jsi_site_row, site, *sites) {
        const char *name = volume_name(jsi_catalog_site(job->catalog, site->key)->kind);
        if (!name) continue;
        volume_row *volume = jsi_table_row(&volumes, jsi_hash_text(name, 0));
        volume->name = name;
        jsi_site_totals_add(&volume->sum, &site->sum);
    }
    json_t *rows = json_array();
    JSI_EACH_ROW (volume_row, volume, volumes)
        jsi_append(rows, json_pack("{s:s, s:o, s:o, s:o}", "kind", volume->name, "count",
                                   jsi_json_count(volume->sum.count), "bytes", jsi_json_count(volume->sum.bytes),
                                   "time_s", jsi_json_seconds(volume->sum.call_ns)));
    jsi_sort_worst_first(rows, "bytes");
    jsi_table_free(&volumes);
    return rows;
}

static int longest_first(const void *left, const void *right) {
    const jsi_site_row *a = left, *b = right;
    int order = JSI_ORDER(jsi_site_time_ns(&b->sum), jsi_site_time_ns(&a->sum));
    return order ? order : JSI_ORDER(a->key, b->key);
}

void jsi_describe_sites(json_t *result, const jsi_job *job, jsi_table *sites, double ranks, double wall_ns) {
    jsi_table_sort(sites, longest_first);
    jsi_site_totals all = {0};
    JSI_EACH_ROW (jsi_site_row, site, *sites) jsi_site_totals_add(&all, &site->sum);
    json_t *rows = json_array(), *advice = json_array();
    JSI_EACH_ROW (jsi_site_row, site, *sites) {
        site_figures figures = figures_of(job, site, (job_figures){ranks, wall_ns, (double)all.bytes});
        jsi_append(rows, site_json(job, site, &figures));
        add_advice(advice, job, site->key, &figures);
    }
    jsi_set(result, "mpi_share", jsi_json_number(wall_ns > 0 ? fmin(jsi_site_time_ns(&all) / wall_ns, 1) : NAN));
    jsi_set(result, "sites", rows);
    jsi_set(result, "volumes", volumes_json(job, sites));
    jsi_set(result, "advice", advice);
}
