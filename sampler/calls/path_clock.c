#include "sampler/calls/path_clock.h"

#include "sampler/calls/edges.h"
#include "sampler/calls/regions.h"
#include "sampler/core/process.h"
#include "sampler/extension.h"

static void (*measure_threads)(jsi_lengths *own);
static unsigned calls_in_progress;
static uint64_t outside_mpi_ns, left_at_ns, idle_since_ns;

/* What the helper reads. Inside MPI, `reading` is the time outside it. Otherwise it is the complement of what to take
 * from the measured time to get that. */
static int64_t reading;
static jsi_lengths lift, latest_own;
static uint64_t followed_count, missed_count;

static bool begun;
static __thread struct {
    uint64_t mpi_ns, entered_at_ns; /* the second is 0 outside a call */
} caller __attribute__((tls_model("initial-exec")));

bool jsi_path_has_begun(void) { return JSI_LOAD(begun); }

uint64_t jsi_path_thread_mpi_ns(void) {
    return caller.mpi_ns + (caller.entered_at_ns ? jsi_minus_or_zero(jsi_measured_ns(), caller.entered_at_ns) : 0);
}

void jsi_measure_threads_with(void (*measure)(jsi_lengths *own)) { JSI_RELEASE(measure_threads, measure); }

/* The summaries draw the same line between a polling loop and computing. */
static bool only_polled(uint64_t gap_ns) {
    const jsi_edge *edge = jsi_edge_of(jsi_locals.thread->place);
    return edge && edge->polls_again && (gap_ns < JSI_IDLE_GAP_NS || JSI_LOAD(edge->waits));
}

void jsi_path_enter_mpi(void) {
    if (calls_in_progress++) return;
    uint64_t now_ns = jsi_measured_ns(), gap_ns = jsi_minus_or_zero(now_ns, left_at_ns);
    caller.entered_at_ns = left_at_ns;
    if (!only_polled(gap_ns)) {
        caller.entered_at_ns = now_ns;
        outside_mpi_ns += gap_ns;
        idle_since_ns = now_ns;
    }
    JSI_STORE(reading, (int64_t)outside_mpi_ns);
}

void jsi_path_leave_mpi(void) {
    if (--calls_in_progress) return;
    left_at_ns = jsi_measured_ns();
    if (caller.entered_at_ns) caller.mpi_ns += jsi_minus_or_zero(left_at_ns, caller.entered_at_ns);
    caller.entered_at_ns = 0;
    JSI_STORE(reading, ~(int64_t)jsi_minus_or_zero(left_at_ns, outside_mpi_ns));
}

uint64_t jsi_path_waited_ns(void) { return jsi_minus_or_zero(jsi_measured_ns(), idle_since_ns); }

jsi_lengths jsi_path_own(void) {
    jsi_lengths own = {{[JSI_OUTSIDE_MPI] = outside_mpi_ns, [JSI_USEFUL] = outside_mpi_ns}};
    if (jsi_self.settings.openmp) own.ns[JSI_OUTSIDE_OPENMP] = jsi_measured_ns();
    if (!JSI_ACQUIRE(measure_threads)) return own;
    measure_threads(&own);
    for (int i = 0; i < JSI_MEASURES; i++) JSI_STORE(latest_own.ns[i], own.ns[i]);
    return own;
}

jsi_lengths jsi_path_length(void) {
    jsi_lengths length = jsi_path_own();
    for (int i = 0; i < JSI_MEASURES; i++) length.ns[i] += lift.ns[i];
    return length;
}

void jsi_path_join(const jsi_lengths *length, const jsi_lengths *own) {
    for (int i = 0; i < JSI_MEASURES; i++)
        if (length->ns[i] > own->ns[i] + lift.ns[i]) JSI_STORE(lift.ns[i], length->ns[i] - own->ns[i]);
}

void jsi_path_count(uint64_t followed, uint64_t missed) {
    JSI_STORE(followed_count, followed);
    JSI_STORE(missed_count, missed);
}

static void summarise(jsi_buffer *out, uint64_t begin_ns, uint64_t end_ns, bool consume) {
    (void)begin_ns, (void)consume;
    jsi_path_clock clock = {.time_ns = end_ns, .followed = JSI_LOAD(followed_count), .missed = JSI_LOAD(missed_count)};
    int64_t read = JSI_LOAD(reading);
    for (int i = 0; i < JSI_MEASURES; i++) clock.own_ns[i] = JSI_LOAD(latest_own.ns[i]);
    clock.own_ns[JSI_OUTSIDE_MPI] = read >= 0 ? (uint64_t)read : jsi_minus_or_zero(jsi_measured_ns(), (uint64_t)~read);
    if (!JSI_LOAD(measure_threads)) clock.own_ns[JSI_USEFUL] = clock.own_ns[JSI_OUTSIDE_MPI];
    for (int i = 0; i < JSI_MEASURES; i++) clock.path_ns[i] = clock.own_ns[i] + JSI_LOAD(lift.ns[i]);
    jsi_write_path_clock(out, &clock);
}

void jsi_path_begin(void) {
    static const jsi_extension extension = {.summarise = summarise};
    JSI_STORE(begun, true);
    calls_in_progress = 1;
    jsi_path_leave_mpi();
    jsi_add_extension(&extension);
}
