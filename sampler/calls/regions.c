#include "sampler/calls/regions.h"

#include "sampler/calls/edges.h"
#include "sampler/calls/peers.h"
#include "sampler/core/notes.h"
#include "sampler/core/process.h"

#include <errno.h>
#include <unistd.h>

/* Samples are sorted out every 12 ms, so this lasts for regions of a few microseconds. */
enum { REMEMBERED_CHANGES = 4096 };
/* The helper rests only this long after a start, so that waking it costs a program of short regions nothing. */
static const uint64_t WORTH_A_REST_NS = 50 * JSI_MS;
/* A helper that takes longer to wake is left behind. */
static const uint64_t LONGEST_WAKING_NS = 100 * JSI_MS;

typedef enum { WORKING, RESTING, WANTED } helper_state;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static enum { NOT_ASKED, ASKED_TO_START, ASKED_TO_STOP } asked;
static bool recording;
static unsigned waking_threads;
static uint32_t helper; /* a helper_state, and a futex */
static uint64_t began_ns, ended_ns;
static uint64_t changes_ns[REMEMBERED_CHANGES], change_count; /* stops at even places, and starts at odd ones */
static uint64_t trimmed_at_ns;                                /* the measured time that epochs have covered */

int64_t jsi_ticks_offset; /* as jsi_measuring.offset_ns */

uint64_t jsi_region_began_ns(void) { return JSI_LOAD(began_ns); }
uint64_t jsi_region_ended_ns(void) { return JSI_LOAD(ended_ns); }

static uint64_t measured_at(uint64_t steady_ns) {
    int64_t offset = JSI_ACQUIRE(jsi_measuring.offset_ns);
    return offset < 0 ? (uint64_t)~offset : jsi_minus_or_zero(steady_ns, (uint64_t)offset);
}

uint64_t jsi_measured_ns(void) { return measured_at(jsi_now_ns()); }

static void switch_ticks(bool on) {
    uint64_t ticks = jsi_ticks(), measured = JSI_MIN(jsi_measured_ticks(ticks), ticks);
    JSI_STORE(jsi_ticks_offset, on ? (int64_t)(ticks - measured) : ~(int64_t)measured);
}

static void change(bool on, uint64_t steady_ns) {
    uint64_t measured_ns = measured_at(steady_ns), time_ns = steady_ns - jsi_self.origin_ns;
    changes_ns[change_count % REMEMBERED_CHANGES] = time_ns;
    JSI_STORE(change_count, change_count + 1);
    JSI_STORE(*(on ? &began_ns : &ended_ns), time_ns);
    JSI_STORE(*(on ? &jsi_measuring.started_at_ticks : &jsi_measuring.stopped_at_ticks), jsi_ticks());
    JSI_RELEASE(jsi_measuring.offset_ns, on ? (int64_t)(steady_ns - measured_ns) : ~(int64_t)measured_ns);
    switch_ticks(on);
    if (change_count == 1)
        jsi_take_note(0,
                      "measuring was stopped for a time (--start-stopped, MPI_Pcontrol or omp_control_tool); figures "
                      "cover the measured time only, and nothing is known of the rest");
}

static void wake_helper(void) {
    uint64_t deadline_ns = jsi_now_ns() + LONGEST_WAKING_NS;
    JSI_RELEASE(helper, WANTED);
    waking_threads++;
    pthread_mutex_unlock(&lock);
    jsi_ring_helper();
    while (JSI_ACQUIRE(helper) == WANTED && jsi_now_ns() < deadline_ns) jsi_wait_while(&helper, WANTED, deadline_ns);
    pthread_mutex_lock(&lock);
    waking_threads--;
}

static void start(void) {
    if (JSI_LOAD(helper) != WORKING) wake_helper();
    if (jsi_is_measuring()) return;
    jsi_count_traffic(true);
    change(true, jsi_now_ns());
}

static void stop(void) {
    change(false, jsi_now_ns());
    jsi_count_traffic(false);
    jsi_forget_likely_edges();
    if (ended_ns - began_ns >= WORTH_A_REST_NS) jsi_ring_helper();
}

