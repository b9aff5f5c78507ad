#include "aggregate/store/hosts.h"

#include "aggregate/store/thresholds.h"

enum { MAX_EVIDENCE = 10 };
/* After so many jobs, that a role is seldom slowed counts as much as the rate of all roles. */
enum { ENOUGH_IN_ROLE = 20 };

typedef struct {
    uint64_t key;
    double jobs, slowed;
} rate;

/* A host in a job. Its role is the program and the first rank that it got. */
typedef struct {
    const jsi_job_row *job;
    uint32_t host, role;
    bool has_first_rank;
    jsi_host_cause cause;
    double lost_ns, core_speed;
} visit;

typedef struct {
    jsi_host_ranking *ranking;
    JSI_ARRAY(visit) visits;
    jsi_table roles;
    rate all, cores;               /* the second counts visits with a probe, and slow ones */
    double *own_jobs, *own_slowed; /* of the host at hand, by role */
} tally;

static void add_visits(tally *sum, jsi_map *positions, const jsi_job_row *job) {
    const jsi_job *memory = sum->ranking->store->memory;
    uint64_t program = jsi_hash_text(job->program, job->uid);
    jsi_row_host host;
    for (jsi_cursor hosts = job->hosts; jsi_next_row_host(&hosts, &host);) {
        uint64_t key = jsi_hash_text(host.name, 0), position = jsi_map_get(positions, key);
        if (!position) {
            JSI_APPEND(memory, sum->ranking->hosts, (jsi_host_record){host.name, .last_slowed_unix_ns = NAN});
            jsi_need(jsi_map_put(positions, key, position = sum->ranking->hosts.count));
        }
        rate *role = jsi_table_row(&sum->roles, program + host.first_rank);
        bool slowed = host.cause;
        role->jobs++, role->slowed += slowed;
        sum->all.jobs++, sum->all.slowed += slowed;
        sum->cores.jobs += host.core_speed > 0, sum->cores.slowed += jsi_is_slow_core(host.core_speed);
        sum->ranking->hosts.items[position - 1].jobs++;
        JSI_PUSH(sum->visits,
                 (visit){job, (uint32_t)position - 1, (uint32_t)(role - (rate *)sum->roles.items), host.first_rank == 0,
                         host.cause, fmin(host.lost_ns, job->wall_ns), host.core_speed});
    }
}

/* Chernoff's bound on the chance of so many in so many trials, whose own chances add up to `expected`. */
static double chance_of(double count, double trials, double expected) {
    if (count < 2 || count <= expected) return 1;
    double rest = trials - count;
    return exp(count * log(expected / count) + (rest > 0 ? rest * log((trials - expected) / rest) : 0));
}

/* Where nothing is known of the others, it is a half. */
static double rate_elsewhere(rate all, double own_jobs, double own_slowed) {
    return (all.slowed - own_slowed + 1) / (all.jobs - own_jobs + 2);
}

/* Each job is expected to be slowed as often as other hosts are in the same role, and rank 0 has chores of its own. A
 * role that no other host has had may be slow by itself however often it recurs, unless a core or a device is. */
static double chance_of_jobs(tally *sum, const visit *first, const visit *end, double slowed) {
    double elsewhere = rate_elsewhere(sum->all, (double)(end - first), slowed), trials = 0, count = 0, expected = 0;
    for (const visit *at = first; at < end; at++)
        sum->own_jobs[at->role]++, sum->own_slowed[at->role] += at->cause != 0;
    for (const visit *at = first; at < end; at++) {
        const rate *role = jsi_table_at(&sum->roles, at->role);
        double own_jobs = sum->own_jobs[at->role], others = role->jobs - own_jobs;
        bool is_of_hardware = at->cause == JSI_HOST_SLOW_CPU || at->cause == JSI_HOST_DEVICE;
        double weight = others > 0 || is_of_hardware ? 1 : 1 / own_jobs;
        double slowed_in_role = role->slowed - sum->own_slowed[at->role];
        double if_few = (slowed_in_role + (at->has_first_rank ? 1 / (others + 1) : 0)) / (others + 2);
        double if_many = (slowed_in_role + ENOUGH_IN_ROLE * elsewhere) / (others + ENOUGH_IN_ROLE);
        trials += weight;
        count += at->cause ? weight : 0;
        expected += weight * fmax(if_few, if_many);
    }
    for (const visit *at = first; at < end; at++) sum->own_jobs[at->role] = sum->own_slowed[at->role] = 0;
    return chance_of(count, trials, expected);
}

