#include "aggregate/trace/matching.h"

#include "aggregate/trace/skew.h"

enum { SITES, LAST_CALLS, MEMBERS, MAP_TABLES };
enum { COUNTS, LATENCIES, REDUCE_TABLES };

typedef struct {
    const jsi_job *job;
    const jsi_coverage *coverage;
    const jsi_matcher *matcher;
    jsi_shuffle *shuffle;
    jsi_match_rows rows;
    jsi_map member_counts; /* by communicator */
} matching_work;

/* ---- Each rank's ends ---- */

static void add_traced_sites(void *into, const void *from) {
    jsi_traced_site *a = into;
    const jsi_traced_site *b = from;
    a->calls += b->calls;
    a->time_ns += b->time_ns;
    a->whole_calls += b->whole_calls;
    a->whole_time_ns += b->whole_time_ns;
}

static void tally_call(jsi_table *sites, const jsi_traced_call *call) {
    jsi_traced_site *site = jsi_table_row(sites, call->site);
    uint64_t time_ns = call->end_ns - call->begin_ns;
    site->calls += !call->failed_poll;
    site->time_ns += time_ns;
    site->whole_calls += call->whole && !call->failed_poll;
    site->whole_time_ns += call->whole ? time_ns : 0;
}

static void keep_place(void *into, const void *from) {
    jsi_membership *a = into;
    a->place = JSI_MAX(a->place, ((const jsi_membership *)from)->place);
}

static void add_member(jsi_table *members, uint32_t communicator, uint32_t rank, int64_t place) {
    jsi_table_add(members, &(jsi_membership){(uint64_t)communicator << 32 | rank, communicator, rank, place}, 1);
}

static void note_members(jsi_table *members, const jsi_calls *calls) {
    for (size_t i = 0; i < calls->message_count; i++) {
        const jsi_message *message = &calls->messages[i];
        uint32_t communicator = (uint32_t)message->communicator;
        if (communicator == JSI_WORLD_COMMUNICATOR) continue;
        add_member(members, communicator, calls->call.rank, message->direction == JSI_JOINED ? message->tag : -1);
        if (message->peer >= 0) add_member(members, communicator, (uint32_t)message->peer, -1);
    }
}

static void read_ends(jsi_stream *stream, jsi_table *out, const void *context) {
    const matching_work *work = context;
    jsi_ends ends = {work->shuffle, stream, .unbroken = work->coverage->unbroken};
    jsi_table sites = JSI_KEYED(jsi_traced_site, add_traced_sites);
    jsi_last_call last = {.key = stream->rank->rank};
    jsi_calls calls;
    for (jsi_calls_open(&calls, stream); jsi_calls_next(&calls);) {
        jsi_put_ends(&ends, &calls);
        tally_call(&sites, &calls.call);
        note_members(&out[MEMBERS], &calls);
        if (calls.call.end_ns >= last.call.end_ns) last.call = calls.call;
    }
    if (sites.count) jsi_table_add(&out[LAST_CALLS], &last, 1);
    JSI_EACH_ROW (jsi_traced_site, site, sites) {
        jsi_traced_site row = *site;
        row.site = site->key;
        row.rank = stream->rank->rank;
        row.key = jsi_place_key(row.rank, row.site);
        jsi_table_add(&out[SITES], &row, 1);
    }
    jsi_table_free(&sites);
    jsi_calls_close(&calls);
    jsi_ends_free(&ends);
}

static bool has_calls(const jsi_rank *rank, const void *context) {
    const jsi_rank_coverage *covered = jsi_table_find(&((const matching_work *)context)->coverage->ranks, rank->rank);
    return covered && covered->has_calls;
}

/* ---- The ends of one key ---- */

static void keep_earlier(const jsi_end **kept, const jsi_end *end) {
    int order = *kept ? JSI_ORDER(end->call.begin_ns, (*kept)->call.begin_ns) : -1;
    if ((order ? order : memcmp(end, *kept, sizeof *end)) < 0) *kept = end;
}

