#include "aggregate/summary/summary.h"

#include "aggregate/account/account.h"
#include "aggregate/open/health.h"
#include "base/units.h"

/* Ranks listed at each end of the order by computing time. */
enum { EXTREME_RANKS = 4 };

static jsi_rank_times times_of(const jsi_rank_totals *totals) {
    return (jsi_rank_times){totals->observed ? (double)totals->wall_ns : NAN, jsi_total_mpi_ns(totals),
                            jsi_total_compute_ns(totals),
                            jsi_total(totals, JSI_MAIN_CPU_NS) + fmax(jsi_total(totals, JSI_OTHER_CPU_NS), 0),
                            jsi_total(totals, JSI_TOOL_NS)};
}

static jsi_rank_summary rank_summary(const jsi_job *job, const jsi_account *account, uint32_t rank) {
    const jsi_rank_totals nothing = {0}, *found = jsi_totals_of(account, rank), *totals = found ? found : &nothing;
    jsi_rank_summary row = {rank,
                            found ? jsi_job_rank(job, rank)->ending : JSI_ENDED_MISSING,
                            jsi_host_of(job, rank),
                            times_of(totals),
                            .samples = jsi_whole(jsi_total(totals, JSI_SAMPLES)),
                            .events = jsi_whole(jsi_total(totals, JSI_EVENTS)),
                            .peak_rss_bytes = jsi_whole(jsi_total(totals, JSI_RESIDENT_BYTES)),
                            .cpus = jsi_cpus_of(job, totals),
                            .threads = totals->threads ? (int64_t)totals->threads : JSI_UNKNOWN};
    for (unsigned i = 0; jsi_job_counter(job, i); i++)
        JSI_APPEND(job, row.counters,
                   (jsi_counter){jsi_job_counter(job, i), jsi_whole(jsi_total(totals, JSI_FIRST_COUNTER + i))});
    return row;
}

typedef struct {
    uint32_t rank;
    double compute_ns;
} computing;

static void list_extreme_ranks(const jsi_job *job, const jsi_account *account, jsi_summary *summary) {
    JSI_ARRAY(computing) order = {0};
    JSI_EACH (totals, account->ranks) JSI_PUSH(order, (computing){totals->rank, fmax(jsi_total_compute_ns(totals), 0)});
    JSI_SORT_WORST_FIRST(order, compute_ns);
    for (size_t i = 0; i < order.count; i++)
        if (i < EXTREME_RANKS || i + EXTREME_RANKS >= order.count)
            JSI_APPEND(job, summary->extreme_ranks, rank_summary(job, account, order.items[i].rank));
    free(order.items);
}

static jsi_rank_times mean_times(const jsi_account *account, const jsi_rank_set *ranks) {
    jsi_rank_times sum = {0};
    double count = 0;
    JSI_EACH_RANK (rank, *ranks) {
        jsi_rank_times own = times_of(jsi_totals_of(account, rank));
        if (isnan(own.wall_ns)) continue;
        sum = (jsi_rank_times){sum.wall_ns + own.wall_ns, sum.mpi_ns + own.mpi_ns, sum.compute_ns + own.compute_ns,
                               sum.cpu_ns + own.cpu_ns, sum.tool_ns + own.tool_ns};
        count++;
    }
    if (count == 0) count = NAN;
    return (jsi_rank_times){sum.wall_ns / count, sum.mpi_ns / count, sum.compute_ns / count, sum.cpu_ns / count,
                            sum.tool_ns / count};
}

static double real_period_ns(const jsi_job *job) {
    const char *real = jsi_job_attribute(job, JSI_KEY_PERIOD), *asked = jsi_job_attribute(job, "--period");
    uint64_t ns = 0;
    bool known = (real && jsi_parse_whole(real, &ns, NULL)) || (asked && jsi_parse_time(asked, &ns, NULL));
    return known ? (double)ns : NAN;
}

static void list_hosts(const jsi_job *job, const jsi_account *account, jsi_summary *summary) {
    jsi_rank_set *members = JSI_NEW(jsi_rank_set, job->hosts.count);
    JSI_EACH (totals, account->ranks) jsi_add_rank(&members[jsi_job_rank(job, totals->rank)->host], totals->rank);
    JSI_EACH (host, job->hosts) {
        jsi_rank_set ranks = jsi_keep_ranks(job, members[host - job->hosts.items]);
        jsi_host_summary row = {host->name, ranks, mean_times(account, &ranks), host->clock_offset_ns,
                                host->clock_drift};
        if (ranks.count) JSI_APPEND(job, summary->hosts, row);
    }
    JSI_SORT_WORST_FIRST(summary->hosts, times.compute_ns);
    free(members);
}

/* Those with any of the flags, or with none given all. */
static jsi_rank_set ranks_with(const jsi_job *job, const jsi_account *account, uint32_t flags) {
    jsi_rank_set ranks = {0};
    JSI_EACH (totals, account->ranks)
        if (!flags || totals->flags & flags) jsi_add_rank(&ranks, totals->rank);
    return jsi_keep_ranks(job, ranks);
}

static void list_calls(const jsi_job *job, const jsi_account *account, jsi_summary *summary) {
    jsi_map positions = {0};
    JSI_EACH (site, account->sites) {
        const jsi_known_site *known = jsi_catalog_site(job->catalog, site->key);
        if (!jsi_map_get(&positions, known->function)) {
            JSI_APPEND(job, summary->calls,
                       (jsi_call_summary){.name = jsi_job_text(job, known->function), .time_ns = NAN});
            jsi_need(jsi_map_put(&positions, known->function, summary->calls.count));
        }
        jsi_call_summary *call = &summary->calls.items[jsi_map_get(&positions, known->function) - 1];
        call->count += site->sum.count;
        call->bytes_sent =
            known->flags & JSI_SITE_UNSIZED
                ? JSI_UNKNOWN
                : (int64_t)((uint64_t)call->bytes_sent + (jsi_fetches_bytes(known->kind) ? 0 : site->sum.bytes));
        if (jsi_is_timed(known)) call->time_ns = fmax(call->time_ns, 0) + jsi_site_time_ns(&site->sum);
    }
    JSI_SORT_WORST_FIRST(summary->calls, time_ns);
    jsi_map_free(&positions);
}

const jsi_summary *jsi_find_summary(const jsi_job *job, jsi_extent extent) {
    const jsi_anomalies *findings = jsi_find_anomalies(job);
    const jsi_account *account = jsi_account_of(job);
    jsi_rank_set all = ranks_with(job, account, 0),
                 listed = extent == JSI_WHOLE ? jsi_listed_ranks(job) : (jsi_rank_set){0};
    jsi_summary *summary = JSI_RESULT(job, jsi_summary);
    *summary = (jsi_summary){job,
                             account->ranks.count,
                             jsi_job_is_complete(job),
                             ranks_with(job, account, JSI_EPOCH_SELECTED),
                             ranks_with(job, account, JSI_EPOCH_PROMOTED),
                             ranks_with(job, account, JSI_EPOCH_TIMING_THINNED | JSI_EPOCH_DETAIL_THINNED),
                             findings,
                             jsi_mean_parts(account),
                             real_period_ns(job),
                             .mean_rank = mean_times(account, &all)};
    list_calls(job, account, summary);
    list_hosts(job, account, summary);
    list_extreme_ranks(job, account, summary);
    JSI_EACH_RANK (rank, listed) JSI_APPEND(job, summary->per_rank, rank_summary(job, account, rank));
    return summary;
}