static double chance_of_cores(const tally *sum, const visit *first, const visit *end, jsi_host_record *host) {
    double probed = 0, slow = 0;
    for (const visit *at = first; at < end; at++)
        probed += at->core_speed > 0, slow += jsi_is_slow_core(at->core_speed), host->core_speed += at->core_speed;
    host->core_speed /= probed;
    return 2 * slow > probed ? chance_of(slow, probed, probed * rate_elsewhere(sum->cores, probed, slow)) : 1;
}

static jsi_trend trend_of(double earlier, double later) {
    if (earlier + later < JSI_MIN_RECURRENCES) return JSI_TREND_NONE;
    if (fabs(later - earlier) < 2 * sqrt(later + earlier)) return JSI_TREND_STEADY;
    return later > earlier ? JSI_TREND_RISING : JSI_TREND_FALLING;
}

/* The visits are the newest first. */
static void judge(tally *sum, const visit *first, const visit *end, jsi_host_record *host) {
    const jsi_job *memory = sum->ranking->store->memory;
    jsi_map users = {0};
    double later = 0;
    for (const visit *at = first; at < end; at++) {
        if (!at->cause) continue;
        double lost_ns = at->lost_ns * at->job->core_count;
        host->jobs_slowed++;
        later += at - first < end - at - 1;
        host->lost_core_ns += lost_ns;
        host->lost_by_cause_ns[at->cause] += lost_ns;
        host->last_slowed_unix_ns = fmax(host->last_slowed_unix_ns, (double)at->job->start_unix_ns);
        jsi_need(jsi_map_put(&users, at->job->uid, 1));
        JSI_APPEND(memory, host->evidence, (jsi_slowed_job){at->job, at->cause, lost_ns});
    }
    host->users_slowed = users.count;
    jsi_map_free(&users);
    JSI_SORT_WORST_FIRST(host->evidence, lost_core_ns);
    host->evidence.count = JSI_MIN(host->evidence.count, MAX_EVIDENCE);
    host->trend = trend_of((double)host->jobs_slowed - later, later);
    double allowed = JSI_MAX_CHANCE / (double)sum->ranking->hosts.count;
    host->has_slow_cores = chance_of_cores(sum, first, end, host) < allowed;
    host->suspect = host->has_slow_cores || chance_of_jobs(sum, first, end, (double)host->jobs_slowed) < allowed;
    sum->ranking->suspects += host->suspect;
}

static int worst_first(const void *left, const void *right) {
    const jsi_host_record *a = left, *b = right;
    if (a->suspect != b->suspect) return b->suspect - a->suspect;
    return a->lost_core_ns != b->lost_core_ns ? JSI_ORDER(b->lost_core_ns, a->lost_core_ns)
                                              : strverscmp(a->host, b->host);
}

const jsi_host_ranking *jsi_rank_hosts(const jsi_store *store) {
    tally sum = {JSI_RESULT(store->memory, jsi_host_ranking), .roles = JSI_KEYED(rate, jsi_keep_first)};
    jsi_map positions = {0};
    sum.ranking->store = store;
    JSI_EACH (job, store->jobs) add_visits(&sum, &positions, job);
    jsi_map_free(&positions);

    size_t host_count = sum.ranking->hosts.count, *ends = JSI_NEW(size_t, host_count + 1);
    visit *by_host = JSI_NEW(visit, sum.visits.count);
    for (size_t i = 0; i < host_count; i++) ends[i + 1] = ends[i] + sum.ranking->hosts.items[i].jobs;
    JSI_EACH (each, sum.visits) by_host[ends[each->host]++] = *each;
    sum.own_jobs = JSI_NEW(double, sum.roles.count);
    sum.own_slowed = JSI_NEW(double, sum.roles.count);
    for (size_t i = 0; i < host_count; i++)
        judge(&sum, by_host + (i ? ends[i - 1] : 0), by_host + ends[i], &sum.ranking->hosts.items[i]);
    JSI_SORT(sum.ranking->hosts, worst_first);
    jsi_table_free(&sum.roles);
    free(sum.visits.items);
    free(sum.own_jobs);
    free(sum.own_slowed);
    free(by_host);
    free(ends);
    return sum.ranking;
}
