#include "aggregate/hang/status.h"

#include "base/text.h"
#include "report/command.h"

enum { WATCH };
enum { SHOWN_ORIGINS = 8, SHOWN_GROUPS = 20, SHOWN_PEERS = 4 };

/* JSI_ANY_PEER and JSI_ANY_TAG are the same number. */
static json_t *peer_or_tag(int32_t value) {
    return value >= 0 ? json_integer(value) : value == JSI_ANY_PEER ? json_string("any") : json_null();
}

static jsi_cell as_peer_or_tag(int32_t value) {
    return value == JSI_ANY_PEER ? jsi_as_text("any") : jsi_as_number(value);
}

static json_t *with_position(json_t *out, const jsi_position *at) {
    static const char *const activities[] = {"unknown", "ended",  "gone",     "not_measured",
                                             "in_mpi",  "asleep", "computing"};
    JSI_PUT(out, "activity", activities[at->activity]);
    JSI_FIELDS(out, at, in_call, after_call, frame);
    JSI_PUT(out, "peer", peer_or_tag(at->awaited.peer));
    JSI_PUT(out, "tag", peer_or_tag(at->awaited.tag));
    JSI_FIELDS(out, at, for_ns);
    return out;
}

static json_t *rank_fields(const jsi_rank_status *rank) {
    json_t *out = with_position(JSI_OBJECT(rank, rank, host), &rank->position);
    JSI_FIELDS(out, rank, seen_ns);
    JSI_PUT(out, "ended", jsi_ending_name(rank->position.ended));
    JSI_PUT(out, "code", rank->has_code ? json_integer(rank->code) : NULL);
    JSI_FIELDS(out, rank, error);
    JSI_PUT(out, "peers", JSI_ROWS(peer, rank->peers, peer_or_tag(*peer)));
    return out;
}

static json_t *group_fields(const jsi_status_group *group) {
    json_t *out = with_position(JSI_OBJECT(group, ranks), &group->position);
    JSI_PUT(out, "ended", jsi_ending_name(group->position.ended));
    return out;
}

static void describe(json_t *out, const void *result) {
    static const char *const states[] = {"running", "hung", "stalled", "finished", "cut_short"};
    static const char *const suspicions[] = {"missing_from_collective", "end_of_chain", "cycle",
                                             "mismatched_collectives"};
    const jsi_status *status = result;
    JSI_PUT(out, "state", states[status->state]);
    JSI_FIELDS(out, status, time_ns, hung_since_ns, suspects);
    JSI_PUT(out, "suspicion", status->suspects.count ? suspicions[status->suspicion] : NULL);
    JSI_FIELDS(out, status, origins);
    JSI_PUT(out, "ahead", status->is_ahead ? status->suspects : (jsi_rank_set){0});
    JSI_PUT(
        out, "unentered",
        JSI_ROWS(each, status->unentered, JSI_OBJECT(each, ranks, call, number, communicator, size, entered_ranks)));
    JSI_PUT(out, "per_origin", JSI_ROWS(rank, status->per_origin, rank_fields(rank)));
    JSI_PUT(out, "first_failure", status->first_failure ? rank_fields(status->first_failure) : NULL);
    JSI_PUT(out, "groups", JSI_ROWS(group, status->groups, group_fields(group)));
    JSI_PUT(out, "per_rank", JSI_ROWS(rank, status->per_rank, rank_fields(rank)));
}

static jsi_cell activity_of(const jsi_position *at) {
    const char *gone = at->activity == JSI_ACTIVITY_GONE ? "gone, and last seen " : "";
    switch (at->activity) {
    case JSI_ACTIVITY_UNKNOWN: return jsi_as_text("not in the data");
    case JSI_ACTIVITY_NOT_MEASURED: return jsi_as_text("not being measured");
    case JSI_ACTIVITY_ENDED: return jsi_as_text(jsi_ending_name(at->ended));
    default:
        if (at->in_call)
            return jsi_phrase("%s%s%s", gone, jsi_starts_with(at->in_call, "waiting") ? "" : "in ", at->in_call);
        return jsi_phrase("%s%s", gone,
                          gone[0]                               ? "outside calls"
                          : at->activity == JSI_ACTIVITY_ASLEEP ? "asleep"
                                                                : "computing");
    }
}

/* `in MPI_Recv (peer 0, tag 42), in main at stuck.c:14`. `rank` is null for a group. */
static jsi_cell place_of(const jsi_position *at, const jsi_rank_status *rank) {
    jsi_cell text = activity_of(at), peer = as_peer_or_tag(at->awaited.peer), tag = as_peer_or_tag(at->awaited.tag);
    size_t peers = rank ? rank->peers.count : 0;
    for (size_t i = 1; i < JSI_MIN(peers, SHOWN_PEERS); i++)
        peer = jsi_phrase("%s, %s", peer.text, as_peer_or_tag(rank->peers.items[i]).text);
    if (peers > SHOWN_PEERS) peer = jsi_phrase("%s and %zu more", peer.text, peers - SHOWN_PEERS);
    if (peers <= 1 && !peer.is_missing && !tag.is_missing) peer = jsi_phrase("%s, tag %s", peer.text, tag.text);
    if (!peer.is_missing) text = jsi_phrase("%s (peer%s %s)", text.text, peers > 1 ? "s" : "", peer.text);
    if (at->frame) text = jsi_phrase("%s, in %s", text.text, FUNCTION(at->frame->function));
    if (at->frame && at->frame->file) text = jsi_phrase("%s at %s", text.text, jsi_as_location(at->frame).text);
    return at->after_call ? jsi_phrase("%s, after %s", text.text, at->after_call) : text;
}

