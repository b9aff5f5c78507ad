#include "aggregate/account/placement.h"

/* Less waiting for a CPU, or work on other threads, is any machine's noise. */
static const double NOTICEABLE_SHARE = 0.02;

/* The ranks of a host that have the same CPUs, and then each of those CPUs. */
typedef struct {
    uint64_t key;
    uint32_t host;
    jsi_rank_set cpus;
    double threads, load;
} place;

uint32_t jsi_working_threads(const jsi_rank_totals *totals) {
    return totals->threads ? totals->threads
                           : 1 + (jsi_total(totals, JSI_OTHER_CPU_NS) > NOTICEABLE_SHARE * (double)totals->wall_ns);
}

static uint64_t place_key(const jsi_job *job, const jsi_rank_totals *totals) {
    return jsi_hash_pair(totals->cpus, jsi_job_rank(job, totals->rank)->host);
}

static jsi_totals_list ranks_of_hosts_that_waited(const jsi_job *job) {
    jsi_rank_set hosts = {0}, ranks = {0};
    JSI_EACH (totals, jsi_account_of(job)->own)
        if (jsi_total(totals, JSI_RUN_DELAY_NS) > NOTICEABLE_SHARE * (double)totals->wall_ns)
            jsi_add_rank(&hosts, jsi_job_rank(job, totals->rank)->host);
    jsi_gather_ranks(job->workers, &hosts);
    JSI_EACH (rank, job->ranks)
        if (jsi_rank_set_has(&hosts, rank->host)) jsi_add_rank(&ranks, rank->rank);
    jsi_totals_list found = jsi_totals_of_ranks(job, &ranks);
    jsi_rank_set_free(&hosts);
    jsi_rank_set_free(&ranks);
    return found;
}

static jsi_table list_places(const jsi_job *job, const jsi_totals_list *ranks) {
    jsi_table places = JSI_KEYED(place, jsi_keep_first);
    JSI_EACH (totals, *ranks) {
        if (!totals->cpus) continue;
        place *own = jsi_table_row(&places, place_key(job, totals));
        if (own->threads == 0) own->cpus = jsi_cpus_of(job, totals);
        own->host = jsi_job_rank(job, totals->rank)->host;
        own->threads += jsi_working_threads(totals);
    }
    return places;
}

/* Each place spreads its threads evenly over its CPUs. */
static void find_loads(jsi_table *places) {
    jsi_table cpus = JSI_KEYED(place, jsi_keep_first);
    JSI_EACH_ROW (place, each, *places) {
        double count = (double)jsi_rank_set_size(&each->cpus);
        JSI_EACH_RANK (cpu, each->cpus)
            ((place *)jsi_table_row(&cpus, (uint64_t)each->host << 32 | cpu))->load += each->threads / count;
    }
    JSI_EACH_ROW (place, each, *places)
        JSI_EACH_RANK (cpu, each->cpus)
            each->load += ((place *)jsi_table_row(&cpus, (uint64_t)each->host << 32 | cpu))->load;
    jsi_table_free(&cpus);
}

jsi_placement jsi_find_placement(const jsi_job *job) {
    jsi_totals_list ranks = ranks_of_hosts_that_waited(job);
    jsi_table places = list_places(job, &ranks);
    find_loads(&places);
    jsi_placement found = {0};
    JSI_EACH (totals, ranks) {
        const place *own = jsi_table_find(&places, place_key(job, totals));
        uint32_t count = own ? (uint32_t)jsi_rank_set_size(&own->cpus) : 0;
        bool shares = count && own->load > count * (1 + NOTICEABLE_SHARE);
        if (shares) JSI_APPEND(job, found.places, (jsi_shared_place){totals, count, own->load});
        if (shares || (count && jsi_account_of(job)->rank_count == job->rank_count))
            jsi_add_rank(shares ? &found.sharing : &found.with_own_cpus, totals->rank);
    }
    jsi_keep_ranks(job, found.sharing);
    jsi_keep_ranks(job, found.with_own_cpus);
    jsi_table_free(&places);
    return found;
}
