#include "aggregate/waits/candidates.h"

/* A thread sums waits in a table that suits the cache, and then hands them in. */
enum { MAX_HELD_WAITS = 1 << 12 };
/* Calls' numbers wrap round, but not within this time. */
#define ERA_NS (60 * JSI_S)

enum { VERDICTS, PATTERNS, COLLECTIVE_SITES, TABLES };

/* ---- Making candidates ---- */

/* A span of one thread's calls makes a group in the shuffle. */
static uint64_t key_of_call(const jsi_traced_call *call) {
    uint64_t span = call->end_ns / ERA_NS << 32 | call->number >> JSI_MEMBER_BITS;
    uint64_t key = jsi_hash_pair((uint64_t)call->rank << 32 | call->thread, span);
    return key ^ call->number % (1 << JSI_MEMBER_BITS);
}

/* `late` is null where it was not traced. */
static jsi_candidate candidate_of(const jsi_end *waiter, const jsi_end *late, jsi_pattern pattern) {
    const jsi_traced_call *call = &waiter->call;
    jsi_candidate row = {key_of_call(call),  call->begin_ns,     call->end_ns,  call->site,          call->useful_ns,
                         .rank = call->rank, .pattern = pattern, .open = !late, .whole = call->whole};
    if (!late) return row;
    row.late_ns = call->begin_ns + jsi_waited_ns(call, &late->call);
    row.late_site = late->call.site;
    row.late_useful_ns = late->call.useful_ns;
    row.late_rank = (int32_t)late->call.rank;
    return row;
}

static void put_candidate(jsi_match_rows candidates, unsigned thread, jsi_candidate row) {
    if (row.open || row.late_ns > row.begin_ns) jsi_shuffle_put(candidates.shuffle, thread, &row, row.pattern);
}

static void put_message(const jsi_match *match, jsi_match_rows candidates, unsigned thread) {
    const jsi_end *found = match->probed ? match->probed : match->received;
    if (found) put_candidate(candidates, thread, candidate_of(found, match->sent, JSI_LATE_SENDER));
    /* A send that was over before the receive began did not need it. */
    if (match->finished && (!match->posted || match->posted->call.begin_ns < match->finished->call.end_ns))
        put_candidate(candidates, thread, candidate_of(match->finished, match->posted, JSI_LATE_RECEIVER));
}

/* In a scan or among neighbours a rank may leave before the last arrives, and then it did not wait for that one. */
static const jsi_end *awaited_by(const jsi_meeting *meeting, const jsi_end *waiter) {
    if (meeting->kind != JSI_CALL_COLLECTIVE || meeting->last->call.begin_ns <= waiter->call.end_ns)
        return meeting->last;
    size_t low = 0, high = meeting->arrival_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (meeting->arrivals[middle]->call.begin_ns <= waiter->call.end_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? meeting->arrivals[low - 1] : waiter;
}

static void put_collective(const jsi_meeting *meeting, jsi_match_rows candidates, unsigned thread) {
    bool known = meeting->whole && meeting->last;
    for (const jsi_part *part = meeting->parts; part < meeting->parts + meeting->count; part++) {
        if (!part->left || (known && !jsi_part_takes(meeting, part))) continue;
        jsi_candidate row =
            candidate_of(part->left, known ? awaited_by(meeting, part->left) : NULL, jsi_pattern_of(meeting->kind));
        row.root = meeting->root;
        row.off_world = part->left->communicator != JSI_WORLD_COMMUNICATOR;
        put_candidate(candidates, thread, row);
    }
}

const jsi_matcher jsi_candidate_matcher = {NULL, sizeof(jsi_candidate), put_message, put_collective, .all_ranks = true};

/* ---- The candidates of one call ---- */

/* The gap keeps threads off each other's cache lines. */
typedef struct {
    jsi_table waits;
    char gap[128];
} holding;

typedef struct {
    jsi_sorter *waits;
    holding *held; /* by thread */
    jsi_wait_visitor *visit;
    const void *context;
} judging;

static void keep_later(jsi_candidate *kept, const jsi_candidate *row) {
    if (row->late_ns != kept->late_ns ? row->late_ns > kept->late_ns : memcmp(row, kept, sizeof *row) < 0) *kept = *row;
}

/* Returns its length. */
static uint64_t add_wait(const judging *work, const jsi_candidate *wait, bool is_last, unsigned thread,
                         jsi_table *out) {
    if (wait->late_ns <= wait->begin_ns) return 0;
    uint64_t time_ns = wait->late_ns - wait->begin_ns;
    jsi_table *held = &work->held[thread].waits;
    jsi_add_wait(held,
                 (jsi_wait){0, wait->site, wait->late_site, (double)time_ns, (double)time_ns, .rank = wait->rank,
                            .late_rank = wait->late_rank, .pattern = wait->pattern},
                 true);
    if (held->count == MAX_HELD_WAITS) jsi_hand_in_waits(work->waits, thread, held);
    ((jsi_site_patterns *)jsi_table_row(&out[PATTERNS], wait->site))->time_ns[wait->pattern] += time_ns;
    work->visit(wait, is_last, thread, work->context);
    return time_ns;
}

/* A call that completes several requests waits until the last is ready. A late receiver gets only what the senders
 * leave, since a send seldom needs its receiver while a receive always needs its sender. */
static void judge_call(void *rows, size_t count, unsigned thread, jsi_table *out, const void *context) {
    const jsi_candidate *call = rows;
    jsi_candidate sender = {0}, receiver = {0};
    bool open = false;
    for (const jsi_candidate *row = call; row < call + count; row++) {
        open |= row->open;
        keep_later(row->pattern == JSI_LATE_RECEIVER ? &receiver : &sender, row);
        if (row->pattern >= JSI_WAIT_AT_BARRIER)
            jsi_table_add(&out[COLLECTIVE_SITES],
                          &(jsi_collective_site){row->site, row->pattern, row->root, row->off_world}, 1);
    }
    receiver.begin_ns = JSI_MAX(receiver.begin_ns, sender.late_ns);
    uint64_t waited_ns = add_wait(context, &sender, sender.late_ns >= receiver.late_ns, thread, out);
    waited_ns += add_wait(context, &receiver, true, thread, out);

    jsi_site_verdict *verdict = jsi_table_row(&out[VERDICTS], jsi_place_key(call->rank, call->site));
    verdict->traced_ns += waited_ns;
    if (!call->whole) return;
    verdict->open_calls += open;
    verdict->open_time_ns += open ? call->end_ns - call->begin_ns : 0;
    verdict->waited_ns += open ? 0 : waited_ns;
}

bool jsi_judge_calls(const jsi_job *job, jsi_wait_tables *found, jsi_wait_visitor *visit, const void *context,
                     jsi_error *error) {
    judging work = {found->waits, JSI_NEW(holding, job->workers->threads), visit, context};
    for (unsigned thread = 0; thread < job->workers->threads; thread++) work.held[thread].waits = jsi_wait_table();
    jsi_table tables[TABLES] = {found->verdicts, found->patterns, found->collective_sites};
    bool sound = jsi_shuffle_reduce(found->matching.rows.shuffle, &(jsi_reduction){"Finding waits", judge_call, &work},
                                    tables, TABLES, error);
    found->verdicts = tables[VERDICTS];
    found->patterns = tables[PATTERNS];
    found->collective_sites = tables[COLLECTIVE_SITES];
    for (unsigned thread = 0; thread < job->workers->threads; thread++) {
        jsi_hand_in_waits(work.waits, thread, &work.held[thread].waits);
        jsi_table_free(&work.held[thread].waits);
    }
    free(work.held);
    return sound;
}
