#include "aggregate/comm/sites.h"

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
enum { MAX_ADVICE = 5, SITES_TOLD_APART = 40 };

static bool sends_messages(jsi_call_kind kind) { return kind == JSI_CALL_SEND || kind == JSI_CALL_EXCHANGE; }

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

static void program_stack(const jsi_job *job, const jsi_site_row *row, jsi_stack *stack) {
    jsi_stack_of(job, jsi_catalog_site(job->catalog, row->key)->path, stack);
    size_t kept = 0;
    for (size_t i = 0; i < stack->count; i++)
        if (stack->frames[i]->kind == JSI_CODE_PROGRAM) stack->frames[kept++] = stack->frames[i];
    stack->count = kept;
}

static const char *caller_of(const jsi_job *job, const jsi_site_row *row) {
    jsi_stack stack;
    program_stack(job, row, &stack);
    return stack.count > 1 ? stack.frames[1]->function : NULL;
}

static jsi_comm_site judge_site(const jsi_job *job, const jsi_account *account, const jsi_site_row *row,
                                double all_bytes) {
    const jsi_known_site *known = jsi_catalog_site(job->catalog, row->key);
    double wall_ns = account->wall_ns, own_s = jsi_seconds(wall_ns) / (double)account->rank_count * (double)row->ranks;
    double bytes = (double)row->sum.bytes, count = (double)row->sum.count, time_ns = jsi_site_time_ns(&row->sum);
    double bare_ns = count > 0 && quickest_is_typical(row, known->kind) ? row->quickest_ns * count : row->sum.least_ns;
    /* The last rank to arrive does not wait, so its calls show what a collective itself takes. */
    bool together = meets_others(job, known), timed = jsi_is_timed(known);
    double wait_ns = fmax(time_ns - (together ? bare_ns : row->sum.least_ns), 0);
    return (jsi_comm_site){jsi_site_named(job, row->key),
                           known->kind,
                           caller_of(job, row),
                           known->flags & (JSI_SITE_SHARED | JSI_SITE_SPILLED),
                           row->ranks,
                           row->sum.count,
                           known->flags & JSI_SITE_UNSIZED ? JSI_UNKNOWN : (int64_t)JSI_MIN(row->sum.bytes, INT64_MAX),
                           .time_ns = timed ? time_ns : NAN,
                           .wait_ns = timed ? wait_ns : NAN,
                           .share = timed ? time_ns / wall_ns : NAN,
                           .wait_share = wait_ns / wall_ns,
                           .calls_per_s = count / own_s,
                           .bytes_per_call = known->flags & JSI_SITE_UNSIZED ? NAN : bytes / count,
                           .bare_share = (accesses_file(known->kind) && !together ? time_ns : bare_ns) / wall_ns,
                           .longest_rank = timed ? (int64_t)row->longest_rank : JSI_UNKNOWN,
                           .longest_ns = timed ? row->longest_ns : NAN,
                           .long_waits = wait_ns / wall_ns >= NOTABLE_SHARE && 2 * wait_ns >= time_ns,
                           .high_share = time_ns / wall_ns >= HIGH_SHARE,
                           .high_volume =
                               bytes >= HIGH_VOLUME_SHARE * all_bytes && bytes / own_s >= NOTABLE_BYTES_PER_S,
                           .high_rate = count / own_s >= HIGH_CALLS_PER_S};
}

static bool has_problem(const jsi_comm_site *site, jsi_comm_problem problem) {
    bool frequent = site->calls_per_s >= FREQUENT_CALLS_PER_S, tiny = site->bytes_per_call < TINY_MESSAGE_BYTES;
    bool moves_data = sends_messages(site->kind) || site->kind == JSI_CALL_PUT || site->kind == JSI_CALL_GET;
    bool costly = site->bare_share >= NOTABLE_SHARE;
    switch (problem) {
    case JSI_COMM_POLLING: return site->kind == JSI_CALL_POLL && frequent && site->share >= NOTABLE_SHARE;
    case JSI_COMM_WAITING:
        return !has_problem(site, JSI_COMM_POLLING) && site->long_waits &&
               site->wait_ns >= CALL_JITTER_NS * (double)site->count && !jsi_is_file_call(site->kind);
    case JSI_COMM_TINY_MESSAGES: return moves_data && tiny && (site->high_rate || (frequent && costly));
    case JSI_COMM_SMALL_FILE_ACCESSES:
        return costly && accesses_file(site->kind) && site->bytes_per_call < SMALL_FILE_ACCESS_BYTES &&
               site->calls_per_s >= FREQUENT_FILE_CALLS_PER_S;
    case JSI_COMM_SMALL_COLLECTIVES: return costly && jsi_is_collective(site->kind) && frequent && tiny;
    default:
        return site->high_volume && site->share - site->wait_share >= HIGH_SHARE && !tiny && !accesses_file(site->kind);
    }
}