static void match_message(const matching_work *work, const jsi_end *ends, size_t count, unsigned thread,
                          jsi_table *out) {
    const jsi_end *by_direction[JSI_DIRECTIONS] = {0};
    for (const jsi_end *end = ends; end < ends + count; end++) keep_earlier(&by_direction[end->direction], end);
    jsi_match match = {by_direction[JSI_SENT], by_direction[JSI_RECEIVED], by_direction[JSI_SEND_FINISHED],
                       by_direction[JSI_POSTED], by_direction[JSI_PROBED]};
    if (match.sent && !match.sent->call.nonblocking) match.finished = match.sent;
    if (match.received && match.received->call.kind != JSI_CALL_WAIT && match.received->call.kind != JSI_CALL_POLL)
        match.posted = match.received;

    jsi_match_counts *counts = jsi_table_row(&out[COUNTS], 0);
    counts->unmatched_sends += match.sent && !match.received;
    counts->unmatched_receives += match.received && !match.sent;
    if (match.sent && match.received) {
        counts->messages++;
        counts->early_receives += match.received->call.end_ns < match.sent->call.begin_ns;
        jsi_note_latency(work->job, &out[LATENCIES], &match.sent->call, &match.received->call);
    }
    work->matcher->message(&match, work->rows, thread);
}

static bool is_root(const jsi_meeting *meeting, const jsi_part *part) {
    return (int64_t)(part->joined ? part->joined : part->left)->call.rank == meeting->root;
}

bool jsi_part_gives(const jsi_meeting *meeting, const jsi_part *part) {
    return part->joined && (meeting->kind != JSI_CALL_ONE_TO_ALL || is_root(meeting, part));
}

bool jsi_part_takes(const jsi_meeting *meeting, const jsi_part *part) {
    if (!part->left) return false;
    if (meeting->kind == JSI_CALL_ONE_TO_ALL) return !is_root(meeting, part);
    return meeting->kind != JSI_CALL_ALL_TO_ONE || is_root(meeting, part);
}

static int by_rank(const void *a, const void *b) {
    const jsi_end *left = a, *right = b;
    return left->call.rank != right->call.rank ? JSI_ORDER(left->call.rank, right->call.rank)
                                               : memcmp(left, right, sizeof *left);
}

static int by_arrival(const void *left, const void *right) {
    const jsi_traced_call *a = &(*(const jsi_end *const *)left)->call, *b = &(*(const jsi_end *const *)right)->call;
    return a->begin_ns != b->begin_ns ? JSI_ORDER(a->begin_ns, b->begin_ns) : JSI_ORDER(a->rank, b->rank);
}

/* Only the ranks that were seen in a communicator are known, so that list is whole only if all were traced. */
static uint64_t member_count(const matching_work *work, uint32_t communicator) {
    if (communicator == JSI_WORLD_COMMUNICATOR) return work->job->rank_count;
    return communicator && work->coverage->every_rank ? jsi_map_get(&work->member_counts, communicator) : UINT64_MAX;
}

static void match_collective(const matching_work *work, jsi_end *ends, size_t count, unsigned thread, jsi_table *out) {
    jsi_part *parts = JSI_NEW(jsi_part, count);
    jsi_meeting meeting = {parts, .root = JSI_NO_PEER, .arrivals = JSI_NEW(const jsi_end *, count)};
    qsort(ends, count, sizeof *ends, by_rank);
    for (const jsi_end *end = ends; end < ends + count; end++) {
        meeting.count += end == ends || end->call.rank != end[-1].call.rank;
        jsi_part *part = &parts[meeting.count - 1];
        if (end->direction == JSI_JOINED) part->joined = end;
        if (end->direction == JSI_LEFT || !end->call.nonblocking) part->left = end;
        if (jsi_is_collective(end->call.kind)) meeting.kind = end->call.kind;
        meeting.root = JSI_MAX(meeting.root, end->peer);
    }
    /* MPI_Start does not say which kind it starts. */
    if (!meeting.kind) meeting.kind = JSI_CALL_COLLECTIVE;
    uint64_t arrivals = 0;
    for (const jsi_part *part = parts; part < parts + meeting.count; part++) {
        arrivals += part->joined != NULL;
        if (jsi_part_gives(&meeting, part)) meeting.arrivals[meeting.arrival_count++] = part->joined;
    }
    qsort(meeting.arrivals, meeting.arrival_count, sizeof(const jsi_end *), by_arrival);
    if (meeting.arrival_count) meeting.last = meeting.arrivals[meeting.arrival_count - 1];
    meeting.whole = arrivals >= member_count(work, ends->communicator);
    jsi_match_counts *counts = jsi_table_row(&out[COUNTS], 0);
    *(meeting.whole ? &counts->collectives : &counts->unmatched_collectives) += 1;
    work->matcher->collective(&meeting, work->rows, thread);
    free(meeting.arrivals);
    free(parts);
}

