#include "aggregate/diagnosis/standing.h"

#include "aggregate/math/statistics.h"

#include <math.h>

/* Ranks of a well-balanced program still differ by several per cent, and each quarter of the run must bear it out. */
static const double MIN_RATIO = 1.15, MIN_QUARTER_RATIO = 1.04, SURE_DEVIATIONS = 6;
/* Evidence names the cause when it accounts for this share of the difference. */
static const double EXPLAINING_SHARE = 0.5;

/* A core that is taken for less of the time than this is an ordinary machine's. */
static const double MIN_DELAY_SHARE = 0.04;
/* Sleeps or page faults are the cause only where the peers have next to none. */
static const double NEXT_TO_NONE = 0.1;
/* They are counted and not inferred, so this share of the time is enough. */
static const double MIN_COUNTED_SHARE = 0.04;
/* Ranks that make other calls, and compute less than this share of what a rank does, have another role. */
static const double OTHER_ROLE_SHARE = 0.2;

enum { ALL_RANKS = 0 };

typedef struct {
    uint64_t key;
    size_t members;
    jsi_profile middle;
} norm;

static int by_group(const void *left, const void *right) {
    const jsi_profile *a = *(const jsi_profile *const *)left, *b = *(const jsi_profile *const *)right;
    return JSI_ORDER(a->group, b->group);
}

/* The lower one, so that half of the ranks may be slow. */
static double middle_of(const jsi_profile *const *members, size_t count, size_t offset) {
    double *values = JSI_NEW(double, count);
    for (size_t i = 0; i < count; i++) memcpy(&values[i], (const char *)members[i] + offset, sizeof(double));
    double middle = jsi_quantile(values, count, 0.5);
    free(values);
    return middle;
}

static void add_norm(jsi_norms *norms, uint64_t key, const jsi_profile *const *members, size_t count) {
    if (count < 2) return;
    norm *made = jsi_table_row(&norms->groups, key);
    made->members = count;
    made->middle.usual_share = middle_of(members, count, offsetof(jsi_profile, usual_share));
    made->middle.asleep_share = middle_of(members, count, offsetof(jsi_profile, asleep_share));
    made->middle.paging_share = middle_of(members, count, offsetof(jsi_profile, paging_share));
    made->middle.probe_ns = middle_of(members, count, offsetof(jsi_profile, probe_ns));
    for (size_t i = 0; i < JSI_QUARTERS; i++)
        made->middle.quarter_shares[i] =
            middle_of(members, count, offsetof(jsi_profile, quarter_shares) + i * sizeof(double));
}

/* The share of the time that a rank sleeps or takes page faults beyond its peers, where they have next to none. */
static double counted_surplus(double own_share, double peers_share, const jsi_profile *peers) {
    return peers_share < NEXT_TO_NONE * peers->usual_share ? own_share - peers_share : 0;
}

static double sleep_surplus(const jsi_profile *own, const jsi_profile *peers) {
    return counted_surplus(own->asleep_share, peers->asleep_share, peers);
}

static double paging_surplus(const jsi_profile *own, const jsi_profile *peers) {
    return counted_surplus(own->paging_share, peers->paging_share, peers);
}

/* Its peers' profile, or null if the rank is not clearly slower than they are. Waiting for a core does not count. */
static const jsi_profile *quicker_peers(const jsi_norms *norms, const jsi_profile *own) {
    const norm *found = own ? jsi_table_find(&norms->groups, own->group) : NULL;
    bool alike = found;
    if (own && !alike) found = jsi_table_find(&norms->groups, ALL_RANKS);
    if (!found) return NULL;
    const jsi_profile *peers = &found->middle;
    if (!alike && peers->usual_share < OTHER_ROLE_SHARE * own->usual_share) return NULL;
    double counted = JSI_MAX(sleep_surplus(own, peers), paging_surplus(own, peers));
    if (counted > MIN_COUNTED_SHARE && own->usual_share - peers->usual_share > EXPLAINING_SHARE * counted) return peers;
    double delay_share = own->usual_delay_share > MIN_DELAY_SHARE ? own->delay_share : 0;
    if (own->usual_share - delay_share < MIN_RATIO * peers->usual_share ||
        own->usual_share - peers->usual_share <= SURE_DEVIATIONS * own->deviation)
        return NULL;
    for (size_t i = 0; i < JSI_QUARTERS; i++)
        if (own->quarter_shares[i] < MIN_QUARTER_RATIO * peers->quarter_shares[i]) return NULL;
    return peers;
}

