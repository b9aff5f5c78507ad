#include "aggregate/hang/steps.h"

#include "aggregate/run/engine.h"

typedef struct {
    const jsi_states *states;
    const jsi_rank_set *ranks;
    uint64_t other_site;
} pass_context;

typedef struct {
    uint64_t key;   /* its id */
    double surplus; /* of the passes to it over those from it, which is 1 for the last call that was finished */
    double onward;  /* passes from it to the present site */
} site_row;

static void map_rank(jsi_stream *stream, jsi_table *out, const void *argument) {
    const pass_context *context = argument;
    uint32_t site = jsi_state_of(stream->job, context->states, stream->rank->rank)->state.site;
    jsi_past_steps *past = jsi_table_row(out, stream->rank->rank);
    jsi_table sites = JSI_KEYED(site_row, jsi_keep_first);
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        JSI_EACH (edge, record->epoch.edges) {
            ((site_row *)jsi_table_row(&sites, edge->site))->surplus += (double)edge->count;
            site_row *from = jsi_table_row(&sites, edge->from);
            from->surplus -= (double)edge->count;
            if (edge->site == site) from->onward += (double)edge->count;
            if (edge->from == site && edge->count)
                past->longest_step_ns = fmax(past->longest_step_ns, fmax(edge->compute_ns / (double)edge->count, 1));
        }
    }
    JSI_EACH_ROW (site_row, each, sites) {
        if (each->surplus > 0) past->arrivals += each->onward;
        past->follows_other |=
            each->onward > 0 && each->key && jsi_stream_site_key(stream, (uint32_t)each->key) == context->other_site;
    }
    jsi_table_free(&sites);
}

static bool takes(const jsi_rank *rank, const void *context) {
    return jsi_rank_set_has(((const pass_context *)context)->ranks, rank->rank);
}

jsi_table jsi_read_past_steps(const jsi_job *job, const jsi_states *states, const jsi_rank_set *ranks,
                              uint64_t other_site) {
    jsi_table past = JSI_KEYED(jsi_past_steps, jsi_keep_first);
    jsi_pass pass = {"Reading past steps",
                     JSI_WANT(EPOCH),
                     map_rank,
                     &(pass_context){states, ranks, other_site},
                     takes,
                     .whole_run = true,
                     .span = &(jsi_span){0, job->until_ns}};
    jsi_run_pass(job, &pass, &past, 1);
    return past;
}
