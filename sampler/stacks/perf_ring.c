#include "sampler/stacks/perf_ring.h"

#include "base/text.h"
#include "sampler/core/process.h"

#include <asm/perf_regs.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

/* The kernel writes registers in the order of their numbers. */
#if defined(__x86_64__)
#define REGISTERS (1ULL << PERF_REG_X86_BP | 1ULL << PERF_REG_X86_SP | 1ULL << PERF_REG_X86_IP)
#else
#define REGISTERS                                                                                                      \
    (1ULL << PERF_REG_ARM64_X29 | 1ULL << PERF_REG_ARM64_LR | 1ULL << PERF_REG_ARM64_SP | 1ULL << PERF_REG_ARM64_PC)
#endif

/* A small ring holds shorter copies of the stack, and the smallest also fewer. */
enum { RECORD_OVERHEAD_BYTES = 96, USUAL_CAPACITY = 7, MIN_STACK_BYTES = 3968 };

/* perf's clock ignores time namespaces. */
static uint64_t namespace_offset_ns(void) {
    static bool known;
    static uint64_t offset_ns;
    char text[256], *at = text + strlen("monotonic");
    if (!known && jsi_read_small_file("/proc/self/timens_offsets", text, sizeof text) &&
        jsi_starts_with(text, "monotonic")) {
        offset_ns = (uint64_t)strtoll(at, &at, 10) * JSI_S;
        offset_ns += strtoull(at, NULL, 10);
    }
    known = true;
    return offset_ns;
}

static bool try_open(jsi_perf_ring *ring, struct perf_event_attr *attributes, size_t size_bytes) {
    size_t stack_bytes = (size_bytes / USUAL_CAPACITY - RECORD_OVERHEAD_BYTES) / 8 * 8;
    stack_bytes = JSI_MIN(JSI_MAX(stack_bytes, MIN_STACK_BYTES), JSI_STACK_COPY_BYTES);
    attributes->sample_stack_user = (uint32_t)stack_bytes;
    ring->file = jsi_perf_event_open(attributes, ring->thread);
    if (ring->file < 0) return false;
    ring->size_bytes = size_bytes;
    ring->capacity = size_bytes / (stack_bytes + RECORD_OVERHEAD_BYTES);
    ring->user_only = attributes->exclude_kernel;
    ring->page = mmap(NULL, size_bytes + (size_t)getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, ring->file, 0);
    if (ring->page != MAP_FAILED) return true;
    close(ring->file);
    /* The limit on locked memory may still allow a smaller ring. */
    return size_bytes / 2 >= JSI_MAX((size_t)getpagesize(), JSI_MIN_RING_BYTES) &&
           try_open(ring, attributes, size_bytes / 2);
}

bool jsi_perf_ring_open(jsi_perf_ring *ring, pid_t thread, const jsi_event_term *trigger, uint64_t period,
                        size_t size_bytes) {
    static const jsi_event_term cpu_time = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK};
    struct perf_event_attr attributes;
    jsi_perf_event_describe(trigger ? trigger : &cpu_time, &attributes);
    attributes.disabled = 1;
    attributes.sample_period = period;
    attributes.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_READ | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED;
    attributes.sample_regs_user = REGISTERS;
    attributes.use_clockid = 1;
    attributes.clockid = CLOCK_MONOTONIC;
    /* Nobody waits on the ring, and each wake-up would cost the thread a second interrupt. */
    attributes.watermark = 1;
    attributes.wakeup_watermark = UINT32_MAX;
    *ring = (jsi_perf_ring){.thread = thread, .period_ns = trigger ? 0 : period};
    return try_open(ring, &attributes, JSI_MAX(size_bytes, (size_t)getpagesize()));
}

