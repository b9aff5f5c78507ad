#include "sampler/helper/state.h"

#include "sampler/calls/regions.h"
#include "sampler/core/process.h"

/* A thread that wakes now and then to look at a flag or a file uses less of a core than this. */
static const double WORKING_SHARE = 0.05;
/* After this long, it is worth finding out where a rank sleeps. */
static const uint64_t STANDING_NS = 2 * JSI_S;

static bool is_main(const jsi_thread *thread) { return (pid_t)JSI_LOAD(thread->id) == jsi_self.main_thread; }

static bool is_in_mpi(const jsi_tally *tally, const jsi_thread *thread) {
    jsi_place_kind kind = JSI_ACQUIRE(thread->place)->kind;
    bool polling = thread->number < tally->threads.count && tally->threads.items[thread->number].polling;
    return JSI_LOAD(thread->in_use) && (kind == JSI_IN_CALL || (kind == JSI_AFTER_FAILED_POLL && polling));
}

/* The main thread, unless only another is in MPI. */
static const jsi_thread *leading_thread(const jsi_tally *tally) {
    const jsi_thread *best = NULL;
    int best_score = -1;
    JSI_EACH_THREAD(thread) {
        int score = 2 * is_in_mpi(tally, thread) + is_main(thread);
        if (score > best_score) best = thread, best_score = score;
    }
    return best;
}

static const jsi_function *function_at(const jsi_place *place) {
    const jsi_edge *edge = jsi_edge_of(place);
    return edge ? &jsi_edges_wrappers()->functions[JSI_LOAD(edge->function)] : NULL;
}

/* A thread that waits in MPI spins, and on TCP it also reads and writes, so neither is work. Time in MPI-IO is. */
static bool did_work(const jsi_tally *tally, const jsi_epoch *epoch) {
    double length_ns = (double)(epoch->end_ns - epoch->begin_ns), other_ns = (double)epoch->metrics[JSI_OTHER_CPU_NS];
    bool moved_data =
        epoch->metrics[JSI_READ_BYTES] || epoch->metrics[JSI_WRITTEN_BYTES] || epoch->metrics[JSI_MAJOR_FAULTS];
    bool main_worked = moved_data || (double)epoch->metrics[JSI_MAIN_CPU_NS] > WORKING_SHARE * length_ns;
    JSI_EACH_THREAD(thread) {
        const jsi_place *place = JSI_ACQUIRE(thread->place);
        if (!is_in_mpi(tally, thread)) continue;
        if (!is_main(thread))
            other_ns -= length_ns;
        else
            main_worked = moved_data && place->kind == JSI_IN_CALL && jsi_is_file_call(function_at(place)->kind);
    }
    return main_worked || other_ns > WORKING_SHARE * length_ns;
}

void jsi_progress_update(jsi_progress *progress, const jsi_tally *tally, const jsi_epoch *epoch) {
    if (tally->progressed) progress->called_at_ns = epoch->end_ns;
    if (tally->progressed || did_work(tally, epoch)) progress->worked_at_ns = epoch->end_ns;
    /* A process that was stopped has not stood still of its own accord. */
    if (epoch->end_ns - epoch->begin_ns > STANDING_NS && !epoch->metrics[JSI_RUN_DELAY_NS])
        progress->worked_at_ns = epoch->end_ns;
}

/* False if the thread moved on meanwhile, and what was read may belong to different calls. */
static bool describe_call(const jsi_tally *tally, const jsi_thread *thread, jsi_state *state) {
    const jsi_place *place = JSI_ACQUIRE(thread->place);
    const jsi_function *function = function_at(place);
    state->in_call = function && is_in_mpi(tally, thread) && place->kind != JSI_AFTER_CALL;
    state->site = JSI_LOAD(place->site);
    jsi_edges_wrappers()->describe(thread, state->in_call ? function->awaits : JSI_AWAITS_NOTHING, state);
    return JSI_LOAD(JSI_ACQUIRE(thread->place)->site) == state->site;
}

void jsi_progress_describe(const jsi_progress *progress, const jsi_tally *tally, jsi_sampling *sampling,
                           jsi_state *state) {
    const jsi_thread *thread = leading_thread(tally);
    state->stopped = !jsi_is_measuring();
    if (state->stopped) return;
    state->for_ns = jsi_minus_or_zero(state->time_ns, JSI_MAX(progress->called_at_ns, jsi_region_began_ns()));
    state->idle_ns = jsi_minus_or_zero(state->time_ns, JSI_MAX(progress->worked_at_ns, jsi_region_began_ns()));
    if (thread && !describe_call(tally, thread, state)) state->communicator = state->awaited_count = 0;
    if (!state->in_call && state->idle_ns >= STANDING_NS) state->path = jsi_sampling_sleeping_path(sampling);
}

uint64_t jsi_computing_for_ns(const jsi_tally *tally, uint64_t now_ns) {
    const jsi_thread *thread = leading_thread(tally);
    if (!thread || is_in_mpi(tally, thread) || !jsi_is_measuring()) return 0;
    return jsi_minus_or_zero(now_ns, JSI_MAX(jsi_stretch_began_ns(thread, now_ns), jsi_region_began_ns()));
}