void jsi_set_measuring(bool on) {
    /* The child of a fork has no helper, and may have inherited the lock. */
    if (JSI_ACQUIRE(recording) && getpid() != jsi_self.pid) return;
    int saved_errno = errno;
    pthread_mutex_lock(&lock);
    asked = on ? ASKED_TO_START : ASKED_TO_STOP;
    if (recording && on != jsi_is_measuring()) (on ? start : stop)();
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
}

void jsi_regions_begin(void) {
    pthread_mutex_lock(&lock);
    bool on = asked == NOT_ASKED ? !jsi_self.settings.start_stopped : asked == ASKED_TO_START;
    change_count = trimmed_at_ns = began_ns = ended_ns = jsi_measuring.started_at_ticks =
        jsi_measuring.stopped_at_ticks = 0;
    JSI_RELEASE(jsi_measuring.offset_ns, (int64_t)jsi_self.origin_ns);
    JSI_RELEASE(helper, on ? WORKING : RESTING);
    switch_ticks(true);
    if (!on) change(false, jsi_self.origin_ns);
    jsi_count_traffic(on);
    JSI_RELEASE(recording, true);
    pthread_mutex_unlock(&lock);
}

void jsi_regions_end(void) {
    if (!jsi_measured_ns())
        jsi_take_note(jsi_self.rank == 0 ? JSI_NOTE_ALOUD : 0,
                      "nothing was measured: with --start-stopped the program must call MPI_Pcontrol(1), or "
                      "omp_control_tool under --openmp");
}

bool jsi_regions_trim(jsi_epoch *epoch) {
    if (!JSI_LOAD(change_count)) {
        trimmed_at_ns = epoch->end_ns;
        return true;
    }
    uint64_t length_ns = epoch->end_ns - epoch->begin_ns, reached_ns = measured_at(jsi_self.origin_ns + epoch->end_ns);
    uint64_t measured_ns = JSI_MIN(jsi_minus_or_zero(reached_ns, trimmed_at_ns), length_ns);
    trimmed_at_ns += measured_ns;
    if (!measured_ns) return false;
    if (!jsi_is_measuring())
        epoch->end_ns = JSI_MIN(JSI_MAX(jsi_region_ended_ns(), epoch->begin_ns + measured_ns), epoch->end_ns);
    epoch->begin_ns = epoch->end_ns - measured_ns;
    for (int i = 0; i < JSI_METRICS; i++)
        if (jsi_metrics[i].kind == JSI_METRIC_SUM)
            epoch->metrics[i] = (uint64_t)((double)epoch->metrics[i] * ((double)measured_ns / (double)length_ns) + 0.5);
    return true;
}

bool jsi_was_measured(uint64_t time_ns) {
    if (!JSI_LOAD(change_count)) return true;
    pthread_mutex_lock(&lock);
    uint64_t earlier = change_count, oldest = jsi_minus_or_zero(change_count, REMEMBERED_CHANGES);
    while (earlier > oldest && changes_ns[(earlier - 1) % REMEMBERED_CHANGES] > time_ns) earlier--;
    pthread_mutex_unlock(&lock);
    return earlier % 2 == 0 && (earlier > oldest || !oldest);
}

bool jsi_regions_rest(uint64_t now_ns) {
    /* A signal may have caught the lock's holder, which then waits for the helper to end. */
    if (jsi_is_measuring() || pthread_mutex_trylock(&lock) != 0) return false;
    bool rests =
        !jsi_is_measuring() && JSI_LOAD(helper) == WORKING && !waking_threads && now_ns >= began_ns + WORTH_A_REST_NS;
    if (rests) JSI_RELEASE(helper, RESTING);
    pthread_mutex_unlock(&lock);
    return rests;
}

bool jsi_regions_wake_up(void) { return JSI_ACQUIRE(helper) == WANTED; }

void jsi_regions_awake(void) {
    JSI_RELEASE(helper, WORKING);
    jsi_wake_all(&helper);
}
