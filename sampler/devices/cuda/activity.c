/* Translates CUPTI's activity records. */
#include "sampler/devices/cuda/cuda.h"

#include "sampler/core/notes.h"

/* Later versions of a record only add to its end. */
typedef CUpti_ActivityKernel9 kernel_record;
typedef CUpti_ActivityMemcpy5 copy_record;
typedef CUpti_ActivityMemcpyPtoP4 peer_copy_record;
typedef CUpti_ActivityMemset4 fill_record;

enum {
    /* Small, since a buffer comes back only when all of its work has ended. */
    BUFFER_BYTES = 256 << 10,
    MAX_BUFFERS = 256,
};

/* A buffer that has not come back after so long without a call holds a kernel that hangs, and those before it. */
static const uint64_t STANDSTILL_NS = 5 * JSI_S;

/* CUPTI's plain kind of kernel record would make kernels run one at a time. Each kernel of a graph has a record too. */
static const CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                           CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET};

static unsigned buffers_out;
static uint8_t *spare_buffer; /* a new one would cost the launching thread its page faults */
static uint64_t record_count;

/* What all kinds of record have. */
typedef struct {
    uint64_t start_ns, end_ns;
    uint32_t device, stream, correlation;
} placement;

#define PLACEMENT(record)                                                                                              \
    ((placement){(record)->start, (record)->end, (record)->deviceId, (record)->streamId, (record)->correlationId})

static void report(jsi_operation operation, uint64_t bytes, placement at, uint64_t offset_ns) {
    bool timed = at.start_ns && at.start_ns <= at.end_ns;
    jsi_host_call call = {timed ? at.start_ns + offset_ns : jsi_now_ns(), JSI_PATH_PARTIAL, 0};
    if (jsi_cuda_call(at.correlation, &call) && !call.time_ns) return;
    operation.device = jsi_cuda_device_number(at.device);
    operation.path = call.path;
    jsi_device_event work = {jsi_device_operation(&operation), at.stream, call.thread, bytes,
                             .launched_ns = call.time_ns};
    if (timed) {
        work.begin_ns = JSI_MAX(at.start_ns + offset_ns, call.time_ns);
        work.end_ns = work.begin_ns + (at.end_ns - at.start_ns);
    }
    jsi_device_work_ended(&work);
}

static void report_kernel(const kernel_record *kernel, uint64_t offset_ns) {
    const int32_t grid[] = {kernel->gridX, kernel->gridY, kernel->gridZ};
    const int32_t block[] = {kernel->blockX, kernel->blockY, kernel->blockZ};
    jsi_operation operation = {.kind = JSI_KERNEL, .name = kernel->name ? kernel->name : "(unknown)"};
    for (int i = 0; i < JSI_DIMENSIONS; i++) {
        operation.shape.block[i] = (uint64_t)block[i];
        operation.shape.items[i] = (uint64_t)grid[i] * (uint64_t)block[i];
    }
    report(operation, 0, PLACEMENT(kernel), offset_ns);
}

static void report_copy(const copy_record *copy, uint64_t offset_ns) {
    jsi_operation operation = {.kind = JSI_ON_DEVICE, .name = "memcpy"};
    switch (copy->copyKind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH: return;
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA: operation.kind = JSI_TO_DEVICE; break;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH: operation.kind = JSI_FROM_DEVICE; break;
    default: break;
    }
    report(operation, copy->bytes, PLACEMENT(copy), offset_ns);
}

static void translate(const CUpti_Activity *record, uint64_t offset_ns) {
    const peer_copy_record *peer = (const peer_copy_record *)record;
    const fill_record *fill = (const fill_record *)record;
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: report_kernel((const kernel_record *)record, offset_ns); break;
    case CUPTI_ACTIVITY_KIND_MEMCPY: report_copy((const copy_record *)record, offset_ns); break;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        report((jsi_operation){.kind = JSI_ON_DEVICE, .name = "peer memcpy"}, peer->bytes, PLACEMENT(peer), offset_ns);
        break;
    case CUPTI_ACTIVITY_KIND_MEMSET:
        report((jsi_operation){.kind = JSI_ON_DEVICE, .name = "memset"}, fill->bytes, PLACEMENT(fill), offset_ns);
        break;
    default: break;
    }
}

/* From CUPTI's clock to the steady one. The closest of a few readings has not been interrupted. */
static uint64_t clock_offset_ns(void) {
    const int readings = 3;
    uint64_t offset_ns = 0, closest_ns = UINT64_MAX;
    for (int i = 0; i < readings; i++) {
        uint64_t before_ns = jsi_now_ns(), cupti_ns = 0;
        jsi_cupti.cuptiGetTimestamp(&cupti_ns);
        uint64_t gap_ns = jsi_now_ns() - before_ns;
        if (gap_ns < closest_ns) closest_ns = gap_ns, offset_ns = before_ns + gap_ns / 2 - cupti_ns;
    }
    return offset_ns;
}

/* Without a buffer CUPTI drops its records, and counts them. */
static void lend_buffer(uint8_t **buffer, size_t *size, size_t *most_records) {
    *buffer = JSI_TAKE(spare_buffer);
    if (!*buffer && JSI_LOAD(buffers_out) < MAX_BUFFERS) *buffer = malloc(BUFFER_BYTES);
    *size = *buffer ? BUFFER_BYTES : 0;
    *most_records = 0;
    if (*buffer) JSI_SHARED_ADD(buffers_out, 1);
}

static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used) {
    uint64_t offset_ns = clock_offset_ns();
    size_t count = 0, dropped = 0;
    (void)size;
    for (CUpti_Activity *record = NULL;
         used && jsi_cupti.cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS; count++)
        translate(record, offset_ns);
    JSI_SHARED_ADD(record_count, count);
    jsi_cupti.cuptiActivityGetNumDroppedRecords(context, stream, &dropped);
    if (dropped) jsi_take_note(JSI_NOTE_DATA_LOST, "CUPTI dropped some records of kernels and transfers");
    if (buffer) JSI_SHARED_ADD(buffers_out, -1U);
    free(__atomic_exchange_n(&spare_buffer, buffer, __ATOMIC_ACQ_REL));
}

CUptiResult jsi_cuda_switch_activity(bool on) {
    CUptiResult result = CUPTI_SUCCESS;
    for (size_t i = 0; i < JSI_COUNT(kinds) && !(on && result != CUPTI_SUCCESS); i++)
        result = (on ? jsi_cupti.cuptiActivityEnable : jsi_cupti.cuptiActivityDisable)(kinds[i]);
    return result;
}

CUptiResult jsi_cuda_watch_activity(void) {
    CUptiResult result = jsi_cupti.cuptiActivityRegisterCallbacks(lend_buffer, take_buffer);
    return result == CUPTI_SUCCESS ? jsi_cuda_switch_activity(true) : result;
}

uint64_t jsi_cuda_take_record_count(void) { return JSI_TAKE(record_count); }

void jsi_cuda_flush(void) {
    static uint32_t latest_call;
    static uint64_t moved_ns;
    uint64_t now_ns = jsi_now_ns();
    if (latest_call != jsi_cuda_latest_call() || !JSI_LOAD(buffers_out)) moved_ns = now_ns;
    latest_call = jsi_cuda_latest_call();
    jsi_cupti.cuptiActivityFlushAll(moved_ns && now_ns - moved_ns > STANDSTILL_NS ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED
                                                                                  : 0);
    jsi_device_charge(now_ns);
}
