/* Takes what the back ends report into the logbook, and into the open window. */
#include "sampler/devices/backend.h"

#include "base/text.h"
#include "sampler/calls/regions.h"
#include "sampler/core/notes.h"
#include "sampler/core/process.h"
#include "sampler/devices/log.h"
#include "sampler/devices/polling.h"
#include "sampler/extension.h"
#include "sampler/unwind/here.h"

#include <errno.h>
#include <unistd.h>

enum {
    PLACE_BITS = 14,
    PLACES_TRIED = 8,
    PATH_BITS = 24,
    /* Events wait here for the helper, which is rung long before they would outgrow a chunk. */
    RING_AT_BYTES = 64 << 10,
    MAX_EVENT_BYTES = 256 << 10,
};
/* Of --max-size, for the sums. */
static const uint64_t ROOM_FRACTION = 10;
/* What writing and compressing an event costs, in readings of the clock. */
static const double EVENT_READS = 16;

/* Never held across a call into a device's runtime. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool recording, always_unwinds, handed_over;
static uint64_t origin_ns, cost_ns;
static jsi_device_log book;
static uint64_t paths[1 << PLACE_BITS]; /* each is the upper bits of a place's hash, and its path from 1 */

static struct {
    uint64_t key;
    char name[JSI_DEVICE_NAME_BYTES];
} devices[JSI_MAX_DEVICES];
static uint32_t device_count;

static struct {
    uint64_t opened_ns, closed_ns; /* of the latest, on the steady clock */
    double events_left, new_events;
    bool provisional; /* open from the start, until the helper has made its first plan */
    jsi_buffer records;
} window;

/* Kept here, since a note that is taken before MPI_Init is forgotten. */
static const char *refused_runtime, *refusal;

/* ---- On any thread ---- */

void jsi_device_charge(uint64_t began_ns) { JSI_SHARED_ADD(cost_ns, jsi_now_ns() - began_ns); }

/* The entry that holds the place, or else one for it. */
static uint64_t *entry_of(uint64_t place) {
    uint64_t *entry = NULL;
    for (size_t i = 0; i < PLACES_TRIED; i++) {
        entry = &paths[(place + i) % JSI_COUNT(paths)];
        if (!JSI_LOAD(*entry) || (JSI_LOAD(*entry) ^ place) >> PATH_BITS == 0) break;
    }
    return entry;
}

static uint32_t unwind(const void *return_address) {
    uint64_t began_ns = jsi_now_ns();
    int saved_errno = errno;
    uint32_t path = jsi_path_here((uintptr_t)return_address, true);
    errno = saved_errno;
    jsi_device_charge(began_ns);
    return path;
}

static uint32_t path_of(const void *return_address, uint64_t place) {
    if (always_unwinds || !(return_address || place)) return unwind(return_address);
    place = jsi_hash_pair((uintptr_t)return_address, place);
    uint64_t *entry = entry_of(place), known = JSI_LOAD(*entry), recording_origin_ns = JSI_LOAD(origin_ns);
    if (known && (known ^ place) >> PATH_BITS == 0) return (uint32_t)(known % (1 << PATH_BITS)) - 1;
    uint32_t path = unwind(return_address);
    if (recording_origin_ns == JSI_LOAD(origin_ns)) JSI_STORE(*entry, place >> PATH_BITS << PATH_BITS | (path + 1));
    return path;
}

jsi_host_call jsi_device_call(const void *return_address, uint64_t place) {
    static __thread uint32_t thread __attribute__((tls_model("initial-exec")));
    if (!JSI_ACQUIRE(recording) || !jsi_is_measuring()) return (jsi_host_call){0};
    if (!thread) thread = (uint32_t)jsi_thread_id();
    uint32_t path = path_of(return_address, place);
    return (jsi_host_call){jsi_now_ns(), path, thread};
}

