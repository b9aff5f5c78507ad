#include "aggregate/profile/polling.h"

#include "aggregate/symbols/symbols.h"

typedef struct {
    uint64_t key; /* of the function that polls */
    double polling_ns, sampled_ns;
} loop_row;

static loop_row *loop_at(const jsi_job *job, const jsi_table *loops, uint64_t path_key) {
    const jsi_frame *frame = loops->count ? jsi_program_frame(job, path_key) : NULL;
    return frame ? jsi_table_find(loops, frame->function_key) : NULL;
}

jsi_table jsi_find_polling_loops(jsi_stream *stream, jsi_window_reason reason) {
    jsi_table loops = JSI_KEYED(loop_row, jsi_keep_first);
    jsi_totals totals = jsi_read_totals(stream);
    double between_calls_ns = jsi_total_compute_ns(&totals.rank), weight_ns = 0;
    for (uint32_t id = 0; id < totals.sites.count; id++) {
        double polling_ns = totals.sites.items[id].polling_ns;
        const jsi_frame *frame = polling_ns > 0 ? jsi_site_frame(stream->job, jsi_stream_site_key(stream, id)) : NULL;
        if (frame) ((loop_row *)jsi_table_row(&loops, frame->function_key))->polling_ns += polling_ns;
        between_calls_ns += polling_ns;
    }
    free(totals.sites.items);
    if (!loops.count) return loops;

    jsi_stream_rewind(stream, JSI_WANT(SAMPLE));
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        const jsi_sample *sample = &record->sample;
        if (!jsi_is_sample_of(record, reason) ||
            (sample->flags & (JSI_SAMPLE_MAIN | JSI_SAMPLE_IN_MPI)) != JSI_SAMPLE_MAIN)
            continue;
        loop_row *loop = loop_at(stream->job, &loops, jsi_stream_path_key(stream, sample->path));
        weight_ns += (double)sample->weight_ns / record->window.chance;
        if (loop) loop->sampled_ns += (double)sample->weight_ns / record->window.chance;
    }
    JSI_EACH_ROW (loop_row, loop, loops) loop->sampled_ns *= between_calls_ns / weight_ns;
    return loops;
}

double jsi_computing_share(const jsi_job *job, const jsi_table *loops, uint64_t path_key) {
    /* Some is always left, so that a rank whose samples all fell in the loop still has its computing placed. */
    const double least_share = 0.001;
    const loop_row *loop = loop_at(job, loops, path_key);
    return loop ? fmax(1 - loop->polling_ns / loop->sampled_ns, least_share) : 1;
}
