#include "sampler/helper/state.h"

#include "base/text.h"
#include "sampler/calls/regions.h"
#include "sampler/core/process.h"
#include "sampler/files/collector.h"

/* A thread that wakes now and then to look at a flag or a file uses less of a core than this. */
static const double WORKING_SHARE = 0.05;
/* After this long, it is worth finding out where a rank sleeps. */
static const uint64_t STANDING_NS = 2 * JSI_S;

/* A main thread that took turns at work and sleep for this long is the one for which the calls are made. */
enum { MIN_WORKING_EPOCHS = 5 };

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
    return edge ? jsi_function_at(JSI_LOAD(edge->function)) : NULL;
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
    return main_worked || other_ns > WORKING_SHARE * length_ns || jsi_files_were_used();
}

/* Most MPIs spin while they wait, but some sleep, and only a look at the thread tells which. */
static void estimate_sleep_in_calls(jsi_progress *progress, const jsi_tally *tally, jsi_epoch *epoch) {
    const double weight = 0.25;
    const uint64_t *metrics = epoch->metrics, length_ns = epoch->end_ns - epoch->begin_ns;
    uint64_t asleep_ns = jsi_minus_or_zero(length_ns, metrics[JSI_MAIN_CPU_NS] + metrics[JSI_RUN_DELAY_NS]);
    const jsi_thread *thread = leading_thread(tally);
    if (!thread || !is_main(thread)) return;
    const jsi_place *place = JSI_ACQUIRE(thread->place);
    bool is_notable = (double)JSI_MIN(asleep_ns, metrics[JSI_MPI_NS]) >= WORKING_SHARE * (double)length_ns;
    if (is_notable && is_in_mpi(tally, thread)) {
        bool sleeps = jsi_sleep_of(jsi_self.main_thread) != JSI_AWAKE;
        if (JSI_ACQUIRE(thread->place) == place)
            progress->asleep_in_calls += weight * (sleeps - progress->asleep_in_calls);
    }
    if (jsi_self.is_worker || is_notable)
        epoch->metrics[JSI_MPI_ASLEEP_NS] =
            JSI_MIN(asleep_ns, (uint64_t)(progress->asleep_in_calls * (double)metrics[JSI_MPI_NS]));
}

/* Whether calls ended on other threads alone, which mostly did neither that nor anything else. */
static bool calls_are_delegated(const jsi_tally *tally, const jsi_epoch *epoch) {
    JSI_EACH_THREAD(thread) {
        /* NCCL's thread follows the device, whose steps are the rank's. */
        const jsi_edge *edge = jsi_edge_of(JSI_ACQUIRE(thread->place));
        if (edge && JSI_IS_NCCL(JSI_LOAD(edge->function))) return false;
        if (is_main(thread) && thread->number < tally->threads.count &&
            (tally->threads.items[thread->number].passes || is_in_mpi(tally, thread)))
            return false;
    }
    double other_ns = (double)jsi_minus_or_zero(epoch->metrics[JSI_OTHER_CPU_NS], epoch->metrics[JSI_MPI_NS]);
    return tally->progressed && other_ns < 2 * WORKING_SHARE * (double)(epoch->end_ns - epoch->begin_ns);
}

static void follow_main_thread(jsi_progress *progress, const jsi_tally *tally, jsi_epoch *epoch) {
    char path[64], status[4096];
    uint64_t before = progress->main_sleeps;
    if (!calls_are_delegated(tally, epoch)) {
        progress->main_sleeps = 0;
        if (tally->progressed) progress->main_working_epochs = 0;
        return;
    }
    if ((double)epoch->metrics[JSI_MAIN_CPU_NS] < WORKING_SHARE * (double)(epoch->end_ns - epoch->begin_ns)) return;
    jsi_print(path, sizeof path, "/proc/self/task/%d/status", jsi_self.main_thread);
    jsi_read_small_file(path, status, sizeof status);
    progress->main_sleeps = jsi_number_after(status, "\nvoluntary_ctxt_switches:");
    progress->main_worked_at_ns = epoch->end_ns;
    if (before) epoch->metrics[JSI_WORK_STEPS] = jsi_minus_or_zero(progress->main_sleeps, before);
    if (epoch->metrics[JSI_WORK_STEPS]) progress->main_working_epochs++, progress->main_stepped_at_ns = epoch->end_ns;
}

