/* NCCL loads this through NCCL_PROFILER_PLUGIN. It tells of each operation as it is enqueued, on the enqueuing thread,
 * and that is enough to count it. Under --gpu its proxy thread also tells when each of the operation's channels starts
 * and stops on the device, and the operation is a call of that thread from the first to the last. */
#include "sampler/devices/nccl/interface.h"

#include "format/communicators.h"
#include "sampler/calls/edges.h"
#include "sampler/calls/measuring.h"
#include "sampler/calls/peers.h"
#include "sampler/calls/python.h"
#include "sampler/core/notes.h"
#include "sampler/core/process.h"
#include "sampler/extension.h"
#include "sampler/recorder.h"

#include <errno.h>

/* The host cannot be further ahead of the device than CUDA's queue of launches is long. */
enum { MAX_COMMUNICATORS = 256, MAX_TASKS = 8192 };

typedef struct {
    jsi_communicator progress;
    int rank;
    bool in_use, is_world;
} communicator;

typedef struct task {
    jsi_message message;
    uintptr_t caller;
    unsigned function, running_channels;
    enum { COUNTED, ENQUEUED, STARTED, ENDED } state;
    struct task *next;
} task;

/* Never held while NCCL runs. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static communicator communicators[MAX_COMMUNICATORS];
static task tasks[MAX_TASKS];
static size_t task_count;

/* Operations may overlap on the device, and become calls one after the other. */
static __thread struct {
    task *first, *last;
    jsi_call call;
    bool in_call;
} proxy;

static unsigned function_named(const char *name) {
    for (unsigned function = JSI_NCCL_ALL_REDUCE; name && function < JSI_NCCL_OTHER; function++)
        if (strcmp(jsi_function_at(function)->name + strlen("nccl"), name) == 0) return function;
    return JSI_NCCL_OTHER;
}

/* Each name has the bits in it, as in ncclFloat8e4m3. NCCL has none for unsigned bytes. */
static uint64_t bytes_of(size_t count, const char *datatype) {
    uint64_t bits = datatype ? strtoull(datatype + strcspn(datatype, "0123456789"), NULL, 10) : 0;
    return count * JSI_MAX(bits / 8, 1);
}

static int32_t world_rank(const communicator *of, int rank) { return of->is_world ? rank : JSI_UNKNOWN_PEER; }

static void count_without_time(task *done) {
    jsi_spill *spill = jsi_is_measuring() ? jsi_spill_for(done->function) : NULL;
    done->state = COUNTED;
    if (!spill) return;
    if (done->message.direction != JSI_RECEIVED) JSI_SHARED_ADD(spill->bytes, done->message.bytes);
    JSI_SHARED_ADD(spill->count, 1);
}

/* The bytes are those that this rank gives, as with MPI. */
static task collective_of(communicator *of, const jsi_nccl_event *event) {
    task made = {{JSI_JOINED, JSI_NO_PEER, of->rank, .communicator = of->progress.id,
                  .bytes = bytes_of(event->collective.count, event->collective.datatype)},
                 .function = function_named(event->collective.function)};
    if (made.function == JSI_NCCL_BROADCAST || made.function == JSI_NCCL_REDUCE)
        made.message.peer = world_rank(of, event->collective.root);
    if (made.function == JSI_NCCL_BROADCAST && event->collective.root != of->rank) made.message.bytes = 0;
    if (made.function == JSI_NCCL_REDUCE_SCATTER) made.message.bytes *= of->progress.size;
    made.message.number = (uint32_t)++of->progress.entered;
    const jsi_spill *named = jsi_spill_for(made.function);
    of->progress.latest_sites[of->progress.entered % JSI_LATEST_COLLECTIVES] = named ? named->site : 0;
    return made;
}

static task message_of(const communicator *of, const jsi_nccl_event *event) {
    task made = {{JSI_RECEIVED, world_rank(of, event->message.peer), .communicator = of->progress.id,
                  .bytes = bytes_of(event->message.count, event->message.datatype)},
                 .function = function_named(event->message.function)};
    jsi_peer *peer = jsi_peer_of(made.message.peer);
    unsigned lane = jsi_lane(of->progress.id, 0);
    if (made.function == JSI_NCCL_SEND) {
        made.message.direction = JSI_SENT;
        JSI_SHARED_ADD(peer->bytes, made.message.bytes);
        made.message.number = (uint32_t)JSI_SHARED_ADD(peer->sent[lane], 1) + 1;
    } else {
        made.message.number = JSI_SHARED_ADD(peer->received[lane], 1) + 1;
    }
    if (!of->is_world) made.message.number = 0;
    return made;
}

/* Null unless the device is followed. */
static task *enqueue(communicator *of, const jsi_nccl_event *event) {
    bool is_followed = jsi_self.settings.gpu;
    uintptr_t caller = is_followed ? jsi_python_stand_in(0) : 0;
    pthread_mutex_lock(&lock);
    task made = event->type == JSI_NCCL_COLLECTIVE ? collective_of(of, event) : message_of(of, event),
         *kept = &tasks[task_count++ % MAX_TASKS];
    made.caller = caller;
    made.state = ENQUEUED;
    if (kept->state == ENQUEUED) count_without_time(kept);
    if (is_followed && kept->state == COUNTED)
        *kept = made;
    else
        kept = NULL, count_without_time(&made);
    pthread_mutex_unlock(&lock);
    return kept;
}

