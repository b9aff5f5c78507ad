/* The calls that give a device work, or wait for it. */
#include "sampler/devices/opencl/layer.h"

#include "base/hash.h"

/* The parameters that every command ends with, and the way to pass them on. */
#define EVENTS cl_uint awaited_count, const cl_event *awaited, cl_event *event
#define PASS_EVENTS awaited_count, awaited, launch.event

typedef struct {
    const void *return_address, *frame;
} caller;

#define CALLER ((caller){__builtin_return_address(0), __builtin_frame_address(0)})

typedef struct {
    cl_command_queue queue;
    jsi_operation operation;
    uint64_t bytes;
    const char *blocking_function; /* null for a call that does not wait */
    cl_event *event, own_event;
    jsi_host_call call;
} command;

static jsi_host_call enter(caller from, uint64_t salt) {
    return jsi_device_call(from.return_address, (uintptr_t)from.frame + salt);
}

static void begin(command *launch, caller from) {
    launch->call = enter(from, jsi_hash_text(launch->operation.name, 0));
    if (!launch->call.time_ns || !jsi_queue_device(launch->queue, &launch->operation.device))
        launch->call.time_ns = 0;
    else if (!launch->event)
        launch->event = &launch->own_event;
}

static cl_int end_wait(jsi_host_call call, const char *function, cl_int status) {
    if (!call.time_ns) return status;
    jsi_device_wait_ended(call, function);
    jsi_queues_collect();
    return status;
}

static cl_int finish(command *launch, cl_int status) {
    if (!launch->call.time_ns || status != CL_SUCCESS) return status;
    if (launch->event != &launch->own_event) jsi_opencl.clRetainEvent(*launch->event);
    launch->operation.path = launch->call.path;
    jsi_queue_follow(launch->queue, *launch->event,
                     (jsi_device_event){.operation = jsi_device_operation(&launch->operation),
                                        .thread = launch->call.thread,
                                        .bytes = launch->bytes,
                                        .launched_ns = launch->call.time_ns});
    return launch->blocking_function ? end_wait(launch->call, launch->blocking_function, status) : status;
}

/* ---- Kernels ---- */

enum { NAME_BYTES = 1024 };

static void name_kernel(cl_kernel kernel, char name[NAME_BYTES]) {
    if (jsi_opencl.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, NAME_BYTES, name, NULL) != CL_SUCCESS)
        memcpy(name, "(unknown)", sizeof "(unknown)");
}

/* The sizes are read only once the runtime has accepted them. */
static cl_int run_range(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                        const size_t *items, const size_t *block, EVENTS) {
    char name[NAME_BYTES];
    name_kernel(kernel, name);
    command launch = {queue, {.kind = JSI_KERNEL, .name = name}, .event = event};
    begin(&launch, CALLER);
    cl_int status = jsi_opencl.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, items, block, PASS_EVENTS);
    for (cl_uint i = 0; status == CL_SUCCESS && items && i < JSI_DIMENSIONS; i++) {
        launch.operation.shape.items[i] = i < dimensions ? items[i] : 1;
        if (block) launch.operation.shape.block[i] = i < dimensions ? block[i] : 1;
    }
    return finish(&launch, status);
}

static cl_int run_task(cl_command_queue queue, cl_kernel kernel, EVENTS) {
    char name[NAME_BYTES];
    name_kernel(kernel, name);
    command launch = {queue, {.kind = JSI_KERNEL, .name = name, .shape = {{1, 1, 1}, {1, 1, 1}}}, .event = event};
    begin(&launch, CALLER);
    return finish(&launch, jsi_opencl.clEnqueueTask(queue, kernel, PASS_EVENTS));
}

/* ---- Transfers ---- */

/* The body of a wrapper. `size` is worked out only for a call that succeeded. */
#define TRANSFER(function, direction, blocks, size, ...)                                                               \
    __extension__({                                                                                                    \
        command launch = {                                                                                             \
            queue, {.kind = (direction), .name = #function}, 0, (blocks) ? #function : NULL, .event = event};          \
        begin(&launch, CALLER);                                                                                        \
        cl_int status = jsi_opencl.function(queue, __VA_ARGS__, PASS_EVENTS);                                          \
        if (status == CL_SUCCESS) launch.bytes = (size);                                                               \
        finish(&launch, status);                                                                                       \
    })

static uint64_t volume(const size_t *region) { return (uint64_t)region[0] * region[1] * region[2]; }

static uint64_t image_bytes(cl_mem image, const size_t *region) {
    size_t pixel_bytes = 0;
    jsi_opencl.clGetImageInfo(image, CL_IMAGE_ELEMENT_SIZE, sizeof pixel_bytes, &pixel_bytes, NULL);
    return pixel_bytes * volume(region);
}

static cl_int read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size, void *host,
                          EVENTS) {
    return TRANSFER(clEnqueueReadBuffer, JSI_FROM_DEVICE, blocks, size, buffer, blocks, offset, size, host);
}

static cl_int write_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size,
                           const void *host, EVENTS) {
    return TRANSFER(clEnqueueWriteBuffer, JSI_TO_DEVICE, blocks, size, buffer, blocks, offset, size, host);
}

static cl_int copy_buffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset, size_t to_offset,
                          size_t size, EVENTS) {
    return TRANSFER(clEnqueueCopyBuffer, JSI_ON_DEVICE, false, size, from, to, from_offset, to_offset, size);
}