static const char *volume_kind(jsi_call_kind kind) {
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

static void add_volume(const jsi_job *job, const jsi_site_row *site, jsi_comm_sites *all) {
    const jsi_known_site *known = jsi_catalog_site(job->catalog, site->key);
    const char *kind = volume_kind(known->kind);
    if (!kind) return;
    size_t at = 0;
    while (at < all->volumes.count && strcmp(all->volumes.items[at].kind, kind) != 0) at++;
    if (at == all->volumes.count) JSI_APPEND(job, all->volumes, (jsi_volume){.kind = kind});
    jsi_volume *volume = &all->volumes.items[at];
    volume->count += site->sum.count;
    volume->bytes = known->flags & JSI_SITE_UNSIZED || volume->bytes == JSI_UNKNOWN
                        ? JSI_UNKNOWN
                        : (int64_t)JSI_MIN((uint64_t)volume->bytes + site->sum.bytes, INT64_MAX);
    volume->time_ns += site->sum.call_ns;
}

static int longest_first(const void *left, const void *right) {
    const jsi_site_row *a = left, *b = right;
    int order = JSI_ORDER(jsi_site_time_ns(&b->sum), jsi_site_time_ns(&a->sum));
    return order ? order : JSI_ORDER(a->key, b->key);
}

static int largest_first(const void *left, const void *right) {
    const jsi_volume *a = left, *b = right;
    return a->bytes != b->bytes ? JSI_ORDER(b->bytes, a->bytes) : JSI_ORDER(b->time_ns, a->time_ns);
}

static bool read_alike(const jsi_frame *a, const jsi_frame *b) {
    return a->function_key == b->function_key && a->line == b->line;
}

static void find_forks(const jsi_job *job, const jsi_site_row *rows, jsi_comm_site *sites, size_t count, size_t own) {
    jsi_stack stack, other;
    bool forks[JSI_MAX_FRAMES + 1] = {0};
    program_stack(job, &rows[own], &stack);
    for (size_t i = 0; stack.count && i < count; i++) {
        if (i == own || strcmp(sites[i].site.call, sites[own].site.call) != 0) continue;
        program_stack(job, &rows[i], &other);
        if (!other.count || !read_alike(stack.frames[0], other.frames[0])) continue;
        size_t at = 0;
        while (at < JSI_MIN(stack.count, other.count) && read_alike(stack.frames[at], other.frames[at]) &&
               (stack.frames[at]->file || stack.frames[at]->offset == other.frames[at]->offset))
            at++;
        forks[at] = true;
    }
    for (size_t at = 0; at < stack.count; at++)
        if (forks[at]) JSI_APPEND(job, sites[own].forks, stack.frames[at]);
}

jsi_comm_sites jsi_judge_sites(const jsi_job *job, const jsi_account *account) {
    JSI_ARRAY(jsi_site_row) rows = {0};
    jsi_site_totals sum = {0};
    JSI_EACH (row, account->sites) {
        JSI_PUSH(rows, *row);
        jsi_site_totals_add(&sum, &row->sum);
    }
    JSI_SORT(rows, longest_first);
    jsi_comm_sites all = {.mpi_share = account->wall_ns > 0 ? fmin(jsi_site_time_ns(&sum) / account->wall_ns, 1) : NAN};
    JSI_EACH (row, rows) {
        JSI_APPEND(job, all.sites, judge_site(job, account, row, (double)sum.bytes));
        add_volume(job, row, &all);
    }
    for (size_t i = 0, count = JSI_MIN(rows.count, SITES_TOLD_APART); all.sites.items && i < count; i++)
        find_forks(job, rows.items, all.sites.items, count, i);
    JSI_SORT(all.volumes, largest_first);
    JSI_EACH (site, all.sites)
        for (jsi_comm_problem problem = 0; problem <= JSI_COMM_VOLUME && all.advice.count < MAX_ADVICE; problem++)
            if (has_problem(site, problem))
                JSI_APPEND(job, all.advice, (jsi_comm_advice){problem, site, account->rank_count >= job->rank_count});
    free(rows.items);
    return all;
}