static void make_calls(uintptr_t return_address) {
    for (task *first; (first = proxy.first);) {
        if (!proxy.in_call)
            proxy.in_call =
                jsi_enter(&proxy.call, first->function, false, first->caller ? first->caller : return_address, 0);
        if (first->state != ENDED) return;
        if (proxy.in_call) {
            jsi_returned(&proxy.call);
            if (proxy.call.tracing == JSI_TRACE_ALL) *jsi_trace_message(proxy.call.thread) = first->message;
            proxy.call.bytes = first->message.direction == JSI_RECEIVED ? 0 : first->message.bytes;
            jsi_leave(&proxy.call);
        }
        proxy.in_call = false;
        proxy.first = first->next;
        JSI_RELEASE(first->state, COUNTED);
    }
}

/* A channel that starts after all others have stopped is left out. */
static bool start_channel(task *of) {
    pthread_mutex_lock(&lock);
    bool is_first = of->state == ENQUEUED;
    if (is_first) of->state = STARTED;
    pthread_mutex_unlock(&lock);
    if (is_first) *(proxy.first ? &proxy.last->next : &proxy.first) = of, proxy.last = of;
    of->running_channels += of->state == STARTED;
    return of->state == STARTED;
}

/* A channel's handle is its task's, plus one. */
static int start_event(void *context, void **handle, const jsi_nccl_event *event) {
    int saved_errno = errno;
    *handle = NULL;
    if (context && (event->type == JSI_NCCL_COLLECTIVE || event->type == JSI_NCCL_MESSAGE)) {
        *handle = enqueue(context, event);
    } else if (event->type == JSI_NCCL_CHANNEL && (uintptr_t)event->parent - (uintptr_t)tasks < sizeof tasks &&
               start_channel(event->parent)) {
        *handle = (char *)event->parent + 1;
        make_calls((uintptr_t)__builtin_return_address(0));
    }
    errno = saved_errno;
    return 0;
}

/* The stop of an operation itself only means that it has been enqueued. */
static int stop_event(void *handle) {
    if ((uintptr_t)handle % 2 == 0) return 0;
    task *of = (task *)(void *)((char *)handle - 1);
    if (--of->running_channels == 0) JSI_STORE(of->state, ENDED);
    make_calls((uintptr_t)__builtin_return_address(0));
    return 0;
}

static int record_state(void *handle, int state, void *arguments) {
    return (void)handle, (void)state, (void)arguments, 0;
}

static int init(void **context, int *wanted_events, const char *name, uint64_t hash, int host_count, int size, int rank,
                void *logger) {
    (void)name, (void)host_count, (void)logger;
    *context = NULL;
    if (!jsi_is_recording()) return 0;
    jsi_edges_start(NULL);
    pthread_mutex_lock(&lock);
    communicator *made = communicators;
    while (made < communicators + MAX_COMMUNICATORS && made->in_use) made++;
    if (made < communicators + MAX_COMMUNICATORS) {
        *made = (communicator){{.id = (uint32_t)hash | 1U << 31, .size = (uint32_t)size},
                               rank,
                               true,
                               (uint32_t)size == jsi_self.rank_count && (uint32_t)rank == jsi_self.rank};
        *context = made;
    } else {
        jsi_take_note(JSI_NOTE_DATA_LOST, "NCCL had more than %d communicators, and further ones were not counted",
                      MAX_COMMUNICATORS);
    }
    pthread_mutex_unlock(&lock);
    *wanted_events = JSI_NCCL_COLLECTIVE | JSI_NCCL_MESSAGE | (jsi_self.settings.gpu ? JSI_NCCL_CHANNEL : 0);
    return 0;
}

static int finalize(void *context) {
    if (context) JSI_RELEASE(((communicator *)context)->in_use, false);
    return 0;
}

JSI_EXPORT const jsi_nccl_profiler ncclProfiler_v4 = {"JSI", init, start_event, stop_event, record_state, finalize};

static void summarise(jsi_buffer *out, uint64_t begin_ns, uint64_t end_ns, bool consume) {
    (void)begin_ns, (void)consume;
    pthread_mutex_lock(&lock);
    for (communicator *each = communicators; each < communicators + MAX_COMMUNICATORS; each++) {
        each->progress.time_ns = end_ns;
        if (JSI_ACQUIRE(each->in_use)) jsi_write_communicator(out, &each->progress);
    }
    pthread_mutex_unlock(&lock);
}

/* NCCL tells of no channels for some kinds of kernel. */
static void end(void) {
    pthread_mutex_lock(&lock);
    for (task *each = tasks; each < tasks + JSI_MIN(task_count, MAX_TASKS); each++)
        if (each->state == ENQUEUED) count_without_time(each);
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void join_recorder(void) {
    static const jsi_extension extension = {.summarise = summarise, .end = end};
    jsi_add_extension(&extension);
}
