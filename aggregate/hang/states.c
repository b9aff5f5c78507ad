#include "aggregate/hang/states.h"

#include "aggregate/parallel/gather.h"
#include "aggregate/run/engine.h"
#include "base/file_system.h"

uint64_t jsi_silence_ns(const jsi_job *job) {
    bool syncs_seldom = jsi_job_attribute(job, JSI_KEY_IN_STORE) && !jsi_path_is_on_this_host(job->folder);
    return syncs_seldom ? JSI_LONGEST_SILENCE_NS : JSI_SILENCE_NS;
}

static bool read_last_state(jsi_stream *stream, jsi_rank_snapshot *row) {
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        row->known = true;
        row->state = record->state;
    }
    return row->known;
}

static void find_state(jsi_stream *stream, jsi_table *out, const void *silence_ns) {
    const jsi_job *job = stream->job;
    const jsi_rank *rank = stream->rank;
    jsi_rank_snapshot *row = jsi_table_append(out);
    row->rank = rank->rank;
    jsi_stream_start_at(stream, jsi_minus_or_zero(JSI_MIN(rank->end_ns, job->until_ns), JSI_S));
    if (!read_last_state(stream, row)) {
        jsi_stream_start_at(stream, 0);
        read_last_state(stream, row);
    }
    row->live = !jsi_is_orderly(row->state.ending) && rank->end_ns + *(const uint64_t *)silence_ns >= job->until_ns;
    if (row->state.site) row->site = jsi_stream_site_key(stream, row->state.site);
    const char *error = row->state.ending == JSI_ENDED_ABORTED ? jsi_stream_attribute(stream, JSI_KEY_ERROR) : NULL;
    const char *call = error ? jsi_stream_attribute(stream, JSI_KEY_FAILED_CALL) : NULL;
    if (error) row->error = jsi_stream_text_key(stream, error);
    if (call) row->failed_call = jsi_stream_text_key(stream, call);
    if (row->state.path) row->path = jsi_stream_path_key(stream, row->state.path);
}

jsi_states jsi_read_states(const jsi_job *job) {
    jsi_table table = JSI_LIST(jsi_rank_snapshot);
    jsi_pass pass = {"Reading states",  JSI_WANT(STATE),
                     find_state,        &(uint64_t){jsi_silence_ns(job)},
                     .whole_run = true, .span = &(jsi_span){0, job->until_ns + 1}};
    jsi_run_pass(job, &pass, &table, 1);
    jsi_table_sort(&table, jsi_by_rank);
    jsi_states states;
    JSI_TAKE_ROWS(job, states, table);
    return states;
}

const jsi_rank_snapshot *jsi_state_of(const jsi_job *job, const jsi_states *states, uint32_t rank) {
    const jsi_rank *found = jsi_job_rank(job, rank);
    return found ? &states->items[jsi_rank_position(job, found)] : NULL;
}

uint64_t jsi_snapshot_path(const jsi_job *job, const jsi_rank_snapshot *rank) {
    const jsi_known_site *site = rank->state.in_call ? jsi_catalog_site(job->catalog, rank->site) : NULL;
    return site ? site->path : rank->path;
}
