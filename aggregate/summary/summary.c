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

static jsi_rank_summary rank_summary(const jsi_job *job, uint32_t rank, const jsi_rank_totals *found) {
    const jsi_rank_totals nothing = {0}, *totals = found ? found : &nothing;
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
    jsi_rank_times times;
} rank_times;

typedef JSI_ARRAY(rank_times) all_times;

/* This leaves `all` out of order. */
static void list_extreme_ranks(const jsi_job *job, all_times *all, jsi_summary *summary) {
    JSI_EACH (each, *all) each->times.compute_ns = fmax(each->times.compute_ns, 0);
    JSI_SORT_WORST_FIRST(*all, times.compute_ns);
    for (size_t i = 0; i < all->count; i++) {
        if (i >= EXTREME_RANKS && i + EXTREME_RANKS < all->count) continue;
        uint32_t rank = all->items[i].rank;
        JSI_APPEND(job, summary->extreme_ranks, rank_summary(job, rank, jsi_totals_of(job, rank)));
    }
}

static jsi_rank_times mean_times(const all_times *all, const jsi_rank_set *ranks) {
    jsi_rank_times sum = {0};
    double count = 0;
    JSI_EACH_RANK (rank, *ranks) {
        const rank_times *found = JSI_FIND_RANK(const rank_times, *all, rank);
        if (!found || isnan(found->times.wall_ns)) continue;
        jsi_rank_times own = found->times;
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

static void list_hosts(const jsi_job *job, const all_times *all, jsi_summary *summary) {
    jsi_rank_set *members = JSI_NEW(jsi_rank_set, job->hosts.count);
    JSI_EACH (each, *all) jsi_add_rank(&members[jsi_job_rank(job, each->rank)->host], each->rank);
    JSI_EACH (host, job->hosts) {
        jsi_rank_set ranks = jsi_keep_ranks(job, members[host - job->hosts.items]);
        jsi_host_summary row = {host->name, ranks, mean_times(all, &ranks), host->clock_offset_ns, host->clock_drift};
        if (ranks.count) JSI_APPEND(job, summary->hosts, row);
    }
    JSI_SORT_WORST_FIRST(summary->hosts, times.compute_ns);
    free(members);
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

static void list_every_rank(const jsi_job *job, jsi_summary *summary) {
    jsi_totals_list totals = jsi_totals_to_write(job);
    jsi_rank_set listed = job->workers->process == 0 ? jsi_listed_ranks(job) : (jsi_rank_set){0};
    JSI_EACH_RANK (rank, listed)
        JSI_APPEND(job, summary->per_rank, rank_summary(job, rank, JSI_FIND_RANK(const jsi_rank_totals, totals, rank)));
}

const jsi_summary *jsi_find_summary(const jsi_job *job, jsi_extent extent) {
    const jsi_anomalies *findings = jsi_find_anomalies(job);
    const jsi_account *account = jsi_account_of(job);
    all_times all = {0};
    JSI_EACH (totals, account->own) JSI_PUSH(all, (rank_times){totals->rank, times_of(totals)});
    JSI_GATHER(job->workers, all);
    jsi_summary *summary = JSI_RESULT(job, jsi_summary);
    *summary = (jsi_summary){job,
                             account->rank_count,
                             jsi_job_is_complete(job),
                             account->selected,
                             account->promoted,
                             account->thinned,
                             findings,
                             account->mean_parts,
                             real_period_ns(job),
                             .mean_rank = mean_times(&all, &account->ranks)};
    list_calls(job, account, summary);
    list_hosts(job, &all, summary);
    list_extreme_ranks(job, &all, summary);
    free(all.items);
    /* Only the process that writes asks for them. */
    if (jsi_gather_most(job->workers, extent == JSI_WHOLE) > 0) list_every_rank(job, summary);
    return summary;
}
