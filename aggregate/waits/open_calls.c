#include "aggregate/waits/open_calls.h"

#include "aggregate/hang/suspects.h"

/* A state is saved every second, so a shorter call may well have returned. */
static const uint64_t MIN_OPEN_NS = JSI_S;

static int32_t late_rank_of(const jsi_state *state, const jsi_suspects *blame) {
    if (!state->communicator)
        return state->awaited_count && state->awaited[0].peer >= 0 ? state->awaited[0].peer : JSI_NO_PEER;
    return jsi_rank_set_size(&blame->suspects) == 1 ? (int32_t)blame->suspects.items[0].first : JSI_NO_PEER;
}

void jsi_add_open_waits(const jsi_job *job, jsi_wait_tables *found) {
    if (jsi_all_ended_in_order(job) || job->until_ns < job->end_ns) return;
    jsi_states states = jsi_read_states(job);
    jsi_suspects blame = jsi_find_suspects(job, &states);
    jsi_table waits = jsi_wait_table();
    JSI_EACH (rank, states) {
        const jsi_state *state = &rank->state;
        const jsi_known_site *site = jsi_catalog_site(job->catalog, rank->site);
        if (!rank->live || !state->in_call || !site || state->for_ns < MIN_OPEN_NS ||
            !jsi_job_rank(job, rank->rank)->in_scope)
            continue;
        /* It is known to an epoch. Calls that began in the same one count alike. */
        uint64_t begin_ns = JSI_MAX(jsi_minus_or_zero(state->time_ns, state->for_ns), job->from_ns);
        double epochs = round((double)(job->start_unix_ns % JSI_EPOCH_NS + begin_ns) / JSI_EPOCH_NS);
        double time_ns = (double)(job->until_ns + job->start_unix_ns % JSI_EPOCH_NS) - epochs * JSI_EPOCH_NS;
        jsi_wait wait = {.site = rank->site,
                         .time_ns = time_ns,
                         .rank = rank->rank,
                         .late_rank = late_rank_of(state, &blame),
                         .pattern = jsi_pattern_of(site->kind),
                         .estimated = true};
        /* A loop of polls is in the summaries. */
        if (wait.pattern && site->kind != JSI_CALL_POLL) jsi_add_wait(&waits, wait, false);
    }
    if (job->workers->process == 0) jsi_hand_in_waits(found->waits, 0, &waits);
    jsi_table_free(&waits);
}
