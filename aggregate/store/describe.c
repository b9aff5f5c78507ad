#include "aggregate/store/describe.h"

#include "aggregate/hang/snapshot.h"
#include "aggregate/math/statistics.h"
#include "aggregate/open/health.h"
#include "aggregate/store/thresholds.h"
#include "base/text.h"

typedef struct {
    uint64_t key; /* a function, or a build id */
    uint64_t count, bytes;
} work_part;

static void add_builds(const jsi_job *job, uint64_t path_key, jsi_table *parts) {
    const jsi_known_path *path = jsi_catalog_path(job->catalog, path_key);
    for (int depth = 0; path && depth < JSI_MAX_DEPTH; depth++, path = jsi_catalog_path(job->catalog, path->parent)) {
        const jsi_known_module *module = jsi_catalog_module(job->catalog, path->module);
        if (module && !module->is_tool) jsi_table_row(parts, module->build_id);
    }
}

/* How often a rank polls or waits depends on its luck, and not on its work. */
uint64_t jsi_work_of(const jsi_job *job) {
    const jsi_account *account = jsi_account_of(job);
    jsi_table parts = JSI_KEYED(work_part, jsi_keep_first);
    uint64_t work = 0, steps = 0;
    JSI_EACH (site, account->sites) {
        const jsi_known_site *known = jsi_catalog_site(job->catalog, site->key);
        if (known->kind == JSI_CALL_OTHER || known->kind == JSI_CALL_POLL || known->kind == JSI_CALL_WAIT ||
            known->kind == JSI_CALL_PROBE)
            continue;
        add_builds(job, known->path, &parts);
        work_part *part = jsi_table_row(&parts, known->function);
        part->count += site->sum.count;
        part->bytes += site->sum.bytes;
        steps += site->sum.count;
    }
    JSI_EACH_ROW (work_part, part, parts) work += jsi_hash_bytes(part, sizeof *part, 0);
    jsi_table_free(&parts);
    const char *command = jsi_job_attribute(job, JSI_KEY_COMMAND);
    if (!command || steps < JSI_MIN_CALLS_PER_RANK * (uint64_t)job->rank_count || !jsi_job_is_complete(job)) return 0;
    return jsi_hash_text(command, jsi_hash_pair(work, (uint64_t)job->rank_count << 32 | job->hosts.count));
}

/* The probe says nothing of a core that has just woken up. */
static void find_core_speeds(const jsi_job *job, jsi_row_host *hosts) {
    double *probe_ns = JSI_NEW(double, job->hosts.count), *probes = JSI_NEW(double, job->hosts.count);
    JSI_EACH (rank, jsi_account_of(job)->own) {
        uint32_t host = jsi_job_rank(job, rank->rank)->host;
        if (!(2 * jsi_total(rank, JSI_MAIN_CPU_NS) > (double)rank->wall_ns)) continue;
        probe_ns[host] += (double)rank->metrics[JSI_PROBE_NS];
        probes[host] += (double)rank->metrics[JSI_PROBES];
    }
    size_t known = 0;
    for (size_t i = 0; i < job->hosts.count; i++)
        if (probes[i] >= JSI_ENOUGH_SAMPLES && probe_ns[i] > 0)
            probe_ns[known++] = hosts[i].core_speed = probe_ns[i] / probes[i];
    /* Of two, the quicker. */
    double middle_ns = known == 2 ? fmin(probe_ns[0], probe_ns[1]) : known > 2 ? jsi_median(probe_ns, known) : 0;
    for (size_t i = 0; i < job->hosts.count; i++)
        if (hosts[i].core_speed > 0) hosts[i].core_speed = middle_ns / hosts[i].core_speed;
    free(probe_ns);
    free(probes);
}