jsi_norms jsi_norms_find(jsi_peers *peers) {
    jsi_norms norms = {peers, JSI_KEYED(norm, jsi_keep_first)};
    JSI_ARRAY(const jsi_profile *) sorted = {0};
    JSI_EACH_ROW (jsi_profile, profile, peers->profiles) JSI_PUSH(sorted, profile);
    JSI_SORT(sorted, by_group);
    for (size_t first = 0, end = 0; first < sorted.count; first = end) {
        while (end < sorted.count && sorted.items[end]->group == sorted.items[first]->group) end++;
        add_norm(&norms, sorted.items[first]->group, sorted.items + first, end - first);
    }
    add_norm(&norms, ALL_RANKS, sorted.items, sorted.count);
    free(sorted.items);
    JSI_EACH_ROW (jsi_profile, profile, peers->profiles) profile->slower_throughout = quicker_peers(&norms, profile);
    return norms;
}

void jsi_norms_free(jsi_norms *norms) { jsi_table_free(&norms->groups); }

double jsi_standing_ratio(const jsi_norms *norms, uint32_t rank) {
    const jsi_profile *own = jsi_peers_profile(norms->peers, rank), *peers = quicker_peers(norms, own);
    return peers && peers->usual_share > 0 ? own->usual_share / peers->usual_share : 1;
}

bool jsi_stands_out(const jsi_profile *profile) {
    return profile->usual_delay_share > MIN_DELAY_SHARE || profile->slower_throughout;
}

static jsi_sign standing_sign(const jsi_profile *own, const jsi_profile *peers, double probe_reach) {
    double wanted = EXPLAINING_SHARE * (own->usual_share - peers->usual_share);
    double running = JSI_MAX(peers->usual_share - peers->asleep_share, 0);
    if (sleep_surplus(own, peers) > wanted) return JSI_SIGN_SLEEP;
    if (paging_surplus(own, peers) > wanted) return JSI_SIGN_PAGES;
    if (own->probe_ns > JSI_NEVER_FAST * peers->probe_ns) probe_reach = JSI_MAX(probe_reach, 1);
    if (peers->probe_ns > 0 && probe_reach * running * (own->mean_probe_ns / peers->probe_ns - 1) > wanted)
        return JSI_SIGN_SLOW_CORE;
    return JSI_SIGN_WORK;
}

static jsi_episode whole_run(const jsi_examined *rank, double begin_ns, double end_ns, jsi_sign sign, double share) {
    jsi_episode made = {.rank = rank->history.rank,
                        .group = rank->history.group,
                        .sign = sign,
                        .standing = true,
                        .bursts = 1,
                        .begin_ns = begin_ns,
                        .end_ns = end_ns,
                        .active_ns = end_ns - begin_ns,
                        .rejoined_ns = end_ns,
                        .observed = rank->history.observed};
    JSI_EACH (stretch, rank->history.stretches)
        if (stretch->begin_ns >= begin_ns && stretch->end_ns <= end_ns) jsi_stretch_add(&made.figures, stretch);
    made.excess_ns = made.own_loss_ns = made.excess.by_sign[sign] = made.excess.extra_ns = share * made.active_ns;
    return made;
}

/* Needs no peers, so it is found on every rank too. */
static bool find_taken_core(const jsi_examined *rank, const jsi_profile *own, jsi_episode *found) {
    if (!own || own->usual_delay_share <= MIN_DELAY_SHARE) return false;
    *found = whole_run(rank, own->begin_ns, own->end_ns, JSI_SIGN_DELAY, JSI_MIN(own->usual_delay_share, 1));
    found->excess.inside_ns = found->excess_ns * found->figures.mpi_ns / found->active_ns;
    const jsi_sighting *rival = jsi_main_rival(&rank->history, own->begin_ns, own->end_ns);
    if (rival) found->rival = *rival;
    return found->figures.steal_ns > found->figures.delay_ns || (rival && !rival->in_job) || own->has_hidden_rival;
}

void jsi_find_standing(const jsi_norms *norms, const jsi_examined *rank, double least_ns, jsi_table *episodes) {
    const jsi_profile *own = jsi_peers_profile(norms->peers, rank->history.rank), *peers = quicker_peers(norms, own);
    jsi_episode found;
    if (find_taken_core(rank, own, &found) && found.excess_ns >= least_ns) jsi_table_add(episodes, &found, 1);
    if (!peers) return;
    found = whole_run(rank, own->begin_ns, own->end_ns, standing_sign(own, peers, rank->usual.core.reach),
                      own->usual_share - peers->usual_share);
    found.excess.usual_ns = peers->usual_share * found.active_ns;
    found.usual_probe_ns = peers->probe_ns;
    if (found.excess_ns >= least_ns) jsi_table_add(episodes, &found, 1);
}
