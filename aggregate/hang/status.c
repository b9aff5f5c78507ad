#include "aggregate/hang/status.h"

#include "aggregate/open/health.h"

/* Origins that are described one by one. */
enum { MAX_ORIGIN_ROWS = 16 };
/* A rank outside MPI that has used no CPU and moved no data for this long is asleep. */
static const uint64_t ASLEEP_NS = JSI_S;
/* A state older than this says little about the moment that was asked for. */
static const uint64_t STALE_NS = 2 * JSI_S;

static jsi_activity activity_of(const jsi_rank_snapshot *rank) {
    if (!rank->known) return JSI_ACTIVITY_UNKNOWN;
    if (jsi_is_orderly(rank->state.ending)) return JSI_ACTIVITY_ENDED;
    if (!rank->live) return JSI_ACTIVITY_GONE;
    if (rank->state.stopped) return JSI_ACTIVITY_NOT_MEASURED;
    if (rank->state.in_call) return JSI_ACTIVITY_IN_MPI;
    return rank->state.idle_ns >= ASLEEP_NS ? JSI_ACTIVITY_ASLEEP : JSI_ACTIVITY_COMPUTING;
}

static bool is_under_way(const jsi_rank_snapshot *rank) {
    return rank->known && !jsi_is_orderly(rank->state.ending) && !rank->state.stopped;
}

static bool is_in_call(const jsi_rank_snapshot *rank) { return is_under_way(rank) && rank->state.in_call; }

static jsi_position position_of(const jsi_job *job, const jsi_rank_snapshot *rank) {
    jsi_position at = {activity_of(rank), .awaited = {JSI_NO_PEER, JSI_NO_TAG}, .for_ns = NAN,
                       .ended = rank->state.ending};
    if (!is_under_way(rank)) return at;
    *(rank->state.in_call ? &at.in_call : &at.after_call) = rank->site ? jsi_site_function(job, rank->site) : NULL;
    at.frame = jsi_program_frame(job, jsi_snapshot_path(job, rank));
    at.for_ns = (double)rank->state.for_ns;
    if (rank->state.in_call && rank->state.awaited_count) at.awaited = rank->state.awaited[0];
    return at;
}

static jsi_rank_status status_of(const jsi_job *job, const jsi_snapshot *snapshot, uint32_t number) {
    const jsi_rank_snapshot missing = {.state.ending = JSI_ENDED_MISSING},
                            *found = jsi_state_of(job, &snapshot->ranks, number);
    const jsi_rank_snapshot *rank = found ? found : &missing;
    const jsi_state *state = &rank->state;
    jsi_rank_status row = {number,
                           jsi_host_of(job, number),
                           position_of(job, rank),
                           rank->known ? (double)state->time_ns : NAN,
                           .has_code = jsi_has_failed(state->ending, state->ending_code) && !rank->error,
                           .code = (int32_t)state->ending_code,
                           .error = rank->error ? jsi_job_text(job, rank->error) : NULL};
    if (rank->failed_call && !is_in_call(rank)) row.position.in_call = jsi_job_text(job, rank->failed_call);
    for (uint32_t i = 0; is_in_call(rank) && i < state->awaited_count; i++)
        JSI_APPEND(job, row.peers, state->awaited[i].peer);
    return row;
}

static void add_to_group(const jsi_job *job, jsi_table *groups, const jsi_rank_snapshot *rank) {
    uint64_t place = is_under_way(rank) ? jsi_hash_pair(rank->site, is_in_call(rank) ? 1 : rank->path) : 0;
    jsi_status_group *group = jsi_table_row(groups, jsi_hash_pair(activity_of(rank), place + rank->state.ending));
    jsi_position own = position_of(job, rank), *common = &group->position;
    if (!group->ranks.count) *common = own;
    jsi_add_rank(&group->ranks, rank->rank);
    if (own.awaited.peer != common->awaited.peer) common->awaited.peer = JSI_NO_PEER;
    if (own.awaited.tag != common->awaited.tag) common->awaited.tag = JSI_NO_TAG;
    common->for_ns = fmax(common->for_ns, own.for_ns);
}

/* The few that differ are what one looks for. */
static int smallest_first(const void *left, const void *right) {
    const jsi_status_group *a = left, *b = right;
    int order = JSI_ORDER(jsi_rank_set_size(&a->ranks), jsi_rank_set_size(&b->ranks));
    return order ? order : JSI_ORDER(a->ranks.items[0].first, b->ranks.items[0].first);
}

static void list_groups(const jsi_job *job, const jsi_snapshot *snapshot, jsi_status *status) {
    jsi_table groups = JSI_KEYED(jsi_status_group, jsi_keep_first);
    JSI_EACH (rank, job->ranks)
        if (rank->in_scope) add_to_group(job, &groups, jsi_state_of(job, &snapshot->ranks, rank->rank));
    JSI_TAKE_ROWS(job, status->groups, groups);
    JSI_SORT(status->groups, smallest_first);
    JSI_EACH (group, status->groups) jsi_keep_ranks(job, group->ranks);
}

static const jsi_rank_status *first_failure(const jsi_job *job, const jsi_snapshot *snapshot) {
    const jsi_rank_snapshot *first = NULL;
    JSI_EACH (rank, snapshot->ranks)
        if (jsi_has_failed(rank->state.ending, rank->state.ending_code) &&
            (!first || rank->state.time_ns < first->state.time_ns))
            first = rank;
    if (!first) return NULL;
    jsi_rank_status *row = JSI_RESULT(job, jsi_rank_status);
    *row = status_of(job, snapshot, first->rank);
    return row;
}

/* Only the newest state is saved every second. Of the earlier ones, each summary chunk keeps one. */
static void warn_of_stale_states(const jsi_job *job, const jsi_snapshot *snapshot) {
    jsi_rank_set stale = {0};
    JSI_EACH (rank, job->ranks) {
        const jsi_rank_snapshot *seen = jsi_state_of(job, &snapshot->ranks, rank->rank);
        if (rank->end_ns > job->until_ns && (!seen->known || seen->state.time_ns + STALE_NS < job->until_ns))
            jsi_add_rank(&stale, rank->rank);
    }
    jsi_warn_of_ranks(job, JSI_WARN_STALE_STATE, &stale);
}

const jsi_status *jsi_find_status(const jsi_job *job, jsi_extent extent) {
    jsi_snapshot snapshot = jsi_take_snapshot(job);
    warn_of_stale_states(job, &snapshot);
    jsi_read_only_notes(job);
    jsi_status *status = JSI_RESULT(job, jsi_status);
    *status = (jsi_status){snapshot.state,
                           (double)job->until_ns,
                           jsi_stands_still(snapshot.state) ? (double)snapshot.still_since_ns : NAN,
                           snapshot.blame.suspects,
                           snapshot.blame.origins,
                           snapshot.blame.suspicion,
                           snapshot.blame.is_ahead,
                           snapshot.unentered,
                           .first_failure = first_failure(job, &snapshot)};
    JSI_EACH_RANK (rank, status->origins)
        if (status->per_origin.count < MAX_ORIGIN_ROWS)
            JSI_APPEND(job, status->per_origin, status_of(job, &snapshot, rank));
    list_groups(job, &snapshot, status);
    jsi_rank_set listed = extent == JSI_WHOLE ? jsi_listed_ranks(job) : (jsi_rank_set){0};
    JSI_EACH_RANK (rank, listed) JSI_APPEND(job, status->per_rank, status_of(job, &snapshot, rank));
    return status;
}