static cl_int fill_buffer(cl_command_queue queue, cl_mem buffer, const void *pattern, size_t pattern_size,
                          size_t offset, size_t size, EVENTS) {
    return TRANSFER(clEnqueueFillBuffer, JSI_ON_DEVICE, false, size, buffer, pattern, pattern_size, offset, size);
}

#define BOXES                                                                                                          \
    const size_t *origin, const size_t *other_origin, const size_t *region, size_t row, size_t slice,                  \
        size_t other_row, size_t other_slice
#define PASS_BOXES origin, other_origin, region, row, slice, other_row, other_slice

static cl_int read_box(cl_command_queue queue, cl_mem buffer, cl_bool blocks, BOXES, void *host, EVENTS) {
    return TRANSFER(clEnqueueReadBufferRect, JSI_FROM_DEVICE, blocks, volume(region), buffer, blocks, PASS_BOXES, host);
}

static cl_int write_box(cl_command_queue queue, cl_mem buffer, cl_bool blocks, BOXES, const void *host, EVENTS) {
    return TRANSFER(clEnqueueWriteBufferRect, JSI_TO_DEVICE, blocks, volume(region), buffer, blocks, PASS_BOXES, host);
}

static cl_int copy_box(cl_command_queue queue, cl_mem from, cl_mem to, BOXES, EVENTS) {
    return TRANSFER(clEnqueueCopyBufferRect, JSI_ON_DEVICE, false, volume(region), from, to, PASS_BOXES);
}

#define PIXELS const size_t *origin, const size_t *region, size_t row, size_t slice
#define PASS_PIXELS origin, region, row, slice

static cl_int read_image(cl_command_queue queue, cl_mem image, cl_bool blocks, PIXELS, void *host, EVENTS) {
    return TRANSFER(clEnqueueReadImage, JSI_FROM_DEVICE, blocks, image_bytes(image, region), image, blocks, PASS_PIXELS,
                    host);
}

static cl_int write_image(cl_command_queue queue, cl_mem image, cl_bool blocks, PIXELS, const void *host, EVENTS) {
    return TRANSFER(clEnqueueWriteImage, JSI_TO_DEVICE, blocks, image_bytes(image, region), image, blocks, PASS_PIXELS,
                    host);
}

static cl_int copy_image(cl_command_queue queue, cl_mem from, cl_mem to, const size_t *from_origin,
                         const size_t *to_origin, const size_t *region, EVENTS) {
    return TRANSFER(clEnqueueCopyImage, JSI_ON_DEVICE, false, image_bytes(from, region), from, to, from_origin,
                    to_origin, region);
}

/* ---- Waits. Whether a mapping or shared memory moves any bytes is the runtime's secret, so these only wait. ---- */

#define WAIT(function, blocks, ...)                                                                                    \
    __extension__({                                                                                                    \
        jsi_host_call call = (blocks) ? enter(CALLER, 0) : (jsi_host_call){0};                                         \
        __auto_type result = jsi_opencl.function(__VA_ARGS__);                                                         \
        end_wait(call, #function, CL_SUCCESS);                                                                         \
        result;                                                                                                        \
    })

static cl_int wait_for_queue(cl_command_queue queue) { return WAIT(clFinish, true, queue); }
static cl_int wait_for_events(cl_uint count, const cl_event *events) {
    return WAIT(clWaitForEvents, true, count, events);
}

static void *map_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags, size_t offset,
                        size_t size, EVENTS, cl_int *error) {
    return WAIT(clEnqueueMapBuffer, blocks, queue, buffer, blocks, flags, offset, size, awaited_count, awaited, event,
                error);
}

static void *map_image(cl_command_queue queue, cl_mem image, cl_bool blocks, cl_map_flags flags, const size_t *origin,
                       const size_t *region, size_t *row, size_t *slice, EVENTS, cl_int *error) {
    return WAIT(clEnqueueMapImage, blocks, queue, image, blocks, flags, PASS_PIXELS, awaited_count, awaited, event,
                error);
}

static cl_int map_shared(cl_command_queue queue, cl_bool blocks, cl_map_flags flags, void *start, size_t size, EVENTS) {
    return WAIT(clEnqueueSVMMap, blocks, queue, blocks, flags, start, size, awaited_count, awaited, event);
}

static cl_int copy_shared(cl_command_queue queue, cl_bool blocks, void *to, const void *from, size_t size, EVENTS) {
    return WAIT(clEnqueueSVMMemcpy, blocks, queue, blocks, to, from, size, awaited_count, awaited, event);
}

void jsi_wrap_commands(cl_icd_dispatch *layer) {
    layer->clEnqueueNDRangeKernel = run_range;
    layer->clEnqueueTask = run_task;
    layer->clEnqueueReadBuffer = read_buffer;
    layer->clEnqueueWriteBuffer = write_buffer;
    layer->clEnqueueCopyBuffer = copy_buffer;
    layer->clEnqueueFillBuffer = fill_buffer;
    layer->clEnqueueReadBufferRect = read_box;
    layer->clEnqueueWriteBufferRect = write_box;
    layer->clEnqueueCopyBufferRect = copy_box;
    layer->clEnqueueReadImage = read_image;
    layer->clEnqueueWriteImage = write_image;
    layer->clEnqueueCopyImage = copy_image;
    layer->clFinish = wait_for_queue;
    layer->clWaitForEvents = wait_for_events;
    layer->clEnqueueMapBuffer = map_buffer;
    layer->clEnqueueMapImage = map_image;
    layer->clEnqueueSVMMap = map_shared;
    layer->clEnqueueSVMMemcpy = copy_shared;
}
