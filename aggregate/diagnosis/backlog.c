#include "aggregate/diagnosis/backlog.h"

static bool searches_a_queue(jsi_call_kind kind) {
    return kind >= JSI_CALL_RECEIVE && kind <= JSI_CALL_WAIT && kind != JSI_CALL_POLL;
}

/* The backlog is the whole job's, so this rank's is taken to lie between its equal share and all of it. Time in which
 * another rank was still computing is waiting. */
static double searching_ns(const jsi_history *history, const jsi_peers *peers, const jsi_interval *interval,
                           jsi_moment others) {
    double sum_ns = 0, entries = fabs(others.backlog);
    if (!(entries > 0) || jsi_bytes_per_call(interval) >= JSI_SMALL_MESSAGE_BYTES) return 0;
    for (uint32_t at = interval->first_passes; at < interval->end_passes; at++) {
        const jsi_passes *passes = &history->passes.items[at];
        if (searches_a_queue(history->edges.items[passes->edge].kind) &&
            passes->call_ns >= passes->count * entries / peers->rank_count * JSI_MIN_SEARCH_NS)
            sum_ns += fmin(passes->call_ns, passes->count * entries * JSI_MAX_SEARCH_NS);
    }
    sum_ns = fmin(sum_ns, (1 - others.lateness.busy) * jsi_interval_ns(interval));
    return sum_ns >= JSI_MAJOR_SHARE * jsi_interval_ns(interval) ? sum_ns : 0;
}

void jsi_detect_backlog(jsi_attributed *rank, const jsi_detection *how, jsi_episodes *episodes) {
    if (!how->peers->has_backlog) return;
    jsi_episode found = {.symptom = JSI_SYMPTOM_TRANSFER,
                         .evidence = JSI_BACKLOG,
                         .bursts = 1,
                         .begin_ns = INFINITY,
                         .ranks_at_once = 1};
    JSI_EACH (interval, rank->history.intervals) {
        jsi_moment others = jsi_peers_during(how->peers, interval->begin_ns, interval->end_ns);
        double own_ns = searching_ns(&rank->history, how->peers, interval, others);
        if (own_ns == 0) continue;
        found.begin_ns = fmin(found.begin_ns, interval->begin_ns);
        found.end_ns = found.rejoined_ns = interval->end_ns;
        found.active_ns += jsi_interval_ns(interval);
        found.excess_ns += own_ns;
        if (fabs(others.backlog) > fabs(found.backlog)) found.backlog = others.backlog;
        jsi_interval_add(&found.metrics, interval);
    }
    if (found.excess_ns < how->min_loss_ns || found.active_ns < JSI_MOMENT_NS) return;
    found.own_loss_ns = found.excess.by_symptom[JSI_SYMPTOM_TRANSFER] = found.excess.inside_ns =
        found.excess.exchange_ns = found.excess_ns;
    jsi_describe_episode(rank, &found);
    JSI_PUSH(*episodes, found);
    for (size_t at = 0; at < rank->excess.count; at++)
        if (rank->history.intervals.items[at].end_ns > found.begin_ns &&
            rank->history.intervals.items[at].begin_ns < found.end_ns)
            rank->excess.items[at].by_symptom[JSI_SYMPTOM_TRANSFER] = 0;
}