/* Devices beyond the table share its last place. */
uint32_t jsi_device_number(uint64_t key, const char *name) {
    pthread_mutex_lock(&lock);
    uint32_t number = 0;
    while (number < device_count && devices[number].key != key && number < JSI_MAX_DEVICES - 1) number++;
    if (number == device_count) {
        devices[device_count++].key = key;
        jsi_print(devices[number].name, sizeof devices[number].name, "%s",
                  device_count == JSI_MAX_DEVICES ? "(other)" : name);
    }
    pthread_mutex_unlock(&lock);
    return number;
}

uint32_t jsi_device_operation(const jsi_operation *operation) {
    if (!JSI_ACQUIRE(recording)) return JSI_MAX_OPERATIONS;
    jsi_operation named = *operation;
    named.device_name = named.kind == JSI_DEVICE_WAIT ? "" : devices[named.device].name;
    pthread_mutex_lock(&lock);
    uint32_t id = jsi_device_log_number(&book, &named);
    pthread_mutex_unlock(&lock);
    return id;
}

static void trace_event(const jsi_device_event *event) {
    if (window.events_left < 1 || window.records.count >= MAX_EVENT_BYTES) {
        jsi_take_note(0,
                      "some device events were left out of windows, for lack of --budget or room; the sums have them");
        return;
    }
    jsi_write_device_event(&window.records, event);
    window.events_left--;
    window.new_events++;
    if (window.records.count >= RING_AT_BYTES && window.closed_ns == UINT64_MAX) jsi_ring_helper();
}

void jsi_device_work_ended(const jsi_device_event *work) {
    if (!JSI_ACQUIRE(recording) || work->operation >= JSI_MAX_OPERATIONS) return;
    pthread_mutex_lock(&lock);
    /* What was launched earlier has the numbers of an earlier recording. */
    if (work->launched_ns >= origin_ns) {
        jsi_device_event event = *work;
        event.launched_ns -= origin_ns;
        event.begin_ns = jsi_minus_or_zero(work->begin_ns, origin_ns);
        event.end_ns = jsi_minus_or_zero(work->end_ns, origin_ns);
        jsi_device_log_add(&book, &event);
        if (event.end_ns && work->launched_ns >= window.opened_ns && work->launched_ns < window.closed_ns)
            trace_event(&event);
    }
    pthread_mutex_unlock(&lock);
}

void jsi_device_wait_ended(jsi_host_call call, const char *function) {
    if (!call.time_ns) return;
    jsi_device_event wait = {.thread = call.thread, .launched_ns = call.time_ns, .begin_ns = call.time_ns};
    wait.end_ns = jsi_now_ns();
    wait.operation =
        jsi_device_operation(&(jsi_operation){.kind = JSI_DEVICE_WAIT, .path = call.path, .name = function});
    jsi_device_work_ended(&wait);
}

void jsi_device_refuse(const char *runtime, const char *reason) {
    JSI_STORE(refusal, reason);
    JSI_RELEASE(refused_runtime, runtime);
}

void jsi_device_pause(bool pauses) {
    pthread_mutex_lock(&lock);
    jsi_device_log_pause(&book, pauses, jsi_minus_or_zero(jsi_now_ns(), origin_ns));
    pthread_mutex_unlock(&lock);
}

void jsi_device_hand_over(void) { JSI_STORE(handed_over, true); }

/* ---- On the helper ---- */

static void begin(void) {
    pthread_mutex_lock(&lock);
    bool was_paused = book.is_paused;
    jsi_device_log_free(&book);
    book.is_paused = was_paused;
    for (size_t i = 0; i < JSI_COUNT(paths); i++)
        if (JSI_LOAD(paths[i])) JSI_STORE(paths[i], 0);
    jsi_buffer_clear(&window.records);
    window.opened_ns = origin_ns = jsi_self.origin_ns;
    window.closed_ns = UINT64_MAX;
    window.events_left = MAX_EVENT_BYTES;
    window.provisional = true;
    always_unwinds = jsi_self.settings.backtrace;
    pthread_mutex_unlock(&lock);
    JSI_RELEASE(recording, jsi_self.settings.gpu);
}