static jsi_host_cause host_cause_of(const jsi_finding *finding, const jsi_row_host *host) {
    switch (finding->cause) {
    case JSI_CAUSE_SLOW_CPU: return JSI_HOST_SLOW_CPU;
    case JSI_CAUSE_CPU_CONTENTION: return JSI_HOST_CONTENTION;
    case JSI_CAUSE_BLOCKED: return JSI_HOST_BLOCKED;
    case JSI_CAUSE_MEMORY: return JSI_HOST_MEMORY;
    case JSI_CAUSE_NETWORK: return JSI_HOST_NETWORK;
    case JSI_CAUSE_DEVICE: return JSI_HOST_DEVICE;
    case JSI_CAUSE_IMBALANCE: return jsi_is_slow_core(host->core_speed) ? JSI_HOST_SLOW_CPU : JSI_HOST_SOUND;
    default: return JSI_HOST_SOUND;
    }
}

/* What most of a job's hosts have at once is none of theirs. */
static void blame_hosts(const jsi_job *job, const jsi_finding *finding, jsi_row_host *hosts) {
    bool *blamed = JSI_NEW(bool, job->hosts.count);
    size_t count = 0;
    JSI_EACH_RANK (number, finding->ranks) {
        const jsi_rank *rank = jsi_job_rank(job, number);
        if (rank && !blamed[rank->host]) blamed[rank->host] = true, count++;
    }
    for (size_t i = 0; i < job->hosts.count && (count == 1 || 2 * count <= job->hosts.count); i++) {
        jsi_host_cause cause = blamed[i] ? host_cause_of(finding, &hosts[i]) : JSI_HOST_SOUND;
        if (!hosts[i].cause) hosts[i].cause = cause;
        if (cause) hosts[i].lost_ns += finding->lost_ns / (double)count;
    }
    free(blamed);
}

static jsi_row_host *hosts_of(const jsi_job *job, const jsi_anomalies *found) {
    jsi_row_host *hosts = jsi_keep(job, JSI_NEW(jsi_row_host, job->hosts.count));
    JSI_EACH (rank, job->ranks)
        if (!hosts[rank->host].name)
            hosts[rank->host] = (jsi_row_host){jsi_host_name(job, rank), .first_rank = rank->rank};
    find_core_speeds(job, hosts);
    JSI_EACH (finding, found->anomalies)
        if (!finding->is_standstill) blame_hosts(job, finding, hosts);
    for (size_t i = 0; i < job->hosts.count; i++)
        if (hosts[i].lost_ns < JSI_MIN_HOST_SHARE * found->wall_ns)
            hosts[i].cause = JSI_HOST_SOUND, hosts[i].lost_ns = 0;
    return hosts;
}

static const char *program_of(const jsi_job *job) {
    const char *program = jsi_job_attribute(job, JSI_KEY_PROGRAM), *command = jsi_job_attribute(job, JSI_KEY_COMMAND);
    if (program || !command) return program ? program : JSI_UNKNOWN_NAME;
    return jsi_base_name(jsi_keep(job, jsi_new_text("%.*s", (int)strcspn(command, " "), command)));
}

void jsi_describe_job(const jsi_job *job, jsi_verdict_writer *add_verdict, jsi_buffer *out) {
    const jsi_anomalies *found = jsi_find_anomalies(job);
    jsi_job_row row = {jsi_all_ended_in_order(job) ? JSI_ROW_FINISHED
                       : jsi_is_running(job)       ? JSI_ROW_RUNNING
                                                   : JSI_ROW_CUT_SHORT,
                       jsi_job_attribute(job, JSI_KEY_JOB),
                       jsi_job_attribute(job, JSI_KEY_PARTITION),
                       program_of(job),
                       .rank_count = job->rank_count,
                       .host_count = (uint32_t)job->hosts.count,
                       .start_unix_ns = job->start_unix_ns,
                       .wall_ns = found->wall_ns,
                       .lost_ns = found->lost_ns,
                       .work = jsi_work_of(job),
                       .time = jsi_account_of(job)->mean_parts};
    /* Threads that only wake now and then hold no core. */
    JSI_EACH (rank, jsi_account_of(job)->own)
        row.core_count +=
            (uint32_t)jsi_clamp(1 + round(fmax(jsi_total(rank, JSI_OTHER_CPU_NS), 0) / fmax((double)rank->wall_ns, 1)),
                                1, jsi_working_threads(rank));
    add_verdict(found, &row);
    jsi_write_row(out, &row, hosts_of(job, found));
    jsi_need(!out->failed);
}
