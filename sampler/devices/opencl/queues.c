/* Makes every queue a profiling one without the program noticing, and reads its commands' times once they are there. */
#include "sampler/devices/opencl/layer.h"

#include "base/map.h"
#include "sampler/core/notes.h"

#include <pthread.h>

enum {
    MAX_QUEUES = 1024,
    MAX_PROPERTIES = 32,
    MAX_PENDING = 1 << 16, /* commands, on all queues together */
    COLLECT_EVERY = 64,    /* launches */
};
static const uint64_t COLLECT_EVERY_NS = 10 * JSI_MS;
/* No device's clock loses more than one part in this many against the host's. */
static const uint64_t DRIFT_FRACTION = 5000;

typedef struct {
    cl_event event;
    jsi_device_event work;
} command;

typedef struct {
    cl_command_queue handle;
    uint32_t device, references;
    bool hides_profiling, collecting;
    cl_queue_properties given[MAX_PROPERTIES]; /* as the program listed them */
    size_t given_count;
    JSI_ARRAY(command) pending;
    size_t first_pending;
    int64_t offset_ns; /* from the device's clock to the host's */
    uint64_t offset_at_ns;
} queue;

/* Never held across a call into the runtime, whose callbacks may call this layer. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static queue queues[MAX_QUEUES];
static size_t queue_count, pending_count, launches;
static uint64_t collected_ns;
static jsi_map positions; /* by handle, from 1 */

static queue *find(cl_command_queue handle) {
    uint64_t position = jsi_map_get(&positions, (uintptr_t)handle);
    return position ? &queues[position - 1] : NULL;
}

static queue *lock_queue(cl_command_queue handle) {
    pthread_mutex_lock(&lock);
    return find(handle);
}

bool jsi_queue_device(cl_command_queue handle, uint32_t *device) {
    const queue *known = lock_queue(handle);
    if (known) *device = known->device;
    pthread_mutex_unlock(&lock);
    return known;
}

/* ---- Times ---- */

static bool read_time(cl_event event, cl_profiling_info which, cl_ulong *time_ns) {
    return jsi_opencl.clGetEventProfilingInfo(event, which, sizeof *time_ns, time_ns, NULL) == CL_SUCCESS;
}

/* A command is stamped as queued just after its launch began, so the largest recent difference is the truest. */
static int64_t follow_clock(queue *own, uint64_t launched_ns, cl_ulong queued_ns) {
    int64_t seen_ns = (int64_t)(launched_ns - queued_ns);
    int64_t kept_ns = own->offset_ns - (int64_t)(jsi_minus_or_zero(launched_ns, own->offset_at_ns) / DRIFT_FRACTION);
    own->offset_ns = own->offset_at_ns ? JSI_MAX(seen_ns, kept_ns) : seen_ns;
    own->offset_at_ns = launched_ns;
    return own->offset_ns;
}

