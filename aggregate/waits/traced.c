#include "aggregate/waits/traced.h"

/* Waits are summed in a table until it has this many rows, which is room for each rank's neighbours at a few sites. */
enum { LEAST_HELD_WAITS = 1 << 15, HELD_WAITS_PER_RANK = 32 };

typedef enum {
    CLUE_WAIT,   /* a call was in progress before the call that it depends on began */
    CLUE_OPEN,   /* what it depends on was not traced */
    CLUE_SAMPLE, /* of a main thread */
} clue_kind;

/* It has no padding. Those of one call follow each other. */
typedef struct {
    jsi_order order;   /* the call's end, negated; then its rank and number */
    uint64_t begin_ns; /* for a sample, its weight */
    uint64_t site;     /* for a sample, its path */
    uint64_t useful_ns;
    uint64_t late_ns, late_site, late_useful_ns;
    uint32_t rank;
    int32_t late_rank, root;
    uint8_t kind, pattern;
    bool whole, off_world;
} clue;

static uint64_t time_of(const clue *row) { return ~row->order.major; }

/* ---- Making clues ---- */

/* `late` is null where it was not traced. */
static clue clue_of(const jsi_end *waiter, const jsi_end *late, jsi_pattern pattern) {
    const jsi_traced_call *call = &waiter->call;
    clue row = {{~call->end_ns, (uint64_t)call->rank << 32 | call->number},
                call->begin_ns,
                call->site,
                call->useful_ns,
                .rank = call->rank,
                .kind = late ? CLUE_WAIT : CLUE_OPEN,
                .pattern = pattern,
                .whole = call->whole};
    if (!late) return row;
    row.late_ns = call->begin_ns + jsi_waited_ns(call, &late->call);
    row.late_site = late->call.site;
    row.late_useful_ns = late->call.useful_ns;
    row.late_rank = (int32_t)late->call.rank;
    return row;
}

static void put_clue(jsi_sorter *clues, unsigned thread, clue row) {
    if (row.kind == CLUE_OPEN || row.late_ns > row.begin_ns) jsi_sorter_put(clues, thread, &row);
}