static void close_epoch(jsi_epoch *epoch) {
    epoch->metrics[JSI_TOOL_NS] += JSI_TAKE(cost_ns);
    if (JSI_LOAD(handed_over)) epoch->flags |= JSI_EPOCH_DEVICES_UNSEEN;
    if (JSI_LOAD(handed_over))
        jsi_take_note(0, "the program's own profiler took CUPTI over, and device work from then on was not recorded");
    if (JSI_ACQUIRE(refused_runtime))
        jsi_take_note(jsi_self.rank == 0 ? JSI_NOTE_ALOUD : 0, "--gpu cannot record %s: %s", refused_runtime, refusal);
    pthread_mutex_lock(&lock);
    bool had_pause = jsi_device_log_close_epoch(&book, epoch->begin_ns, epoch->end_ns,
                                                jsi_self.settings.max_size_bytes / ROOM_FRACTION);
    pthread_mutex_unlock(&lock);
    if (!had_pause) return;
    epoch->flags |= JSI_EPOCH_DEVICES_ESTIMATED;
    jsi_take_note(0,
                  "to keep within --budget, kernels and transfers were recorded in windows: their sums are estimates, "
                  "and a slowdown of a few seconds can be missed");
}

static void summarise(jsi_buffer *out, uint64_t begin_ns, uint64_t end_ns, bool consume) {
    (void)begin_ns, (void)end_ns;
    pthread_mutex_lock(&lock);
    jsi_device_log_summarise(&book, out, consume);
    if (book.lost_shapes)
        jsi_take_note(0, "kernels came in too many shapes, and further ones are summed without theirs");
    if (book.lost_names)
        jsi_take_note(0, "the table of device operations filled up; further ones are shown as (other)");
    pthread_mutex_unlock(&lock);
}

static double event_cost_ns(void) { return EVENT_READS * JSI_MAX(jsi_self.clock_read_ns, 1); }

/* A window that follows another leaves no gap. */
static void trace(double allowance_ns) {
    uint64_t now_ns = jsi_now_ns();
    pthread_mutex_lock(&lock);
    bool was_open = window.closed_ns == UINT64_MAX;
    if (allowance_ns > 0) {
        if (!was_open) window.opened_ns = now_ns;
        window.closed_ns = UINT64_MAX;
        window.events_left = allowance_ns / event_cost_ns();
    } else if (window.provisional) {
        window.closed_ns = 0;
        jsi_buffer_clear(&window.records);
    } else if (was_open) {
        window.closed_ns = now_ns;
    }
    window.provisional = false;
    pthread_mutex_unlock(&lock);
}

/* Most of that cost is the helper's, which the budget hears of by itself. */
static double drain(jsi_buffer *out) {
    pthread_mutex_lock(&lock);
    jsi_put_bytes(out, window.records.items, window.records.count);
    out->failed |= window.records.failed;
    jsi_buffer_clear(&window.records);
    double events = window.new_events;
    window.new_events = 0;
    pthread_mutex_unlock(&lock);
    return events * event_cost_ns() / 4;
}

static void end(void) {
    if (!JSI_TAKE(recording)) return;
    pthread_mutex_lock(&lock);
    book.is_ending = true;
    if (!book.operations.count && !JSI_ACQUIRE(refused_runtime))
        jsi_take_note(
            jsi_self.rank == 0 ? JSI_NOTE_ALOUD : 0,
            "--gpu saw no device work. Either the program used no OpenCL or CUDA device, or JSI was built without "
            "that back end, or the OpenCL loader takes no layers, or another tool holds CUDA_INJECTION64_PATH");
    pthread_mutex_unlock(&lock);
}

static void resume_in_child(void) {
    JSI_STORE(recording, false);
    pthread_mutex_init(&lock, NULL);
}

__attribute__((constructor)) static void join_recorder(void) {
    static const jsi_extension extension = {.begin = begin,
                                            .close_epoch = close_epoch,
                                            .summarise = summarise,
                                            .trace = trace,
                                            .drain = drain,
                                            .end = end,
                                            .finalizing = jsi_device_collect};
    pthread_atfork(NULL, NULL, resume_in_child);
    jsi_add_extension(&extension);
}