/* False while the command has not ended. One that failed did no work, and is not reported. */
static bool settle(queue *own, command *next) {
    cl_int status = CL_COMPLETE;
    cl_ulong queued_ns = 0, begin_ns = 0, end_ns = 0;
    jsi_opencl.clGetEventInfo(next->event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    if (status > CL_COMPLETE) return false;
    if (read_time(next->event, CL_PROFILING_COMMAND_QUEUED, &queued_ns) &&
        read_time(next->event, CL_PROFILING_COMMAND_START, &begin_ns) &&
        read_time(next->event, CL_PROFILING_COMMAND_END, &end_ns) && begin_ns && begin_ns <= end_ns) {
        uint64_t offset_ns = (uint64_t)follow_clock(own, next->work.launched_ns, JSI_MIN(queued_ns, begin_ns));
        next->work.begin_ns = begin_ns + offset_ns;
        next->work.end_ns = end_ns + offset_ns;
    }
    next->work.queue = (uint32_t)(own - queues);
    if (status == CL_COMPLETE) jsi_device_work_ended(&next->work);
    return true;
}

static void drop_first(queue *own) {
    pending_count--;
    if (2 * ++own->first_pending < own->pending.count) return;
    own->pending.count -= own->first_pending;
    memmove(own->pending.items, own->pending.items + own->first_pending, own->pending.count * sizeof(command));
    own->first_pending = 0;
}

/* Comes and goes with the lock held. */
static void collect_from(queue *own) {
    own->collecting = true;
    for (bool ended = true; ended && own->pending.count;) {
        command next = own->pending.items[own->first_pending];
        pthread_mutex_unlock(&lock);
        ended = settle(own, &next);
        if (ended) jsi_opencl.clReleaseEvent(next.event);
        pthread_mutex_lock(&lock);
        if (ended) drop_first(own);
    }
    own->collecting = false;
}

void jsi_queues_collect(void) {
    uint64_t began_ns = jsi_now_ns();
    pthread_mutex_lock(&lock);
    collected_ns = began_ns;
    launches = 0;
    for (size_t i = 0; i < queue_count && pending_count; i++)
        if (!queues[i].collecting) collect_from(&queues[i]);
    pthread_mutex_unlock(&lock);
    jsi_device_charge(began_ns);
}

void jsi_queue_follow(cl_command_queue handle, cl_event event, jsi_device_event work) {
    queue *own = lock_queue(handle);
    bool kept = own && pending_count < MAX_PENDING && JSI_TRY_PUSH(own->pending, (command){event, work});
    bool due = ++launches >= COLLECT_EVERY || work.launched_ns >= collected_ns + COLLECT_EVERY_NS;
    pending_count += kept;
    pthread_mutex_unlock(&lock);
    if (!kept) {
        jsi_device_work_ended(&work);
        jsi_opencl.clReleaseEvent(event);
    }
    if (due) jsi_queues_collect();
}

/* ---- A queue's life ---- */

/* A released queue keeps its place as long as can be, since its events may still be asked for their times. */
static queue *vacant_place(cl_command_queue handle) {
    queue *place = find(handle);
    if (place && !place->pending.count && !place->collecting) return place;
    if (queue_count < MAX_QUEUES) return &queues[queue_count++];
    for (place = queues; place < queues + MAX_QUEUES; place++)
        if (!place->references && !place->pending.count && !place->collecting) return place;
    return NULL;
}

static void collect_at_end(void) { jsi_device_collect_at_end(jsi_queues_collect); }

/* False, and the queue is released, if there is no room to remember it. */
static bool adopt(queue made, cl_device_id device) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    char name[256] = "OpenCL device";
    if (!made.handle) return false;
    pthread_once(&once, collect_at_end);
    jsi_opencl.clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
    made.device = jsi_device_number((uintptr_t)device, name);
    made.references = 1;
    pthread_mutex_lock(&lock);
    queue *place = vacant_place(made.handle);
    if (place && find(place->handle) == place) jsi_map_remove(&positions, (uintptr_t)place->handle);
    bool kept = place && jsi_map_put(&positions, (uintptr_t)made.handle, (uint64_t)(place - queues) + 1);
    if (kept) {
        free(place->pending.items);
        *place = made;
    }
    pthread_mutex_unlock(&lock);
    if (!kept) jsi_opencl.clReleaseCommandQueue(made.handle);
    return kept;
}

/* For a queue that was made as the program asked, perhaps where a recorded one has been. */
static cl_command_queue leave_out(cl_command_queue handle) {
    if (!handle) return NULL;
    jsi_take_note(JSI_NOTE_DATA_LOST, "an OpenCL queue could not be profiled, and its work is missing");
    if (lock_queue(handle)) jsi_map_remove(&positions, (uintptr_t)handle);
    pthread_mutex_unlock(&lock);
    return handle;
}

static cl_command_queue create(cl_context context, cl_device_id device, cl_command_queue_properties flags,
                               cl_int *error) {
    queue made = {jsi_opencl.clCreateCommandQueue(context, device, flags | CL_QUEUE_PROFILING_ENABLE, error),
                  .hides_profiling = !(flags & CL_QUEUE_PROFILING_ENABLE)};
    return adopt(made, device) ? made.handle
                               : leave_out(jsi_opencl.clCreateCommandQueue(context, device, flags, error));
}

/* False for a list that is too long, and for a queue that only kernels can use. */
static bool add_profiling(const cl_queue_properties *given, queue *made, cl_queue_properties list[MAX_PROPERTIES]) {
    size_t count = 0, flags_at = 0;
    for (; given && given[count]; count += 2) {
        if (count + 5 > MAX_PROPERTIES) return false;
        made->given[count] = list[count] = given[count];
        made->given[count + 1] = list[count + 1] = given[count + 1];
        if (given[count] == CL_QUEUE_PROPERTIES) flags_at = count + 1;
    }
    made->given_count = given ? count + 1 : 0;
    if (!flags_at) list[count] = CL_QUEUE_PROPERTIES, flags_at = count + 1;
    made->hides_profiling = !(list[flags_at] & CL_QUEUE_PROFILING_ENABLE);
    list[flags_at] |= CL_QUEUE_PROFILING_ENABLE;
    return !(list[flags_at] & CL_QUEUE_ON_DEVICE);
}

