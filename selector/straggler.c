#include "selector/straggler.h"

/* An epoch without waiting counts once for it, and one with waiting twice against: others have the odd hiccup. */
enum { ENOUGH_EVIDENCE = 8, WAITING_WEIGHT = 2 };
/* Equal ranks wait for each other's jitter for more than this share of the time, or this multiple of the calls' own. */
static const double MAX_WAITING_SHARE = 0.01, MAX_WAITING_MULTIPLE = 3;
/* Gloo's calls take this share of the time even on the rank that comes last. */
static const double MAX_SLOW_CALLS_SHARE = 0.15;
/* Each promotion waits until the run is this many times as old as at the one before, so a day has six at most. */
enum { AGE_FACTOR = 10 };

/* Only at these calls must everyone wait for the last, so that few ranks of a job can be taken for it. */
static bool is_meeting(jsi_call_kind kind) { return kind == JSI_CALL_BARRIER || kind == JSI_CALL_ALL_TO_ALL; }

bool jsi_straggler_epoch(jsi_straggler *straggler, const jsi_epoch *epoch, jsi_call_kind (*kind_of)(uint32_t site)) {
    double least_ns = 0, waited_ns = 0;
    bool met = false;
    JSI_EACH (edge, epoch->edges) {
        if (edge->flags & JSI_EDGE_OPENMP) continue;
        double quickest_ns = edge->flags & JSI_EDGE_WAITING ? 0 : (double)edge->count * edge->least_call_ns;
        least_ns += quickest_ns;
        waited_ns += edge->call_ns - quickest_ns;
        met |= is_meeting(kind_of(edge->site));
    }
    /* A lone call is its own quickest, however long it waited. */
    double length_ns = (double)(epoch->end_ns - epoch->begin_ns), most_ns = MAX_WAITING_SHARE * length_ns;
    bool has_waited = straggler->has_slow_calls ? least_ns + waited_ns > MAX_SLOW_CALLS_SHARE * length_ns
                                                : waited_ns > JSI_MIN(most_ns, MAX_WAITING_MULTIPLE * least_ns) ||
                                                      least_ns > MAX_WAITING_MULTIPLE * most_ns;
    if (has_waited)
        straggler->evidence -= JSI_MIN(straggler->evidence, WAITING_WEIGHT);
    else if (met && straggler->evidence < ENOUGH_EVIDENCE)
        straggler->evidence++;
    if (straggler->evidence < ENOUGH_EVIDENCE || epoch->end_ns < straggler->promotable_at_ns) return false;
    straggler->promotable_at_ns = AGE_FACTOR * epoch->end_ns;
    return true;
}
