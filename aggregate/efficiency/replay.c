#include "aggregate/efficiency/replay.h"

#include "aggregate/trace/matching.h"

#include <math.h>

enum { DEPARTURE, ARRIVAL };

/* A rank passes on the length of the longest path that leads to it, or takes over another's. */
typedef struct {
    jsi_order order; /* the time, then DEPARTURE or ARRIVAL */
    uint64_t key, useful_ns;
    uint32_t rank;
    uint32_t steps; /* all those of its key */
} step;

typedef struct {
    uint64_t key;     /* the rank */
    uint64_t lead_ns; /* how much longer the longest path to it is than its own useful time */
} lead;

static void put_step(jsi_match_rows rows, unsigned thread, const jsi_end *end, jsi_order order, uint32_t steps) {
    jsi_sorter_put(rows.sorter, thread, &(step){order, end->key, end->call.useful_ns, end->call.rank, steps});
}

/* A small send that ends in a wait or an exchange may only have been reported late. */
static void put_rendezvous(const jsi_match *match, jsi_match_rows rows, unsigned thread) {
    if (!match->posted || !match->finished) return;
    jsi_end posted = *match->posted, finished = *match->finished;
    if (posted.call.begin_ns <= finished.call.begin_ns || posted.call.begin_ns >= finished.call.end_ns ||
        (finished.call.kind != JSI_CALL_SEND && match->sent->bytes < JSI_RENDEZVOUS_BYTES))
        return;
    posted.key = finished.key = jsi_hash_pair(match->sent->key, 1);
    put_step(rows, thread, &posted, (jsi_order){posted.call.begin_ns, DEPARTURE}, 2);
    put_step(rows, thread, &finished, (jsi_order){finished.call.end_ns, ARRIVAL}, 2);
}

static void put_message(const jsi_match *match, jsi_match_rows rows, unsigned thread) {
    const jsi_end *found = match->probed ? match->probed : match->received;
    if (!match->sent || !found) return;
    uint64_t sent_ns = match->sent->call.begin_ns;
    put_step(rows, thread, match->sent, (jsi_order){sent_ns, DEPARTURE}, 2);
    put_step(rows, thread, found, (jsi_order){JSI_MAX(found->call.end_ns, sent_ns), ARRIVAL}, 2);
    put_rendezvous(match, rows, thread);
}

/* A rank that leaves before another arrives, as it may in a scan, does not depend on that one. */
static void put_collective(const jsi_meeting *meeting, jsi_match_rows rows, unsigned thread) {
    const jsi_part *parts_end = meeting->parts + meeting->count;
    uint32_t steps = 0;
    for (const jsi_part *part = meeting->parts; part < parts_end; part++)
        steps += (uint32_t)jsi_part_gives(meeting, part) + jsi_part_takes(meeting, part);
    for (const jsi_part *part = meeting->parts; meeting->count > 1 && part < parts_end; part++) {
        if (jsi_part_gives(meeting, part))
            put_step(rows, thread, part->joined, (jsi_order){part->joined->call.begin_ns, DEPARTURE}, steps);
        if (jsi_part_takes(meeting, part))
            put_step(rows, thread, part->left, (jsi_order){part->left->call.end_ns, ARRIVAL}, steps);
    }
}

static void take_steps(jsi_sorter *rows, jsi_table *leads) {
    jsi_map lengths = {0}, steps_taken = {0}; /* of what is under way, by key; lengths count from 1 */
    for (const step *next; (next = jsi_sorter_next(rows));) {
        lead *own = jsi_table_row(leads, next->rank);
        uint64_t passed = jsi_map_get(&lengths, next->key), length = 1 + own->lead_ns + next->useful_ns;
        uint64_t taken = jsi_map_get(&steps_taken, next->key) + 1;
        if (next->order.minor == ARRIVAL) own->lead_ns += jsi_minus_or_zero(passed, length);
        if (taken < next->steps) {
            jsi_need(jsi_map_put(&lengths, next->key, JSI_MAX(passed, next->order.minor == ARRIVAL ? 1 : length)));
            jsi_need(jsi_map_put(&steps_taken, next->key, taken));
        } else {
            jsi_map_remove(&lengths, next->key);
            jsi_map_remove(&steps_taken, next->key);
        }
    }
    jsi_map_free(&lengths);
    jsi_map_free(&steps_taken);
}

bool jsi_replay(const jsi_job *job, const jsi_coverage *coverage, double *path_ns, jsi_error *error) {
    const jsi_matcher matcher = {"Replaying the job", sizeof(step), put_message, put_collective, .all_ranks = false};
    jsi_matching matching;
    if (!jsi_match_ends(job, coverage, &matcher, &matching, error)) return false;
    jsi_table leads = JSI_KEYED(lead, jsi_keep_first);
    take_steps(matching.rows.sorter, &leads);
    bool sound = jsi_sorter_close(matching.rows.sorter, error);
    jsi_share_table(job->workers, &leads);
    *path_ns = 0;
    JSI_EACH_ROW (jsi_rank_coverage, rank, coverage->ranks)
        *path_ns = fmax(*path_ns, rank->useful_ns + (double)((lead *)jsi_table_row(&leads, rank->key))->lead_ns);
    jsi_table_free(&leads);
    jsi_matching_free(&matching);
    return sound;
}