static void match_key(void *rows, size_t count, unsigned thread, jsi_table *out, const void *context) {
    if (jsi_is_collective_end(((jsi_end *)rows)->direction))
        match_collective(context, rows, count, thread, out);
    else
        match_message(context, rows, count, thread, out);
}

static void add_counts(void *into, const void *from) {
    jsi_match_counts *a = into;
    const jsi_match_counts *b = from;
    a->messages += b->messages;
    a->unmatched_sends += b->unmatched_sends;
    a->unmatched_receives += b->unmatched_receives;
    a->collectives += b->collectives;
    a->unmatched_collectives += b->unmatched_collectives;
    a->early_receives += b->early_receives;
}

/* ---- The whole ---- */

static bool match_once(matching_work *work, jsi_matching *matching, jsi_table *latencies, jsi_error *error) {
    const jsi_job *job = work->job;
    jsi_span span = jsi_scope_span(job);
    jsi_table read[MAP_TABLES] = {[SITES] = JSI_KEYED(jsi_traced_site, add_traced_sites),
                                  [LAST_CALLS] = JSI_KEYED(jsi_last_call, jsi_keep_first),
                                  [MEMBERS] = JSI_KEYED(jsi_membership, keep_place)};
    uint64_t stored_bytes = 0;
    JSI_EACH (rank, job->ranks) stored_bytes += rank->index.has_detail ? rank->index.stored_bytes : 0;
    work->shuffle = jsi_shuffle_new(job->workers, sizeof(jsi_end), stored_bytes);
    jsi_pass pass = {"Reading calls", 0, read_ends, work, has_calls, work->matcher->all_ranks, .span = &span};
    jsi_run_pass(job, &pass, read, MAP_TABLES);
    JSI_EACH_ROW (jsi_membership, member, read[MEMBERS])
        jsi_need(jsi_map_put(&work->member_counts, member->communicator,
                             jsi_map_get(&work->member_counts, member->communicator) + 1));

    jsi_table matched[REDUCE_TABLES] = {
        [COUNTS] = JSI_KEYED(jsi_match_counts, add_counts), [LATENCIES] = jsi_latency_table()};
    if (work->matcher->title)
        work->rows.sorter = jsi_sorter_new(job->workers, work->matcher->row_bytes, work->matcher->title);
    else
        work->rows.shuffle = jsi_shuffle_new(job->workers, work->matcher->row_bytes, stored_bytes);
    bool sound = jsi_shuffle_reduce(work->shuffle, &(jsi_reduction){"Matching messages", match_key, work}, matched,
                                    REDUCE_TABLES, error);
    *matching = (jsi_matching){job,           work->rows,
                               read[SITES],   read[LAST_CALLS],
                               read[MEMBERS], *(jsi_match_counts *)jsi_table_row(&matched[COUNTS], 0)};
    *latencies = matched[LATENCIES];
    jsi_table_free(&matched[COUNTS]);
    jsi_map_free(&work->member_counts);
    work->member_counts = (jsi_map){0};
    return sound;
}

static void discard(jsi_matching *matching) {
    if (matching->rows.sorter) jsi_sorter_close(matching->rows.sorter, NULL);
    if (matching->rows.shuffle) jsi_shuffle_close(matching->rows.shuffle, NULL);
    jsi_matching_free(matching);
}

bool jsi_match_ends(const jsi_job *job, const jsi_coverage *coverage, const jsi_matcher *matcher,
                    jsi_matching *matching, jsi_error *error) {
    matching_work work = {job, coverage, .matcher = matcher};
    jsi_table latencies;
    bool sound = match_once(&work, matching, &latencies, error);
    if (sound && (work.job = jsi_without_skew(job, &latencies)) != job) {
        discard(matching);
        jsi_table_free(&latencies);
        sound = match_once(&work, matching, &latencies, error);
    }
    jsi_table_free(&latencies);
    if (!sound) discard(matching);
    return sound;
}

void jsi_matching_free(jsi_matching *matching) {
    jsi_table_free(&matching->sites);
    jsi_table_free(&matching->last_calls);
    jsi_table_free(&matching->members);
}
