#include "aggregate/diagnosis/persistent.h"

jsi_episode jsi_main_loop_episode(const jsi_attributed *rank) {
    double begin_ns = rank->baseline.main_begin_ns, end_ns = rank->baseline.main_end_ns;
    jsi_episode made = {.evidence = JSI_PERSISTENT | JSI_IN_STEP,
                        .bursts = 1,
                        .begin_ns = begin_ns,
                        .end_ns = end_ns,
                        .active_ns = end_ns - begin_ns,
                        .rejoined_ns = end_ns,
                        .ranks_at_once = 1};
    JSI_EACH (interval, rank->history.intervals)
        if (interval->begin_ns >= begin_ns && interval->end_ns <= end_ns) jsi_interval_add(&made.metrics, interval);
    return made;
}

void jsi_set_excess(jsi_episode *episode, jsi_symptom symptom, double baseline_ns, double excess_ns) {
    episode->symptom = symptom;
    episode->excess.baseline_ns = baseline_ns;
    episode->excess_ns = episode->own_loss_ns = episode->excess.by_symptom[symptom] = episode->excess.extra_ns =
        excess_ns;
}

/* Needs no peers, so it is found on every rank too. */
static void detect_taken_core(const jsi_attributed *rank, const jsi_detection *how, jsi_episodes *episodes) {
    if (!jsi_always_waits_for_cpu(&rank->baseline)) return;
    jsi_episode found = jsi_main_loop_episode(rank);
    jsi_set_excess(&found, JSI_SYMPTOM_DELAY, 0, JSI_MIN(rank->baseline.delay_share, 1) * found.active_ns);
    found.excess.inside_ns = found.excess_ns * found.metrics.mpi_ns / found.active_ns;
    jsi_describe_episode(rank, &found);
    if (found.excess_ns >= how->min_loss_ns && jsi_is_foreign_delay(rank, how, &found)) JSI_PUSH(*episodes, found);
}

/* The one that accounts for most of the difference. */
static jsi_symptom symptom_of(const jsi_profile *own, const jsi_profile *peers, const jsi_core *core) {
    double wanted = jsi_surplus_share(own, peers) / 2,
           running = JSI_MAX(peers->baseline_share - peers->asleep_share, 0);
    if (jsi_counted_surplus(own->asleep_share, peers->asleep_share, peers) > wanted) return JSI_SYMPTOM_SLEEP;
    if (jsi_counted_surplus(own->paging_share, peers->paging_share, peers) > wanted) return JSI_SYMPTOM_PAGES;
    bool slow_core =
        peers->probe_ns > 0 && jsi_core_reach(core) * running * (own->mean_probe_ns / peers->probe_ns - 1) > wanted;
    return slow_core ? JSI_SYMPTOM_SLOW_CORE : JSI_SYMPTOM_WORK;
}

/* Looks for the edges on which the other ranks have next to nothing to do. They must not have that work on edges of
 * their own either, as ranks do whose messages go other ways. */
static void find_serial_edges(const jsi_history *history, const jsi_peers *peers, jsi_episode *episode) {
    double serial_ns = 0, others_ns = 0, most_ns = 0;
    const jsi_history_edge *longest = NULL;
    JSI_EACH_ROW (jsi_shared_edge, all, peers->edges) others_ns += all->compute_ns;
    JSI_EACH (edge, history->edges) {
        const jsi_shared_edge *all = jsi_table_find(&peers->edges, edge->key);
        if (!all) continue;
        bool is_serial =
            (all->compute_ns - edge->compute_ns) / (peers->rank_count - 1) <= JSI_MINOR_SHARE * edge->compute_ns;
        others_ns -= is_serial ? edge->compute_ns : all->compute_ns;
        serial_ns += is_serial ? edge->compute_ns : 0;
        if (is_serial && edge->compute_ns > most_ns) most_ns = edge->compute_ns, longest = edge;
    }
    if (!longest || serial_ns < episode->excess_ns / 2 ||
        others_ns / (peers->rank_count - 1) > JSI_MINOR_SHARE * serial_ns)
        return;
    episode->evidence |= JSI_SERIAL;
    episode->from_site = longest->from_site;
    episode->site = longest->site;
}

void jsi_detect_persistent(const jsi_attributed *rank, const jsi_detection *how, jsi_episodes *episodes) {
    const jsi_profile *own = jsi_profile_of(how->peers, rank->history.rank),
                      *peers = jsi_quicker_peers(how->peers, own);
    if (!(rank->baseline.main_end_ns > rank->baseline.main_begin_ns)) return;
    detect_taken_core(rank, how, episodes);
    if (!peers) return;
    jsi_episode found = jsi_main_loop_episode(rank);
    jsi_set_excess(&found, symptom_of(own, peers, &rank->baseline.core), peers->baseline_share * found.active_ns,
                   jsi_surplus_share(own, peers) * found.active_ns);
    found.baseline_probe_ns = peers->probe_ns;
    jsi_describe_episode(rank, &found);
    found.baseline_instructions = 0;
    find_serial_edges(&rank->history, how->peers, &found);
    if (found.excess_ns >= how->min_loss_ns) JSI_PUSH(*episodes, found);
}
