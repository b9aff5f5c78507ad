#include "aggregate/diagnosis/peers.h"

#include "aggregate/parallel/gather.h"

/* An interval that merely touches a bin, as when two hosts' epochs differ by a little, does not count in it. */
jsi_bins jsi_bins_of(const jsi_peers *peers, double begin_ns, double end_ns) {
    double margin_ns = JSI_MINOR_SHARE / 2 * JSI_MIN(end_ns - begin_ns, peers->bin_ns), last = (double)peers->bins - 1;
    return (jsi_bins){(size_t)jsi_clamp((begin_ns + margin_ns - peers->begin_ns) / peers->bin_ns, 0, last),
                      (size_t)jsi_clamp((end_ns - margin_ns - peers->begin_ns) / peers->bin_ns, 0, last)};
}

jsi_moment jsi_peers_during(const jsi_peers *peers, double begin_ns, double end_ns) {
    jsi_bins bins = jsi_bins_of(peers, begin_ns, end_ns);
    double part = 1 / (double)(bins.last - bins.first + 1);
    jsi_moment all = {0};
    for (const jsi_moment *each = &peers->moments[bins.first]; each <= &peers->moments[bins.last]; each++)
        all = (jsi_moment){jsi_later_of(all.lateness, each->lateness), all.waiting_share + part * each->waiting_share,
                           all.excess_ns + each->excess_ns, all.backlog + part * each->backlog};
    return all;
}

double jsi_common_during(const jsi_peers *peers, uint64_t role, double begin_ns, double end_ns) {
    const jsi_role *own = jsi_table_find(&peers->roles, role);
    const double *common = (own ? own : &peers->everyone)->common;
    jsi_bins bins = jsi_bins_of(peers, begin_ns, end_ns);
    double sum = 0;
    for (size_t bin = bins.first; bin <= bins.last; bin++) sum += common[bin];
    return sum / (double)(bins.last - bins.first + 1);
}

const jsi_profile *jsi_profile_of(const jsi_peers *peers, uint32_t rank) {
    return JSI_FIND_RANK(const jsi_profile, peers->profiles, rank);
}

/* Waiting for a core does not count, and each quarter of the run must bear it out. */
static bool computes_longer(const jsi_profile *own, const jsi_profile *peers) {
    double delay_share = own->baseline_delay_share > JSI_NOISE_SHARE ? own->delay_share : 0;
    bool longer = own->baseline_share - delay_share >= (1 + JSI_UNEVEN_SHARE) * peers->baseline_share &&
                  own->baseline_share - peers->baseline_share > JSI_SURE_DEVIATIONS * own->deviation;
    for (size_t i = 0; i < JSI_QUARTERS; i++)
        longer &= own->quarter_shares[i] >= (1 + JSI_NOISE_SHARE) * peers->quarter_shares[i];
    return longer;
}

/* Where little of the code recurs, only a large difference in all the time outside calls tells. */
static bool is_far_busier(const jsi_profile *own, const jsi_profile *peers) {
    bool busier = own->steady_share - peers->steady_share - own->delay_share >= JSI_CLEAR_SHARE;
    for (size_t i = 0; i < JSI_QUARTERS; i++)
        busier &= own->quarter_shares[i] >= (1 + JSI_UNEVEN_SHARE) * peers->quarter_shares[i];
    return busier;
}

double jsi_surplus_share(const jsi_profile *own, const jsi_profile *peers) {
    return fmax(own->baseline_share - peers->baseline_share,
                is_far_busier(own, peers) ? own->steady_share - peers->steady_share : 0);
}

const jsi_profile *jsi_quicker_peers(const jsi_peers *peers, const jsi_profile *own) {
    const jsi_role *role = own ? jsi_table_find(&peers->roles, own->role) : NULL;
    bool is_alone = !role || !role->has_reference;
    if (!own || (is_alone && !peers->everyone.has_reference)) return NULL;
    const jsi_profile *others = is_alone ? &peers->everyone.reference : &role->reference;
    /* Ranks that make other calls and hardly compute, such as a manager, are no peers. */
    if (is_alone && others->baseline_share < JSI_MINOR_SHARE * own->baseline_share) return NULL;
    /* Sleeps and page faults are counted and not inferred, so a little of them is enough. */
    double counted = JSI_MAX(jsi_counted_surplus(own->asleep_share, others->asleep_share, others),
                             jsi_counted_surplus(own->paging_share, others->paging_share, others));
    bool by_counts = counted > JSI_NOISE_SHARE && own->baseline_share - others->baseline_share > counted / 2;
    return by_counts || computes_longer(own, others) || is_far_busier(own, others) ? others : NULL;
}

void jsi_peers_free(jsi_peers *peers) {
    JSI_EACH_ROW (jsi_role, role, peers->roles) free(role->common);
    free(peers->everyone.common);
    free(peers->moments);
    jsi_table_free(&peers->roles);
    jsi_table_free(&peers->edges);
    jsi_table_free(&peers->profiles);
}
