#include "sampler/system/usage.h"

#include "base/folder.h"
#include "base/text.h"
#include "sampler/core/process.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

enum { CPU, SYSTEM, PREEMPTIONS, SLEEPS, MINOR_FAULTS, MAJOR_FAULTS, USAGE_FIELDS };

static uint64_t writer_usage[USAGE_FIELDS];

int jsi_open_thread_file(pid_t thread, const char *name) {
    char path[64];
    jsi_print(path, sizeof path, "/proc/self/task/%d/%s", thread, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

bool jsi_reread(int file, char *into, size_t size) {
    ssize_t length = file < 0 ? -1 : pread(file, into, size - 1, 0);
    into[length > 0 ? length : 0] = '\0';
    return length > 0;
}

void jsi_each_program_thread(void (*visit)(pid_t thread, void *context), void *context) {
    jsi_folder listing;
    jsi_folder_open(&listing, "/proc/self/task");
    visit(jsi_self.main_thread, context);
    for (const char *name; (name = jsi_folder_next(&listing));) {
        pid_t thread = (pid_t)strtol(name, NULL, 10);
        if (thread && thread != jsi_self.main_thread && thread != JSI_LOAD(jsi_self.own_threads[0]) &&
            thread != JSI_LOAD(jsi_self.own_threads[1]))
            visit(thread, context);
    }
}

static uint64_t in_ns(struct timeval time) { return (uint64_t)time.tv_sec * JSI_S + (uint64_t)time.tv_usec * JSI_US; }

/* Returns the process' high-water mark of resident bytes. */
static uint64_t get_usage(int who, uint64_t fields[USAGE_FIELDS]) {
    struct rusage usage = {0};
    getrusage(who, &usage);
    fields[SYSTEM] = in_ns(usage.ru_stime);
    fields[CPU] = in_ns(usage.ru_utime) + fields[SYSTEM];
    fields[PREEMPTIONS] = (uint64_t)usage.ru_nivcsw;
    fields[SLEEPS] = (uint64_t)usage.ru_nvcsw;
    fields[MINOR_FAULTS] = (uint64_t)usage.ru_minflt;
    fields[MAJOR_FAULTS] = (uint64_t)usage.ru_majflt;
    return (uint64_t)usage.ru_maxrss * 1024;
}

/* getrusage knows a running thread's time only up to the last tick; the clock is exact. */
static void get_own_usage(uint64_t fields[USAGE_FIELDS]) {
    uint64_t cpu_ns = jsi_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    get_usage(RUSAGE_THREAD, fields);
    fields[CPU] = cpu_ns;
}

void jsi_usage_of_writer_changed(void) {
    uint64_t fields[USAGE_FIELDS];
    get_own_usage(fields);
    for (size_t i = 0; i < USAGE_FIELDS; i++) JSI_STORE(writer_usage[i], fields[i]);
}

/* The files of /proc are most of what an epoch costs. Where the cheap figures show that one has nothing new, it is read
 * only in every so many epochs. */
enum { EPOCHS_PER_READING = 8 };
static const uint64_t UNSEEN_DELAY_NS = JSI_EPOCH_NS / 200;
/* MPI's own polling takes some of the kernel's time in every epoch. */
static const uint64_t QUIET_KERNEL_NS = JSI_EPOCH_NS / 10;

static void read_run_delay(jsi_usage *usage, uint64_t *totals, uint64_t length_ns, bool is_due) {
    uint64_t ran_ns = jsi_minus_or_zero(totals[JSI_MAIN_CPU_NS], usage->totals[JSI_MAIN_CPU_NS]);
    uint64_t tool_ns = jsi_minus_or_zero(totals[JSI_TOOL_NS], usage->totals[JSI_TOOL_NS]);
    uint64_t gap_ns = jsi_minus_or_zero(length_ns, ran_ns);
    char text[256];
    /* After a gap the wait for the core may still be under way, and is booked when it ends. */
    bool had_gap = usage->has_gap;
    usage->has_gap = gap_ns > tool_ns + UNSEEN_DELAY_NS;
    totals[JSI_RUN_DELAY_NS] = usage->totals[JSI_RUN_DELAY_NS] + gap_ns;
    if (!is_due && !usage->has_gap && !had_gap) return;
    if (!jsi_reread(usage->schedstat, text, sizeof text))
        usage->unobserved |= 1U << JSI_RUN_DELAY_NS | 1U << JSI_STEAL_NS;
    totals[JSI_RUN_DELAY_NS] = jsi_number_after(text, " ");
    usage->totals[JSI_RUN_DELAY_NS] = JSI_MIN(usage->totals[JSI_RUN_DELAY_NS], totals[JSI_RUN_DELAY_NS]);
}

static void read_files(jsi_usage *usage, uint64_t *totals, uint64_t length_ns) {
    bool is_due = usage->readings++ % EPOCHS_PER_READING == 0 || usage->unobserved ||
                  length_ns < JSI_EPOCH_NS * 9 / 10 || usage->is_ending;
    bool faulted = totals[JSI_MINOR_FAULTS] > usage->totals[JSI_MINOR_FAULTS] ||
                   totals[JSI_MAJOR_FAULTS] > usage->totals[JSI_MAJOR_FAULTS];
    bool was_in_kernel = totals[JSI_SYSTEM_NS] > usage->totals[JSI_SYSTEM_NS] + QUIET_KERNEL_NS ||
                         totals[JSI_SLEEPS] > usage->totals[JSI_SLEEPS];
    char text[256];
    usage->unobserved = 0;
    read_run_delay(usage, totals, length_ns, is_due);
    if (is_due || was_in_kernel) {
        if (!jsi_reread(usage->io, text, sizeof text))
            usage->unobserved |= 1U << JSI_READ_BYTES | 1U << JSI_WRITTEN_BYTES;
        totals[JSI_READ_BYTES] = jsi_number_after(text, "rchar:");
        totals[JSI_WRITTEN_BYTES] = jsi_number_after(text, "wchar:");
    }
    if (is_due || faulted || was_in_kernel) {
        if (!jsi_reread(usage->statm, text, sizeof text)) usage->unobserved |= 1U << JSI_RESIDENT_BYTES;
        usage->resident_bytes = jsi_number_after(text, " ") * (uint64_t)getpagesize();
    }
    totals[JSI_RESIDENT_BYTES] = usage->resident_bytes;
}

static void read_totals(jsi_usage *usage, uint64_t totals[JSI_FIRST_COUNTER], uint64_t length_ns) {
    uint64_t program[USAGE_FIELDS], tool[USAGE_FIELDS];
    totals[JSI_MAIN_CPU_NS] = jsi_clock_ns(jsi_cpu_clock(jsi_self.main_thread));
    get_own_usage(tool);
    uint64_t high_water_bytes = get_usage(RUSAGE_SELF, program);
    for (size_t i = 0; i < USAGE_FIELDS; i++) {
        tool[i] += JSI_LOAD(writer_usage[i]);
        program[i] = jsi_minus_or_zero(program[i], tool[i]);
    }
    totals[JSI_TOOL_NS] = tool[CPU];
    totals[JSI_OTHER_CPU_NS] = jsi_minus_or_zero(program[CPU], totals[JSI_MAIN_CPU_NS]);
    totals[JSI_SYSTEM_NS] = program[SYSTEM];
    totals[JSI_PREEMPTIONS] = program[PREEMPTIONS];
    totals[JSI_SLEEPS] = program[SLEEPS];
    totals[JSI_MINOR_FAULTS] = program[MINOR_FAULTS];
    totals[JSI_MAJOR_FAULTS] = program[MAJOR_FAULTS];
    read_files(usage, totals, length_ns);
    /* A peak between two readings shows in the kernel's high-water mark. */
    if (high_water_bytes > usage->high_water_bytes)
        totals[JSI_RESIDENT_BYTES] = JSI_MAX(totals[JSI_RESIDENT_BYTES], high_water_bytes);
    usage->high_water_bytes = high_water_bytes;
}

void jsi_usage_open(jsi_usage *usage) {
    memset(writer_usage, 0, sizeof writer_usage);
    *usage = (jsi_usage){.schedstat = jsi_open_thread_file(jsi_self.main_thread, "schedstat"),
                         .io = jsi_open_thread_file(jsi_self.main_thread, "io"),
                         .statm = jsi_open_thread_file(jsi_self.main_thread, "statm"),
                         .own_schedstat = jsi_open_thread_file(jsi_thread_id(), "schedstat")};
    usage->cgroup.statistics = -1;
    uint64_t totals[JSI_FIRST_COUNTER] = {0};
    read_totals(usage, totals, 0);
    memcpy(usage->totals, totals, sizeof totals);
    usage->totals[JSI_TOOL_NS] = 0;
}

/* Time in which a thread neither ran, nor waited to run, nor slept was taken from under the kernel. A wait for the
 * core is reported only when it ends, so a gap counts once the next epoch has failed to explain it. */
static void find_steal(jsi_usage *usage, jsi_epoch *epoch) {
    const int64_t noise_ns = 200 * JSI_US;
    int64_t gap_ns =
        (int64_t)(epoch->end_ns - epoch->begin_ns - epoch->metrics[JSI_MAIN_CPU_NS] - epoch->metrics[JSI_RUN_DELAY_NS]);
    bool was_asleep = usage->may_be_asleep;
    usage->may_be_asleep = epoch->metrics[JSI_SLEEPS] || !epoch->metrics[JSI_MAIN_CPU_NS];
    if (was_asleep || usage->may_be_asleep || !jsi_observed(epoch, JSI_STEAL_NS)) {
        epoch->unobserved |= 1U << JSI_STEAL_NS;
        usage->unexplained_ns = 0;
        return;
    }
    int64_t stolen_ns = usage->unexplained_ns + JSI_MIN(gap_ns, 0);
    epoch->metrics[JSI_STEAL_NS] = stolen_ns > noise_ns ? (uint64_t)stolen_ns : 0;
    usage->unexplained_ns = JSI_MAX(gap_ns, 0);
}

/* Only the host's totals tell interrupts from a hypervisor, and on a large host they are dear to read. */
static void find_interrupts(jsi_usage *usage, jsi_epoch *epoch) {
    enum { INTERRUPT_FIELD = 5, SOFT_INTERRUPT_FIELD, STEAL_FIELD, FIELDS };
    const uint64_t slight_ns = JSI_EPOCH_NS / 50;
    if (epoch->metrics[JSI_STEAL_NS] > slight_ns && epoch->end_ns >= usage->next_host_look_ns) {
        char text[256] = "", *at = text + strlen("cpu");
        uint64_t ticks[FIELDS];
        jsi_read_small_file("/proc/stat", text, sizeof text);
        for (size_t i = 0; i < FIELDS; i++) ticks[i] = strtoull(at, &at, 10);
        uint64_t interrupts = ticks[INTERRUPT_FIELD] + ticks[SOFT_INTERRUPT_FIELD];
        double added = (double)(interrupts - usage->interrupt_ticks),
               stolen = (double)(ticks[STEAL_FIELD] - usage->steal_ticks);
        if (added + stolen > 0) usage->interrupt_share = added / (added + stolen);
        usage->interrupt_ticks = interrupts;
        usage->steal_ticks = ticks[STEAL_FIELD];
        usage->next_host_look_ns = epoch->end_ns + JSI_S;
    }
    epoch->metrics[JSI_INTERRUPT_NS] = (uint64_t)(usage->interrupt_share * (double)epoch->metrics[JSI_STEAL_NS]);
}

/* The group's metric is summed over its CPUs, and each of the two is booked only when the wait ends. */
static void find_throttling(jsi_usage *usage, jsi_epoch *epoch) {
    uint64_t throttled_ns = jsi_cgroup_take_throttled_ns(&usage->cgroup),
             available_ns = throttled_ns + usage->spare_throttled_ns;
    epoch->metrics[JSI_THROTTLED_NS] = JSI_MIN(available_ns, epoch->metrics[JSI_RUN_DELAY_NS]);
    usage->spare_throttled_ns = JSI_MIN(available_ns - epoch->metrics[JSI_THROTTLED_NS], throttled_ns);
}

void jsi_usage_read(jsi_usage *usage, jsi_epoch *epoch) {
    uint64_t totals[JSI_FIRST_COUNTER] = {0};
    read_totals(usage, totals, epoch->end_ns - epoch->begin_ns);
    epoch->unobserved |= usage->unobserved;
    for (size_t i = 0; i < JSI_FIRST_COUNTER; i++) {
        epoch->metrics[i] = jsi_minus_or_zero(totals[i], usage->totals[i]);
        usage->totals[i] += epoch->metrics[i];
    }
    epoch->metrics[JSI_RESIDENT_BYTES] = totals[JSI_RESIDENT_BYTES];
    find_steal(usage, epoch);
    /* Waiting for the helper is no sign of a crowded core. */
    epoch->metrics[JSI_RUN_DELAY_NS] = jsi_minus_or_zero(epoch->metrics[JSI_RUN_DELAY_NS], epoch->metrics[JSI_TOOL_NS]);
    find_interrupts(usage, epoch);
    find_throttling(usage, epoch);
}

uint64_t jsi_usage_take_own_delay(jsi_usage *usage) {
    char text[256];
    uint64_t before_ns = usage->own_delay_ns;
    if (jsi_reread(usage->own_schedstat, text, sizeof text)) usage->own_delay_ns = jsi_number_after(text, " ");
    return jsi_minus_or_zero(usage->own_delay_ns, before_ns);
}

void jsi_usage_close(jsi_usage *usage) {
    jsi_cgroup_close(&usage->cgroup);
    close(usage->own_schedstat);
    close(usage->schedstat);
    close(usage->io);
    close(usage->statm);
}