/* Calls that go on are no progress if all that they did was to serve a thread that ends no step. */
static bool main_has_stopped(const jsi_progress *progress, uint64_t now_ns) {
    return progress->main_working_epochs >= MIN_WORKING_EPOCHS && now_ns > progress->main_stepped_at_ns + STANDING_NS;
}

void jsi_progress_update(jsi_progress *progress, const jsi_tally *tally, jsi_threads *threads, jsi_epoch *epoch) {
    estimate_sleep_in_calls(progress, tally, epoch);
    follow_main_thread(progress, tally, epoch);
    if (tally->progressed) progress->called_at_ns = epoch->end_ns;
    if (tally->progressed || did_work(tally, epoch)) progress->worked_at_ns = epoch->end_ns;
    if (epoch->end_ns > progress->worked_at_ns + STANDING_NS && epoch->end_ns > progress->looked_at_ns + STANDING_NS) {
        progress->looked_at_ns = epoch->end_ns;
        if (jsi_threads_work_unseen(threads)) progress->worked_at_ns = epoch->end_ns;
    }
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
    const jsi_wrappers *mpi = JSI_ACQUIRE(jsi_mpi_wrappers);
    if (mpi) mpi->describe(thread, state->in_call ? function->awaits : JSI_AWAITS_NOTHING, state);
    return JSI_LOAD(JSI_ACQUIRE(thread->place)->site) == state->site;
}

void jsi_progress_describe(jsi_progress *progress, const jsi_tally *tally, jsi_sampling *sampling, jsi_state *state) {
    const jsi_thread *thread = leading_thread(tally);
    state->stopped = !jsi_is_measuring();
    if (state->stopped) return;
    state->for_ns = jsi_minus_or_zero(state->time_ns, JSI_MAX(progress->called_at_ns, jsi_region_began_ns()));
    state->idle_ns = jsi_minus_or_zero(state->time_ns, JSI_MAX(progress->worked_at_ns, jsi_region_began_ns()));
    if (thread && !describe_call(tally, thread, state)) state->communicator = state->awaited_count = 0;
    if (main_has_stopped(progress, state->time_ns)) {
        *state = (jsi_state){state->time_ns,
                             state->ending,
                             state->ending_code,
                             .calls_go_on = true,
                             .for_ns = state->time_ns - progress->main_stepped_at_ns,
                             .idle_ns = state->time_ns - progress->main_worked_at_ns};
    }
    if (state->in_call || state->for_ns < STANDING_NS) return;
    /* As the process ends, its main thread may be in our handler. */
    if (state->ending == JSI_ENDED_UNKNOWN) progress->sleep = jsi_sleep_of(jsi_self.main_thread);
    state->sleep_can_end = progress->sleep == JSI_SLEEPS_FOR_NOW;
    state->awaits_thread = progress->sleep == JSI_SLEEPS_ON_THREAD;
    state->path = jsi_sampling_sleeping_path(sampling);
    if (!state->path && sampling->last_main_ns + state->for_ns > state->time_ns) state->path = sampling->last_main_path;
}

uint64_t jsi_computing_for_ns(const jsi_tally *tally, uint64_t now_ns) {
    const jsi_thread *thread = leading_thread(tally);
    if (!thread || is_in_mpi(tally, thread) || !jsi_is_measuring()) return 0;
    return jsi_minus_or_zero(now_ns, JSI_MAX(jsi_interval_began_ns(thread, now_ns), jsi_region_began_ns()));
}
