#include "aggregate/hang/snapshot.h"

#include "aggregate/hang/mismatch.h"
#include "aggregate/hang/steps.h"

/* A rank stalls the job after this many times the longest that its step ever took. A step that it has not made before
 * is set against all the run so far, and may take a minute in any case. */
enum { STALL_FACTOR = 5 };
static const uint64_t MIN_NEW_STEP_NS = 60 * JSI_S;

/* Some thread of it computes or moves data, or it sleeps for something that will come. */
static bool can_go_on(const jsi_rank_snapshot *rank) {
    return rank->live && (rank->state.idle_ns < JSI_HANG_NS || rank->state.sleep_can_end);
}

static bool finishes_no_call(jsi_snapshot *snapshot) {
    size_t live = 0;
    JSI_EACH (rank, snapshot->ranks) {
        if (!rank->live) continue;
        if (rank->state.for_ns < JSI_HANG_NS) return false;
        snapshot->still_since_ns =
            JSI_MAX(snapshot->still_since_ns, jsi_minus_or_zero(rank->state.time_ns, rank->state.for_ns));
        live++;
    }
    return live > 0;
}

static bool is_stalled(const jsi_job *job, const jsi_snapshot *snapshot) {
    jsi_table past = jsi_read_past_steps(job, &snapshot->ranks, &snapshot->blame.origins, 0);
    bool stalled = false;
    JSI_EACH_ROW (jsi_past_steps, steps, past) {
        const jsi_state *state = &jsi_state_of(job, &snapshot->ranks, (uint32_t)steps->key)->state;
        double step_ns = state->calls_go_on ? 0
                         : steps->longest_step_ns > 0
                             ? steps->longest_step_ns
                             : fmax((double)snapshot->still_since_ns, (double)MIN_NEW_STEP_NS / STALL_FACTOR);
        stalled |= !state->in_call && (double)state->for_ns > STALL_FACTOR * step_ns;
    }
    jsi_table_free(&past);
    return stalled;
}

/* A job hangs only where its waits cannot end. JSI_RUNNING stands for anything else. */
static jsi_job_state standstill_of(const jsi_job *job, jsi_snapshot *snapshot) {
    if (!finishes_no_call(snapshot)) return JSI_RUNNING;
    snapshot->unentered = jsi_find_unentered(job, &snapshot->ranks);
    bool on_devices = snapshot->unentered.count;
    if (on_devices)
        snapshot->blame = jsi_suspects_of_unentered(job, &snapshot->ranks, &snapshot->unentered);
    else if (!jsi_find_mismatch(job, &snapshot->ranks, &snapshot->blame))
        snapshot->blame = jsi_find_suspects(job, &snapshot->ranks);
    bool some_wait = on_devices, can_end = false;
    JSI_EACH (rank, snapshot->ranks) {
        bool is_awaited = !snapshot->blame.origins.count || jsi_rank_set_has(&snapshot->blame.origins, rank->rank);
        some_wait |= jsi_is_waiting(rank) || (rank->live && rank->state.awaits_thread);
        /* Another thread of a rank that waits may yet send what all are waiting for, but NCCL's only spin. */
        can_end |=
            can_go_on(rank) && (on_devices ? is_awaited && !jsi_is_waiting(rank) : is_awaited || jsi_is_waiting(rank));
    }
    return !some_wait ? JSI_RUNNING : !can_end ? JSI_HUNG : is_stalled(job, snapshot) ? JSI_STALLED : JSI_RUNNING;
}

static bool is_fresh(const jsi_job *job) {
    uint64_t last_unix_ns = job->start_unix_ns + job->end_ns, silence_ns = jsi_silence_ns(job);
    return job->opened_unix_ns < last_unix_ns + silence_ns && last_unix_ns < job->opened_unix_ns + silence_ns;
}

bool jsi_is_running(const jsi_job *job) {
    JSI_EACH (rank, job->ranks)
        if (rank->ending == JSI_ENDED_UNKNOWN) return is_fresh(job);
    return false;
}

static jsi_job_state state_of(const jsi_job *job, jsi_snapshot *snapshot) {
    jsi_job_state standstill = standstill_of(job, snapshot);
    if (jsi_stands_still(standstill)) return standstill;
    snapshot->blame = (jsi_suspects){0};
    snapshot->unentered.count = 0;
    bool all_ended = true, any_failed = false;
    JSI_EACH (rank, snapshot->ranks) {
        all_ended &= jsi_is_orderly(rank->state.ending);
        any_failed |= rank->state.ending == JSI_ENDED_ABORTED || rank->state.ending == JSI_ENDED_SIGNALLED;
    }
    if (all_ended) return JSI_FINISHED;
    return !any_failed && (is_fresh(job) || job->until_ns < job->end_ns) ? JSI_RUNNING : JSI_CUT_SHORT;
}

jsi_snapshot jsi_take_snapshot(const jsi_job *job) {
    jsi_snapshot snapshot = {.ranks = jsi_read_states(job)};
    snapshot.state = state_of(job, &snapshot);
    if (!jsi_stands_still(snapshot.state)) return snapshot;
    JSI_EACH (rank, snapshot.ranks)
        if (jsi_is_waiting(rank) && !jsi_rank_set_has(&snapshot.blame.suspects, rank->rank))
            jsi_add_rank(&snapshot.waiting, rank->rank);
    jsi_keep_ranks(job, snapshot.waiting);
    if (job->ranks.count < job->rank_count) JSI_WARN(job, HANG_WITHOUT_ALL_RANKS);
    return snapshot;
}