static cl_command_queue create_with_properties(cl_context context, cl_device_id device,
                                               const cl_queue_properties *given, cl_int *error) {
    cl_queue_properties list[MAX_PROPERTIES + 2] = {0};
    queue made = {0};
    if (add_profiling(given, &made, list))
        made.handle = jsi_opencl.clCreateCommandQueueWithProperties(context, device, list, error);
    if (adopt(made, device)) return made.handle;
    return leave_out(jsi_opencl.clCreateCommandQueueWithProperties(context, device, given, error));
}

static void count_reference(cl_command_queue handle, int change) {
    queue *own = lock_queue(handle);
    if (own && (own->references || change > 0)) own->references += (uint32_t)change;
    pthread_mutex_unlock(&lock);
}

static cl_int retain(cl_command_queue handle) {
    count_reference(handle, 1);
    return jsi_opencl.clRetainCommandQueue(handle);
}

/* The events that are held here would keep the queue and its context alive. */
static cl_int release(cl_command_queue handle) {
    jsi_queues_collect();
    count_reference(handle, -1);
    return jsi_opencl.clReleaseCommandQueue(handle);
}

static cl_int release_context(cl_context context) {
    jsi_queues_collect();
    return jsi_opencl.clReleaseContext(context);
}

/* ---- The answers that the program would have had ---- */

static bool hides_profiling(cl_command_queue handle) {
    const queue *own = lock_queue(handle);
    bool hides = own && own->hides_profiling;
    pthread_mutex_unlock(&lock);
    return hides;
}

static cl_int list_given_properties(cl_command_queue handle, size_t size, void *value, size_t *needed) {
    const queue *own = lock_queue(handle);
    size_t bytes = own ? own->given_count * sizeof *own->given : 0;
    if (value && bytes && bytes <= size) memcpy(value, own->given, bytes);
    pthread_mutex_unlock(&lock);
    if (needed) *needed = bytes;
    return value && size < bytes ? CL_INVALID_VALUE : CL_SUCCESS;
}

static cl_int describe_queue(cl_command_queue handle, cl_command_queue_info wanted, size_t size, void *value,
                             size_t *needed) {
    if (wanted == CL_QUEUE_PROPERTIES_ARRAY && hides_profiling(handle) &&
        jsi_opencl.clGetCommandQueueInfo(handle, wanted, 0, NULL, &(size_t){0}) == CL_SUCCESS)
        return list_given_properties(handle, size, value, needed);
    cl_int status = jsi_opencl.clGetCommandQueueInfo(handle, wanted, size, value, needed);
    if (status == CL_SUCCESS && wanted == CL_QUEUE_PROPERTIES && value && hides_profiling(handle))
        *(cl_command_queue_properties *)value &= ~(cl_command_queue_properties)CL_QUEUE_PROFILING_ENABLE;
    return status;
}

static cl_command_queue queue_of(cl_event event) {
    cl_command_queue handle = NULL;
    jsi_opencl.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue), &handle, NULL);
    return handle;
}

static cl_int profile_event(cl_event event, cl_profiling_info wanted, size_t size, void *value, size_t *needed) {
    if (hides_profiling(queue_of(event))) return CL_PROFILING_INFO_NOT_AVAILABLE;
    return jsi_opencl.clGetEventProfilingInfo(event, wanted, size, value, needed);
}

static cl_int describe_event(cl_event event, cl_event_info wanted, size_t size, void *value, size_t *needed) {
    cl_int status = jsi_opencl.clGetEventInfo(event, wanted, size, value, needed);
    if (status != CL_SUCCESS || wanted != CL_EVENT_REFERENCE_COUNT || !value) return status;
    const queue *own = lock_queue(queue_of(event));
    for (size_t i = own ? own->first_pending : 0; own && i < own->pending.count; i++)
        *(cl_uint *)value -= own->pending.items[i].event == event;
    pthread_mutex_unlock(&lock);
    return status;
}

void jsi_wrap_queues(cl_icd_dispatch *layer) {
    layer->clCreateCommandQueue = create;
    layer->clCreateCommandQueueWithProperties = create_with_properties;
    layer->clRetainCommandQueue = retain;
    layer->clReleaseCommandQueue = release;
    layer->clReleaseContext = release_context;
    layer->clGetCommandQueueInfo = describe_queue;
    layer->clGetEventProfilingInfo = profile_event;
    layer->clGetEventInfo = describe_event;
}