void jsi_perf_ring_switch(const jsi_perf_ring *ring, bool on) {
    ioctl(ring->file, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static void read_sample(jsi_perf_ring *ring, const struct perf_event_header *header, jsi_sample_sink *sink,
                        void *context) {
    const uint64_t *word = (const uint64_t *)(header + 1);
    uint64_t time_ns = *word++ + namespace_offset_ns(), running_ns = word[1];
    jsi_raw_sample sample = {.thread = ring->thread,
                             .time_ns = jsi_minus_or_zero(time_ns, jsi_self.origin_ns),
                             .weight_ns = ring->period_ns ? ring->period_ns : running_ns - ring->running_ns};
    ring->running_ns = running_ns;
    word += 2;
    if ((header->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL) sample.flags = JSI_SAMPLE_KERNEL;
    if (*word++ == PERF_SAMPLE_REGS_ABI_NONE) return;
    sample.stack.fp = *word++;
#if defined(__aarch64__)
    sample.stack.link = *word++;
#endif
    sample.stack.sp = *word++;
    sample.stack.ip = *word++;
    uint64_t room = *word++;
    sample.stack.bytes = (const uint8_t *)word;
    sample.stack.size = room ? JSI_MIN(word[room / sizeof *word], room) : 0;
    sink(&sample, context);
}

uint64_t jsi_perf_ring_drain(jsi_perf_ring *ring, jsi_sample_sink *sink, void *context) {
    static _Alignas(uint64_t) uint8_t joined[JSI_STACK_COPY_BYTES + RECORD_OVERHEAD_BYTES];
    const uint8_t *data = (const uint8_t *)ring->page + getpagesize();
    uint64_t lost = 0, head = JSI_ACQUIRE(ring->page->data_head);
    for (uint64_t tail = ring->page->data_tail; tail != head;) {
        size_t at = tail % ring->size_bytes, before_end = ring->size_bytes - at;
        const struct perf_event_header *header = (const struct perf_event_header *)(data + at);
        size_t size = header->size;
        if (size < sizeof *header || size > sizeof joined) {
            JSI_RELEASE(ring->page->data_tail, head);
            break;
        }
        if (size > before_end) {
            memcpy(joined + before_end, data, size - before_end);
            header = memcpy(joined, data + at, before_end);
        }
        if (header->type == PERF_RECORD_SAMPLE) read_sample(ring, header, sink, context);
        if (header->type == PERF_RECORD_LOST) lost += ((const uint64_t *)(header + 1))[1];
        JSI_RELEASE(ring->page->data_tail, tail += size);
    }
    return lost;
}

void jsi_perf_ring_close(jsi_perf_ring *ring) {
    munmap(ring->page, ring->size_bytes + (size_t)getpagesize());
    close(ring->file);
}

/* A sample shows as a jump in the clock between two turns of a loop that does nothing else. */
double jsi_perf_sample_cost_ns(void) {
    enum { SAMPLES = 5 };
    const uint64_t period_ns = 100 * JSI_US, longest_ns = 5 * JSI_MS, least_jump_ns = 300;
    jsi_perf_ring ring;
    if (!jsi_perf_ring_open(&ring, 0, NULL, period_ns, 1 << 17)) return 0;
    uint64_t jumps[SAMPLES], head = 0;
    size_t count = 0;
    jsi_perf_ring_switch(&ring, true);
    for (uint64_t now_ns = jsi_now_ns(), end_ns = now_ns + longest_ns, jump_ns = 0;
         count < SAMPLES && now_ns < end_ns;) {
        uint64_t before_ns = now_ns, new_head = JSI_ACQUIRE(ring.page->data_head);
        now_ns = jsi_now_ns();
        if (now_ns - before_ns > least_jump_ns) jump_ns = now_ns - before_ns;
        if (new_head == head) continue;
        head = new_head;
        size_t at = count++;
        for (; at && jumps[at - 1] > jump_ns; at--) jumps[at] = jumps[at - 1];
        jumps[at] = jump_ns;
    }
    jsi_perf_ring_close(&ring);
    uint64_t median_ns = count ? jumps[count / 2] : 0;
    return (double)median_ns;
}