static jsi_cell name_of(const jsi_rank_status *rank) {
    return jsi_phrase("rank %u%s%s", rank->rank, rank->host ? " on " : "", rank->host ? rank->host : "");
}

static void print_standstill(FILE *out, const jsi_status *status) {
    fprintf(out, "The job %s since %s, for %s. ",
            status->state == JSI_HUNG ? "hangs: nothing has moved" : "is stalled: no step has ended",
            MOMENT(status->hung_since_ns), TIME(status->time_ns - status->hung_since_ns));
    if (!status->origins.count)
        fputs("No rank is waited for in particular.\n", out);
    else if (status->suspicion == JSI_MISMATCHED_COLLECTIVES)
        fprintf(out, "The collectives are mismatched: %s %s %sin another one than the rest.\n", RANKS(status->suspects),
                jsi_rank_set_size(&status->suspects) == 1 ? "is" : "are", status->is_ahead ? "ahead, " : "");
    else
        fprintf(out, "%s %s.\n",
                status->suspicion == JSI_IN_CYCLE ? "There is a cycle of waits through" : "It waits for",
                RANKS(status->origins));
}

static void print_failure(FILE *out, const jsi_rank_status *failure) {
    jsi_ending ended = failure->position.ended;
    if (failure->error)
        fprintf(out, "%s got a fatal error from %s: %s\n", name_of(failure).text,
                failure->position.in_call ? failure->position.in_call : "MPI", failure->error);
    else
        fprintf(out, "%s was the first to %s %d.\n", name_of(failure).text,
                ended == JSI_ENDED_ABORTED  ? "end, by MPI_Abort with code"
                : ended == JSI_ENDED_EXITED ? "fail, with exit status"
                                            : "end, by signal",
                failure->code);
}

static void print_end(FILE *out, const jsi_status *status) {
    if (status->state == JSI_CUT_SHORT)
        fprintf(out, "The job was cut short at %s: ", MOMENT(status->time_ns));
    else
        fprintf(out, status->first_failure ? "The job failed after %s: " : "The job finished after %s.\n",
                TIME(status->time_ns));
    if (status->first_failure)
        print_failure(out, status->first_failure);
    else if (status->state == JSI_CUT_SHORT)
        fputs("it was killed, or its data stopped arriving.\n", out);
}

static void print_lead(FILE *out, const void *result) {
    const jsi_status *status = result;
    switch (status->state) {
    case JSI_RUNNING: fprintf(out, "The job is running, %s after its start.\n", TIME(status->time_ns)); break;
    case JSI_FINISHED:
    case JSI_CUT_SHORT: print_end(out, status); break;
    default: print_standstill(out, status);
    }
}

static const char *advice_on(const jsi_status *status) {
    const jsi_position *first = &status->per_origin.items[0].position;
    if (status->suspicion == JSI_MISMATCHED_COLLECTIVES)
        return "Look for a path on which that rank skips a collective, such as a return after an error, or on which "
               "the others make one more.";
    if (first->in_call)
        return "Check that each of these calls has its match, with the same tag and communicator, in an order that "
               "does not need buffering.";
    if (first->activity == JSI_ACTIVITY_COMPUTING)
        return "Look there for a loop that does not end, such as one that waits for convergence or compares with a "
               "NaN.";
    return "Look at what that rank was doing, and at its host: a file system, a lock, or a path that skips a call.";
}

static void print_details(FILE *out, const void *result) {
    const jsi_status *status = result;
    if (status->state == JSI_FINISHED) return;
    if (status->per_origin.count) fputc('\n', out);
    JSI_EACH (rank, status->per_origin)
        if (rank < status->per_origin.items + SHOWN_ORIGINS)
            fprintf(out, "  %s %s %s\n", name_of(rank).text,
                    rank->position.activity == JSI_ACTIVITY_ENDED ? "has" : "is", place_of(&rank->position, rank).text);
    JSI_EACH (each, status->unentered)
        if (each < status->unentered.items + SHOWN_ORIGINS)
            fprintf(out,
                    "\nCollective %s%s of NCCL's communicator %08x, which has %s, was entered by %s but not by %s.\n",
                    COUNT(each->number), each->call ? jsi_phrase(" (%s)", each->call).text : "", each->communicator,
                    COUNTED(each->size, "member"), RANKS(each->entered_ranks), RANKS(each->ranks));
    if (!status->unentered.count && status->suspects.count && status->suspicion == JSI_MISSING_FROM_COLLECTIVE)
        fprintf(out, "\nMissing from a collective in which others wait: %s.\n", RANKS(status->suspects));
    jsi_text_table table = {"Where the ranks were last seen, and for how long they had finished no call",
                            .max_rows = SHOWN_GROUPS};
    JSI_EACH (group, status->groups)
        JSI_ROW(table, {"ranks", jsi_as_ranges(&group->ranks)}, {"for", jsi_as_time(group->position.for_ns)},
                {"where", place_of(&group->position, NULL)});
    jsi_print_table(out, &table);
    if (status->per_origin.count) fprintf(out, "\n%s\n", advice_on(status));
}

static const void *run(jsi_query *query, jsi_error *error) {
    query->goes_on = query->values[WATCH].on && jsi_is_running(query->jobs[0]);
    return (void)error, jsi_find_status(query->jobs[0], query->extent);
}

const jsi_command jsi_status_command = {
    "status",
    "What each rank is doing, or was doing at the end, and whom a hung job waits for.",
    run,
    describe,
    print_lead,
    print_details,
    .csv_list = "per_rank",
    .options = {[WATCH] = {"--watch", JSI_TAKES_NOTHING, .help = "Report again every 2 s, until the job has ended."}}};