static void put_message(const jsi_match *match, jsi_sorter *clues, unsigned thread) {
    const jsi_end *found = match->probed ? match->probed : match->received;
    if (found) put_clue(clues, thread, clue_of(found, match->sent, JSI_LATE_SENDER));
    /* A send that was over before the receive began did not need it. */
    if (match->finished && (!match->posted || match->posted->call.begin_ns < match->finished->call.end_ns))
        put_clue(clues, thread, clue_of(match->finished, match->posted, JSI_LATE_RECEIVER));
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

static void put_collective(const jsi_meeting *meeting, jsi_sorter *clues, unsigned thread) {
    bool known = meeting->whole && meeting->last;
    for (const jsi_part *part = meeting->parts; part < meeting->parts + meeting->count; part++) {
        if (!part->left || (known && !jsi_part_takes(meeting, part))) continue;
        clue row = clue_of(part->left, known ? awaited_by(meeting, part->left) : NULL, jsi_pattern_of(meeting->kind));
        row.root = meeting->root;
        row.off_world = part->left->communicator != JSI_WORLD_COMMUNICATOR;
        put_clue(clues, thread, row);
    }
}

uint64_t jsi_code_of_sample(jsi_stream *stream, const jsi_sample *sample) {
    if (sample->flags & JSI_SAMPLE_IN_MPI) return JSI_PATH_WHOLE;
    uint64_t path = jsi_stream_path_key(stream, sample->path);
    return path == JSI_PATH_WHOLE ? JSI_PATH_PARTIAL : path;
}

static void put_samples(jsi_stream *stream, jsi_table *out, const void *context) {
    (void)out;
    for (const jsi_record *record; (record = jsi_stream_next(stream));)
        if (record->sample.flags & JSI_SAMPLE_MAIN)
            jsi_sorter_put((jsi_sorter *)context, stream->thread,
                           &(clue){{~record->sample.time_ns, UINT64_MAX},
                                   record->sample.weight_ns,
                                   jsi_code_of_sample(stream, &record->sample),
                                   .rank = stream->rank->rank,
                                   .kind = CLUE_SAMPLE});
}

/* ---- Reading them, backwards in time ---- */

/* Someone waits for a rank's call at this site, from `from_ns` until the call. */
typedef struct {
    uint64_t site, from_ns, until_ns;
} lateness;

/* One rank's. A manager has one for each worker that waits. */
typedef struct {
    JSI_ARRAY(lateness) calls;
    jsi_map positions; /* from 1, by key_of_call */
} latenesses;

typedef struct {
    jsi_wait_findings *findings;
    jsi_table waits;
    size_t most_waits;
    jsi_map late; /* latenesses, by rank */
    /* The clues of one call so far: any of them, and the latest of those that it takes from and gives to. */
    clue call, sender, receiver;
    bool in_call, open;
    /* The critical path is on this rank until this moment. */
    bool on_path;
    uint32_t path_rank;
    uint64_t path_ns, path_useful_ns;
} reading;

static uint64_t key_of_call(const lateness *call) { return jsi_hash_pair(call->site, call->until_ns); }

/* Drops those that the reading has passed. With room for as many as remain, it is seldom needed again. */
static void make_room(latenesses *late, uint64_t time_ns) {
    JSI_KEEP_IF(call, late->calls, call->from_ns <= time_ns);
    jsi_need(JSI_RESERVE(late->calls, 2 * late->calls.count));
    jsi_map_clear(&late->positions);
    for (size_t i = 0; i < late->calls.count; i++)
        jsi_need(jsi_map_put(&late->positions, key_of_call(&late->calls.items[i]), i + 1));
}

static void note_lateness(reading *work, const clue *wait) {
    latenesses *late = jsi_map_find(&work->late, (uint64_t)wait->late_rank);
    if (!late) jsi_map_keep(&work->late, (uint64_t)wait->late_rank, late = JSI_NEW(latenesses, 1));
    lateness call = {wait->late_site, wait->begin_ns, wait->late_ns};
    uint64_t key = key_of_call(&call), position = jsi_map_get(&late->positions, key);
    if (position) {
        lateness *known = &late->calls.items[position - 1];
        known->from_ns = JSI_MIN(known->from_ns, call.from_ns);
        return;
    }
    if (late->calls.count == late->calls.capacity) make_room(late, time_of(wait));
    JSI_PUSH(late->calls, call);
    jsi_need(jsi_map_put(&late->positions, key, late->calls.count));
}

static void read_sample(reading *work, const clue *sample) {
    uint64_t time_ns = time_of(sample);
    const latenesses *late = jsi_map_find(&work->late, sample->rank);
    for (size_t i = 0; late && i < late->calls.count; i++) {
        const lateness *call = &late->calls.items[i];
        if (time_ns >= call->from_ns && time_ns <= call->until_ns)
            jsi_add_code(&work->findings->late_code, jsi_place_key(sample->rank, call->site), sample->site,
                         (double)sample->begin_ns);
    }
    if (work->on_path && sample->rank == work->path_rank && time_ns <= work->path_ns)
        jsi_add_code(&work->findings->path_code, sample->rank, sample->site, (double)sample->begin_ns);
}

static void extend_path(reading *work, uint64_t back_to_ns, uint64_t useful_ns) {
    jsi_path_part *part = jsi_table_row(&work->findings->path, work->path_rank);
    uint64_t length_ns = jsi_minus_or_zero(work->path_ns, back_to_ns);
    part->time_ns += (double)length_ns;
    part->useful_ns += (double)JSI_MIN(jsi_minus_or_zero(work->path_useful_ns, useful_ns), length_ns);
}

/* Where the path's rank waited, the path comes from the rank that it waited for. */
static void follow_path(reading *work, const clue *wait) {
    if (!work->on_path || wait->rank != work->path_rank || time_of(wait) > work->path_ns) return;
    extend_path(work, wait->late_ns, wait->useful_ns);
    work->path_rank = (uint32_t)wait->late_rank;
    work->path_ns = wait->late_ns;
    work->path_useful_ns = wait->late_useful_ns;
}

static void hand_in_waits(reading *work) {
    jsi_wait_findings *findings = work->findings;
    JSI_EACH_ROW (jsi_wait, wait, work->waits) {
        jsi_site_verdict *verdict = jsi_table_row(&findings->verdicts, jsi_place_key(wait->rank, wait->site));
        jsi_site_patterns *patterns = jsi_table_row(&findings->patterns, wait->site);
        verdict->traced_ns += wait->time_ns;
        patterns->time_ns[wait->pattern] += wait->time_ns;
    }
    jsi_hand_in_waits(findings->waits, 0, &work->waits);
}

static void add_wait(reading *work, const clue *wait) {
    if (wait->late_ns <= wait->begin_ns) return;
    double time_ns = (double)(wait->late_ns - wait->begin_ns);
    jsi_add_wait(&work->waits,
                 (jsi_wait){0, wait->site, wait->late_site, time_ns, time_ns, .rank = wait->rank,
                            .late_rank = wait->late_rank, .pattern = wait->pattern},
                 true);
    if (work->waits.count == work->most_waits) hand_in_waits(work);
    note_lateness(work, wait);
}

/* A call that completes several requests waits until the last is ready. A late receiver gets only what the senders
 * leave, since a send seldom needs its receiver while a receive always needs its sender. */
static void end_call(reading *work) {
    const clue *last = work->receiver.late_ns > work->sender.late_ns ? &work->receiver : &work->sender;
    work->receiver.begin_ns = JSI_MAX(work->receiver.begin_ns, work->sender.late_ns);
    add_wait(work, &work->sender);
    add_wait(work, &work->receiver);
    if (last->late_ns) follow_path(work, last);
    if (work->call.whole) {
        jsi_site_verdict *verdict =
            jsi_table_row(&work->findings->verdicts, jsi_place_key(work->call.rank, work->call.site));
        verdict->open_calls += work->open;
        verdict->open_time_ns += work->open ? time_of(&work->call) - work->call.begin_ns : 0;
        verdict->waited_ns += work->open ? 0 : jsi_minus_or_zero(last->late_ns, work->call.begin_ns);
    }
    work->sender = work->receiver = (clue){0};
    work->in_call = work->open = false;
}

static void note_collective(jsi_table *sites, const clue *row) {
    jsi_collective_site *site = jsi_table_row(sites, row->site);
    site->root = !site->pattern || site->root == row->root ? row->root : JSI_ANY_PEER;
    site->pattern = row->pattern;
    site->off_world |= row->off_world;
}

static void read_clue(reading *work, const clue *row) {
    if (work->in_call && memcmp(&row->order, &work->call.order, sizeof row->order) != 0) end_call(work);
    if (row->kind == CLUE_SAMPLE) {
        read_sample(work, row);
        return;
    }
    work->call = *row;
    work->in_call = true;
    work->open |= row->kind == CLUE_OPEN;
    clue *latest = row->pattern == JSI_LATE_RECEIVER ? &work->receiver : &work->sender;
    if (row->late_ns > latest->late_ns) *latest = *row;
    if (row->pattern >= JSI_WAIT_AT_BARRIER) note_collective(&work->findings->collective_sites, row);
}

/* Ranks leave MPI_Finalize together, so the path ends on the one that enters it last. */
static void start_path(reading *work) {
    JSI_EACH_ROW (jsi_last_call, last, work->findings->matching.last_calls) {
        uint64_t end_ns = last->call.kind == JSI_CALL_FINALIZE ? last->call.begin_ns : last->call.end_ns;
        if (work->on_path && end_ns <= work->path_ns) continue;
        work->on_path = true;
        work->path_rank = last->call.rank;
        work->path_ns = end_ns;
        work->path_useful_ns = last->call.useful_ns;
    }
}

static void free_latenesses(void *value) {
    latenesses *late = value;
    free(late->calls.items);
    jsi_map_free(&late->positions);
    free(late);
}

bool jsi_find_traced_waits(jsi_job *job, const jsi_coverage *coverage, jsi_wait_findings *findings, jsi_error *error) {
    const jsi_matcher matcher = {"Finding waits", sizeof(clue), put_message, put_collective, .all_ranks = true};
    jsi_matching matching;
    if (!jsi_match_ends(job, coverage, &matcher, &matching, error)) return false;
    findings->matching = matching;
    jsi_span span = jsi_scope_span(job);
    jsi_pass pass = {"Reading samples", JSI_WANT(SAMPLE), put_samples, matching.rows, jsi_has_detail, true,
                     .span = &span};
    jsi_run_pass(job, &pass, NULL, 0);

    reading work = {findings, jsi_wait_table(),
                    .most_waits = LEAST_HELD_WAITS + HELD_WAITS_PER_RANK * matching.last_calls.count};
    if (coverage->whole) start_path(&work);
    for (const clue *row; (row = jsi_sorter_next(matching.rows));) read_clue(&work, row);
    if (work.in_call) end_call(&work);
    if (work.on_path) extend_path(&work, JSI_MAX(jsi_job_rank(job, work.path_rank)->start_ns, job->from_ns), 0);
    hand_in_waits(&work);
    jsi_table_free(&work.waits);
    jsi_map_release(&work.late, free_latenesses);

    bool sound = jsi_sorter_close(matching.rows, error);
    jsi_table *made[] = {&findings->late_code,        &findings->verdicts, &findings->patterns,
                         &findings->collective_sites, &findings->path,     &findings->path_code};
    for (size_t i = 0; i < sizeof made / sizeof(jsi_table *); i++) jsi_share_table(job->team, made[i]);
    return sound;
}
