#include "aggregate/hang/snapshot.h"

#include "aggregate/hang/suspects.h"
#include "aggregate/run/engine.h"
#include "aggregate/run/warnings.h"

/* A live rank's state is saved every second. One that has been silent this long is taken to be gone, which leaves
 * room for a slow file system and for a launcher that kills ranks one by one. */
static const uint64_t SILENCE_NS = 5 * JSI_S;

static bool read_last_state(jsi_stream *stream, jsi_rank_snapshot *row) {
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        row->known = true;
        row->state = record->state;
    }
    return row->known;
}

static void find_state(jsi_stream *stream, jsi_table *out, const void *context) {
    (void)context;
    const jsi_job *job = stream->job;
    const jsi_rank *rank = stream->rank;
    jsi_rank_snapshot *row = jsi_table_append(out);
    row->rank = rank->rank;
    jsi_stream_start_at(stream, jsi_minus_or_zero(JSI_MIN(rank->end_ns, job->until_ns), JSI_S));
    if (!read_last_state(stream, row)) {
        jsi_stream_start_at(stream, 0);
        read_last_state(stream, row);
    }
    row->live = !jsi_is_orderly(row->state.ending) && rank->end_ns + SILENCE_NS >= job->until_ns;
    if (row->state.site) row->site = jsi_stream_site_key(stream, row->state.site);
    const char *error = row->state.ending == JSI_ENDED_ABORTED ? jsi_stream_attribute(stream, JSI_KEY_ERROR) : NULL;
    const char *call = error ? jsi_stream_attribute(stream, JSI_KEY_FAILED_CALL) : NULL;
    if (error) row->error = jsi_stream_text_key(stream, error);
    if (call) row->failed_call = jsi_stream_text_key(stream, call);
    if (row->state.path) row->path = jsi_stream_path_key(stream, row->state.path);
}

static int by_rank(const void *a, const void *b) {
    return JSI_ORDER(((const jsi_rank_snapshot *)a)->rank, ((const jsi_rank_snapshot *)b)->rank);
}

static bool is_hung(jsi_snapshot *snapshot) {
    size_t live = 0;
    uint64_t since_ns = 0;
    JSI_EACH_ROW (jsi_rank_snapshot, rank, snapshot->ranks) {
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
    JSI_EACH_ROW (jsi_rank_snapshot, rank, snapshot->ranks) {
        all_ended &= jsi_is_orderly(rank->state.ending);
        any_failed |= rank->state.ending == JSI_ENDED_ABORTED || rank->state.ending == JSI_ENDED_SIGNALLED;
    }
    if (all_ended) return JSI_FINISHED;
    uint64_t last_unix_ns = job->start_unix_ns + job->end_ns;
    bool fresh = job->opened_unix_ns < last_unix_ns + SILENCE_NS && last_unix_ns < job->opened_unix_ns + SILENCE_NS;
    return !any_failed && (fresh || job->until_ns < job->end_ns) ? JSI_RUNNING : JSI_CUT_SHORT;
}

void jsi_take_snapshot(jsi_job *job, jsi_snapshot *snapshot) {
    *snapshot = (jsi_snapshot){.ranks = JSI_LIST(jsi_rank_snapshot)};
    jsi_pass pass = {"Reading states", JSI_WANT(STATE), find_state, .whole_run = true,
                     .span = &(jsi_span){0, job->until_ns + 1}};
    jsi_run_pass(job, &pass, &snapshot->ranks, 1);
    jsi_table_sort(&snapshot->ranks, by_rank);
    snapshot->state = state_of(job, snapshot);
    if (snapshot->state != JSI_HUNG) return;
    jsi_find_suspects(job, snapshot);
    JSI_EACH_ROW (jsi_rank_snapshot, rank, snapshot->ranks)
        if (jsi_is_waiting(rank) && !jsi_rank_set_has(&snapshot->suspects, rank->rank))
            jsi_need(jsi_rank_set_add(&snapshot->waiting, rank->rank, rank->rank));
    if (job->ranks.count < job->rank_count)
        jsi_warn(job, "the ranks with data stand still, but those without may be computing");
}

void jsi_snapshot_free(jsi_snapshot *snapshot) {
    jsi_table_free(&snapshot->ranks);
    jsi_rank_set_free(&snapshot->suspects);
    jsi_rank_set_free(&snapshot->origins);
    jsi_rank_set_free(&snapshot->waiting);
}

const jsi_rank_snapshot *jsi_snapshot_of(const jsi_job *job, const jsi_snapshot *snapshot, uint32_t rank) {
    const jsi_rank *found = jsi_job_rank(job, rank);
    return found ? jsi_table_at(&snapshot->ranks, jsi_rank_position(job, found)) : NULL;
}

uint64_t jsi_snapshot_path(const jsi_job *job, const jsi_rank_snapshot *rank) {
    const jsi_known_site *site = rank->state.in_call ? jsi_catalog_site(job->catalog, rank->site) : NULL;
    return site ? site->path : rank->path;
}
