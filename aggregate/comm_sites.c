#include "aggregate/comm_sites.h"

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
enum { MOST_ADVICE = 5 };

typedef struct {
    jsi_call_kind kind;
    double time_ns, wait_ns, share, wait_share, calls_per_s, bytes_per_call;
    bool long_waits, high_volume;
} site_figures;

static bool sends_messages(jsi_call_kind kind) { return kind == JSI_CALL_SEND || kind == JSI_CALL_EXCHANGE; }

static site_figures figures_of(const jsi_site_row *site, jsi_call_kind kind, double ranks, double wall_ns,
                               double all_bytes) {
    double own_s = jsi_seconds(wall_ns) / ranks * (double)site->ranks, bytes = (double)site->sum.bytes;
    site_figures figures = {.kind = kind, .time_ns = jsi_site_time_ns(&site->sum)};
    figures.wait_ns = fmax(figures.time_ns - site->sum.least_ns, 0);
    figures.share = figures.time_ns / wall_ns;
    figures.wait_share = figures.wait_ns / wall_ns;
    figures.calls_per_s = (double)site->sum.count / own_s;
    figures.bytes_per_call = bytes / (double)site->sum.count;
    figures.long_waits = figures.wait_share >= NOTABLE_SHARE && 2 * figures.wait_ns >= figures.time_ns;
    figures.high_volume = bytes >= HIGH_VOLUME_SHARE * all_bytes && bytes / own_s >= NOTABLE_BYTES_PER_S;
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

static json_t *advice_on(const site_figures *site) {
    bool frequent = site->calls_per_s >= FREQUENT_CALLS_PER_S, tiny = site->bytes_per_call < TINY_MESSAGE_BYTES;
    bool moves_data = sends_messages(site->kind) || site->kind == JSI_CALL_PUT || site->kind == JSI_CALL_GET;
    bool file_access = site->kind == JSI_CALL_FILE_WRITE || site->kind == JSI_CALL_FILE_READ;
    jsi_label size = jsi_size_label(site->bytes_per_call), share = jsi_share_label(site->share);
    if (moves_data && tiny && (site->calls_per_s >= HIGH_CALLS_PER_S || (frequent && site->share >= NOTABLE_SHARE)))
        return jsi_json_printf("these are many tiny messages, %.0f a second on each rank with %s on average. Pack "
                               "them into fewer",
                               site->calls_per_s, size.text);
    if (site->share < NOTABLE_SHARE) return NULL;
    if (file_access && site->bytes_per_call < SMALL_FILE_ACCESS_BYTES && site->calls_per_s >= FREQUENT_FILE_CALLS_PER_S)
        return jsi_json_printf("file accesses of %s on average take %s of the time. Make fewer and larger ones",
                               size.text, share.text);
    if (site->kind == JSI_CALL_POLL && frequent)
        return jsi_json_printf("polling takes %s of the time. Find out what is late, or give the loop work to do",
                               share.text);
    if (jsi_is_collective(site->kind) && frequent && tiny)
        return jsi_json_printf("%.0f small collectives a second take %s of the time. Combine them, or make them "
                               "non-blocking",
                               site->calls_per_s, share.text);
    if (site->long_waits && !jsi_is_file_call(site->kind))
        return jsi_json_printf("about %s of the time is waiting here. `jsireport anomalies` shows whether some ranks "
                               "are slow",
                               jsi_share_label(site->wait_share).text);
    if (site->high_volume && site->share >= HIGH_SHARE && !file_access)
        /* Summaries miss the waiting where every call waits, so they cannot tell that the bytes are to blame. */
        return jsi_json_printf(
            "calls of %s take %s of the time. Unless `jsireport waits` shows a late peer, send less or "
            "overlap it with computing",
            size.text, share.text);
    return NULL;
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
        jsi_call_kind kind = jsi_catalog_site(job->catalog, site->key)->kind;
        site_figures figures = figures_of(site, kind, ranks, wall_ns, (double)all.bytes);
        jsi_append(rows, site_json(job, site, &figures));
        json_t *text = json_array_size(advice) < MOST_ADVICE ? advice_on(&figures) : NULL;
        if (!text) continue;
        json_t *item = jsi_json_site(job, site->key);
        jsi_set(item, "text", text);
        jsi_append(advice, item);
    }
    jsi_set(result, "mpi_share", jsi_json_number(wall_ns > 0 ? fmin(jsi_site_time_ns(&all) / wall_ns, 1) : NAN));
    jsi_set(result, "sites", rows);
    jsi_set(result, "volumes", volumes_json(job, sites));
    jsi_set(result, "advice", advice);
}
