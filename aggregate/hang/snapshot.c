#include "aggregate/hang/snapshot.h"

static bool is_hung(jsi_snapshot *snapshot) {
    size_t live = 0;
    uint64_t since_ns = 0;
    JSI_EACH (rank, snapshot->ranks) {
        if (!rank->live) continue;
        uint64_t still_ns = JSI_MIN(rank->state.for_ns, rank->state.idle_ns);
        if (still_ns < JSI_HANG_NS) return false;
        since_ns = JSI_MAX(since_ns, jsi_minus_or_zero(rank->state.time_ns, still_ns));
        live++;
    }
    snapshot->still_since_ns = since_ns;
    return live > 0;
}

static jsi_job_state state_of(const jsi_job *job, jsi_snapshot *snapshot) {
    if (is_hung(snapshot)) return JSI_HUNG;
    bool all_ended = true, any_failed = false;
    JSI_EACH (rank, snapshot->ranks) {
        all_ended &= jsi_is_orderly(rank->state.ending);
        any_failed |= rank->state.ending == JSI_ENDED_ABORTED || rank->state.ending == JSI_ENDED_SIGNALLED;
    }
    if (all_ended) return JSI_FINISHED;
    uint64_t last_unix_ns = job->start_unix_ns + job->end_ns;
    bool fresh =
        job->opened_unix_ns < last_unix_ns + JSI_SILENCE_NS && last_unix_ns < job->opened_unix_ns + JSI_SILENCE_NS;
    return !any_failed && (fresh || job->until_ns < job->end_ns) ? JSI_RUNNING : JSI_CUT_SHORT;
}

jsi_snapshot jsi_take_snapshot(const jsi_job *job) {
    jsi_snapshot snapshot = {.ranks = jsi_read_states(job)};
    snapshot.state = state_of(job, &snapshot);
    if (snapshot.state != JSI_HUNG) return snapshot;
    snapshot.blame = jsi_find_suspects(job, &snapshot.ranks);
    JSI_EACH (rank, snapshot.ranks)
        if (jsi_is_waiting(rank) && !jsi_rank_set_has(&snapshot.blame.suspects, rank->rank))
            jsi_add_rank(&snapshot.waiting, rank->rank);
    jsi_keep_ranks(job, snapshot.waiting);
    if (job->ranks.count < job->rank_count) JSI_WARN(job, HANG_WITHOUT_ALL_RANKS);
    return snapshot;
}
