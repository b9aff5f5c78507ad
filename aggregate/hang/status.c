#include "aggregate/hang/status.h"

#include "aggregate/hang/snapshot.h"
#include "aggregate/run/warnings.h"

#include <math.h>

/* Origins that are described one by one. */
enum { MAX_ORIGIN_ROWS = 16 };
/* A rank outside MPI that has used no CPU and moved no data for this long is asleep. */
static const uint64_t ASLEEP_NS = JSI_S;
/* A state older than this says little about the moment that was asked for. */
static const uint64_t STALE_NS = 2 * JSI_S;

typedef struct {
    uint64_t key;
    const jsi_rank_snapshot *first;
    jsi_rank_set ranks;
    bool one_peer, one_tag;
    double longest_ns;
} group_row;

static const char *activity_of(const jsi_rank_snapshot *rank) {
    if (!rank || !rank->known) return "unknown";
    if (jsi_is_orderly(rank->state.ending)) return "ended";
    if (!rank->live) return "gone";
    if (rank->state.stopped) return "not_measured";
    if (rank->state.in_call) return "in_mpi";
    return rank->state.idle_ns >= ASLEEP_NS ? "asleep" : "computing";
}

static bool is_under_way(const jsi_rank_snapshot *rank) {
    return rank->known && !jsi_is_orderly(rank->state.ending) && !rank->state.stopped;
}

static bool is_in_call(const jsi_rank_snapshot *rank) { return is_under_way(rank) && rank->state.in_call; }

static jsi_awaited first_awaited(const jsi_rank_snapshot *rank) {
    return is_in_call(rank) && rank->state.awaited_count ? rank->state.awaited[0]
                                                         : (jsi_awaited){JSI_NO_PEER, JSI_NO_TAG};
}

/* JSI_ANY_PEER and JSI_ANY_TAG are the same number. */
static json_t *peer_or_tag(int32_t value) {
    return value >= 0 ? json_integer(value) : value == JSI_ANY_PEER ? json_string("any") : json_null();
}

static void set_place(json_t *row, const jsi_job *job, const jsi_rank_snapshot *rank) {
    const char *call = is_under_way(rank) && rank->site ? jsi_site_function(job, rank->site) : NULL;
    const jsi_frame *frame = is_under_way(rank) ? jsi_program_frame(job, jsi_snapshot_path(job, rank)) : NULL;
    jsi_set(row, "activity", json_string(activity_of(rank)));
    jsi_set(row, "in_call", jsi_json_text(is_in_call(rank) ? call : NULL));
    jsi_set(row, "after_call", jsi_json_text(is_in_call(rank) ? NULL : call));
    jsi_set(row, "function", jsi_json_text(frame ? frame->function : NULL));
    jsi_set(row, "location", jsi_json_location(frame));
}

static json_t *rank_json(const jsi_job *job, const jsi_snapshot *snapshot, uint32_t number) {
    const jsi_rank *known = jsi_job_rank(job, number);
    const jsi_rank_snapshot nothing = {0}, *rank = known ? jsi_snapshot_of(job, snapshot, number) : &nothing;
    json_t *row = json_object();
    jsi_set(row, "rank", json_integer(number));
    jsi_set(row, "host", jsi_json_text(known ? jsi_host_name(job, known) : NULL));
    set_place(row, job, rank);
    jsi_set(row, "peer", peer_or_tag(first_awaited(rank).peer));
    jsi_set(row, "tag", peer_or_tag(first_awaited(rank).tag));
    jsi_set(row, "for_s", jsi_json_seconds(is_under_way(rank) ? (double)rank->state.for_ns : NAN));
    jsi_set(row, "seen_s", jsi_json_seconds(rank->known ? (double)rank->state.time_ns : NAN));
    jsi_set(row, "ended", json_string(known ? jsi_ending_name(rank->state.ending) : "missing"));
    bool has_code =
        (rank->state.ending == JSI_ENDED_ABORTED && !rank->error) || rank->state.ending == JSI_ENDED_SIGNALLED;
    jsi_set(row, "code", has_code ? json_integer((int32_t)rank->state.ending_code) : json_null());
    jsi_set(row, "error", jsi_json_text(rank->error ? jsi_job_text(job, rank->error) : NULL));
    if (rank->failed_call && !is_in_call(rank))
        jsi_set(row, "in_call", jsi_json_text(jsi_job_text(job, rank->failed_call)));
    json_t *peers = json_array();
    for (uint32_t i = 0; is_in_call(rank) && i < rank->state.awaited_count; i++)
        jsi_append(peers, peer_or_tag(rank->state.awaited[i].peer));
    jsi_set(row, "peers", peers);
    return row;
}

static json_t *rank_rows(const jsi_job *job, const jsi_snapshot *snapshot, const jsi_rank_set *ranks, size_t most) {
    json_t *rows = json_array();
    JSI_EACH (range, *ranks)
        for (uint32_t rank = range->first; rank <= range->last && json_array_size(rows) < most; rank++)
            jsi_append(rows, rank_json(job, snapshot, rank));
    return rows;
}

static void add_to_group(jsi_table *groups, const jsi_rank_snapshot *rank) {
    uint64_t place = is_under_way(rank) ? jsi_hash_pair(rank->site, is_in_call(rank) ? 1 : rank->path) : 0;
    group_row *group = jsi_table_row(groups, jsi_hash_text(activity_of(rank), place + rank->state.ending));
    if (!group->first) *group = (group_row){group->key, rank, .one_peer = true, .one_tag = true};
    jsi_need(jsi_rank_set_add(&group->ranks, rank->rank, rank->rank));
    group->one_peer &= first_awaited(rank).peer == first_awaited(group->first).peer;
    group->one_tag &= first_awaited(rank).tag == first_awaited(group->first).tag;
    group->longest_ns = fmax(group->longest_ns, (double)rank->state.for_ns);
}

/* The few that differ are what one looks for. */
static int smallest_first(const void *left, const void *right) {
    const group_row *a = left, *b = right;
    int order = JSI_ORDER(jsi_rank_set_size(&a->ranks), jsi_rank_set_size(&b->ranks));
    return order ? order : JSI_ORDER(a->first->rank, b->first->rank);
}

static json_t *groups_json(const jsi_job *job, const jsi_snapshot *snapshot) {
    jsi_table groups = JSI_KEYED(group_row, jsi_keep_first);
    JSI_EACH (rank, job->ranks)
        if (rank->in_scope) add_to_group(&groups, jsi_snapshot_of(job, snapshot, rank->rank));
    jsi_table_sort(&groups, smallest_first);
    json_t *rows = json_array();
    JSI_EACH_ROW (group_row, group, groups) {
        json_t *row = json_object();
        jsi_set(row, "ranks", jsi_json_ranks(&group->ranks));
        set_place(row, job, group->first);
        jsi_set(row, "peer", peer_or_tag(group->one_peer ? first_awaited(group->first).peer : JSI_NO_PEER));
        jsi_set(row, "tag", peer_or_tag(group->one_tag ? first_awaited(group->first).tag : JSI_NO_TAG));
        jsi_set(row, "for_s", jsi_json_seconds(is_under_way(group->first) ? group->longest_ns : NAN));
        jsi_set(row, "ended", json_string(jsi_ending_name(group->first->state.ending)));
        jsi_append(rows, row);
        jsi_rank_set_free(&group->ranks);
    }
    jsi_table_free(&groups);
    return rows;
}

/* The rank that was the first to abort or to get a signal. */
static json_t *first_failure(const jsi_job *job, const jsi_snapshot *snapshot) {
    const jsi_rank_snapshot *first = NULL;
    JSI_EACH_ROW (jsi_rank_snapshot, rank, snapshot->ranks)
        if ((rank->state.ending == JSI_ENDED_ABORTED || rank->state.ending == JSI_ENDED_SIGNALLED) &&
            (!first || rank->state.time_ns < first->state.time_ns))
            first = rank;
    return first ? rank_json(job, snapshot, first->rank) : json_null();
}

/* Only the newest state is saved every second. Of the earlier ones, each summary chunk keeps one. */
static void warn_of_stale_states(jsi_job *job, const jsi_snapshot *snapshot) {
    jsi_rank_set stale = {0};
    JSI_EACH (rank, job->ranks) {
        const jsi_rank_snapshot *seen = jsi_snapshot_of(job, snapshot, rank->rank);
        if (rank->end_ns > job->until_ns && (!seen->known || seen->state.time_ns + STALE_NS < job->until_ns))
            jsi_need(jsi_rank_set_add(&stale, rank->rank, rank->rank));
    }
    jsi_warn_of_ranks(job, &stale, "no state was kept from just before --until, so an older one is shown, or none");
    jsi_rank_set_free(&stale);
}

json_t *jsi_status(jsi_job *job, jsi_extent extent) {
    static const char *const states[] = {"running", "hung", "finished", "cut_short"};
    static const char *const suspicions[] = {"missing_from_collective", "end_of_chain", "cycle"};
    jsi_snapshot snapshot;
    jsi_take_snapshot(job, &snapshot);
    warn_of_stale_states(job, &snapshot);
    jsi_read_only_notes(job);
    json_t *result = json_object();
    jsi_set(result, "state", json_string(states[snapshot.state]));
    jsi_set(result, "time_s", jsi_json_seconds((double)job->until_ns));
    jsi_set(result, "hung_since_s",
            jsi_json_seconds(snapshot.state == JSI_HUNG ? (double)snapshot.still_since_ns : NAN));
    jsi_set(result, "suspects", jsi_json_ranks(&snapshot.suspects));
    jsi_set(result, "suspicion", snapshot.suspects.count ? json_string(suspicions[snapshot.suspicion]) : json_null());
    jsi_set(result, "origins", jsi_json_ranks(&snapshot.origins));
    jsi_set(result, "per_origin", rank_rows(job, &snapshot, &snapshot.origins, MAX_ORIGIN_ROWS));
    jsi_set(result, "first_failure", first_failure(job, &snapshot));
    jsi_set(result, "groups", groups_json(job, &snapshot));
    if (extent == JSI_WHOLE) {
        jsi_rank_set listed = jsi_listed_ranks(job);
        jsi_set(result, "per_rank", rank_rows(job, &snapshot, &listed, SIZE_MAX));
        jsi_rank_set_free(&listed);
    }
    jsi_snapshot_free(&snapshot);
    return result;
}
