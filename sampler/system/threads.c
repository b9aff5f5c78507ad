#include "sampler/system/threads.h"

#include "base/text.h"
#include "format/writer.h"
#include "sampler/core/process.h"
#include "sampler/system/usage.h"

#include <inttypes.h>

/* A thread works if it runs, or wants to, for this share of the time. Gloo's own threads reach the first. */
static const double WORKING_SHARE = 0.02, WORKING_SHARE_WITHOUT_MPI = 0.4;
/* A look is paid off by this multiple of its cost. */
static const uint64_t LOOK_EVERY_NS = JSI_S, PAYMENT_PER_COST = 5000;
enum { MAX_GENERATIONS = 4, MAX_REMEMBERED_THREADS = 4096 };

static void read_thread_file(pid_t thread, const char *name, char *text, size_t size) {
    char path[64];
    jsi_print(path, sizeof path, "/proc/%d/task/%d/%s", thread, thread, name);
    jsi_read_small_file(path, text, size);
}

typedef struct {
    jsi_threads *threads;
    uint64_t length_ns, other_delay_ns;
    uint32_t working;
    cpu_set_t cpus;
} look;

static uint64_t growth(jsi_map *totals, pid_t thread, uint64_t total) {
    uint64_t before = jsi_map_get(totals, (uint64_t)thread);
    jsi_map_put(totals, (uint64_t)thread, total + 1);
    return jsi_minus_or_zero(total + 1, JSI_MAX(before, 1));
}

static void look_at_thread(pid_t thread, void *argument) {
    look *now = argument;
    char text[96];
    cpu_set_t cpus;
    read_thread_file(thread, "schedstat", text, sizeof text);
    uint64_t cpu_ns = growth(&now->threads->cpu_ns, thread, strtoull(text, NULL, 10));
    uint64_t delay_ns = growth(&now->threads->delay_ns, thread, jsi_number_after(text, " "));
    bool is_main = thread == jsi_self.main_thread;
    double share = jsi_self.is_worker ? WORKING_SHARE_WITHOUT_MPI : WORKING_SHARE;
    if (!is_main && (!now->length_ns || (double)(cpu_ns + delay_ns) < share * (double)now->length_ns)) return;
    if (!is_main) now->other_delay_ns += JSI_MIN(delay_ns, now->length_ns);
    now->working++;
    if (sched_getaffinity(thread, sizeof cpus, &cpus) == 0) CPU_OR(&now->cpus, &now->cpus, &cpus);
}

static void write_cpus(const cpu_set_t *cpus, jsi_buffer *attributes) {
    char text[JSI_MAX_TEXT_BYTES] = "";
    for (int first = 0, last; first < CPU_SETSIZE; first = last + 1) {
        for (last = first; CPU_ISSET(last, cpus) && CPU_ISSET(last + 1, cpus);) last++;
        size_t used = strlen(text);
        if (CPU_ISSET(first, cpus))
            jsi_print(text + used, sizeof text - used, first == last ? "%s%d" : "%s%d-%d", used ? "," : "", first,
                      last);
    }
    if (text[0]) jsi_write_attribute(attributes, JSI_KEY_CPUS, text);
}

void jsi_threads_watch(jsi_threads *threads, jsi_epoch *epoch, jsi_buffer *attributes) {
    threads->other_cpu_ns += epoch->metrics[JSI_OTHER_CPU_NS];
    if (epoch->end_ns < threads->next_look_ns) return;
    uint64_t began_ns = jsi_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    look now = {.threads = threads, .length_ns = threads->working ? epoch->end_ns - threads->looked_at_ns : 0};
    if (threads->cpu_ns.count > MAX_REMEMBERED_THREADS) jsi_threads_free(threads), now.length_ns = 0;
    /* Ranks often bind themselves, or start their threads, in their first seconds. */
    if (epoch->end_ns < 4 * LOOK_EVERY_NS || (double)threads->other_cpu_ns > WORKING_SHARE * (double)now.length_ns)
        jsi_each_program_thread(look_at_thread, &now);
    epoch->metrics[JSI_OTHER_DELAY_NS] = now.other_delay_ns;
    if (now.working > threads->working) {
        char count[16];
        jsi_print(count, sizeof count, "%" PRIu32, threads->working = now.working);
        jsi_write_attribute(attributes, JSI_KEY_THREADS, count);
    }
    if (now.working == threads->working && !CPU_EQUAL(&now.cpus, &threads->cpus)) write_cpus(&now.cpus, attributes);
    if (now.working == threads->working) threads->cpus = now.cpus;
    uint64_t cost_ns = jsi_clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
    threads->looked_at_ns = epoch->end_ns;
    threads->other_cpu_ns = 0;
    threads->next_look_ns =
        epoch->end_ns + JSI_MIN(JSI_MAX(LOOK_EVERY_NS, PAYMENT_PER_COST * cost_ns), 2 * epoch->end_ns);
}

static void add_children(pid_t thread, unsigned generation, uint64_t *activity) {
    char children[512], times[96], *at = children;
    read_thread_file(thread, "children", children, sizeof children);
    for (pid_t child; generation < MAX_GENERATIONS && (child = (pid_t)strtol(at, &at, 10));) {
        struct timespec cpu = {0};
        clockid_t clock;
        if (clock_getcpuclockid(child, &clock) == 0) clock_gettime(clock, &cpu);
        read_thread_file(child, "io", times, sizeof times);
        /* In steps that a child which only wakes now and then, such as a daemon of MPI's, takes long to make. */
        *activity += (uint64_t)child + jsi_timespec_ns(cpu) / JSI_EPOCH_NS + jsi_number_after(times, "rchar:") / 4096;
        add_children(child, generation + 1, activity);
    }
}

static void add_activity(pid_t thread, void *activity) {
    char text[256];
    if (thread != jsi_self.main_thread) read_thread_file(thread, "io", text, sizeof text);
    if (thread != jsi_self.main_thread)
        *(uint64_t *)activity += jsi_number_after(text, "rchar:") + jsi_number_after(text, "wchar:");
    add_children(thread, 0, activity);
}

bool jsi_threads_work_unseen(jsi_threads *threads) {
    uint64_t before = threads->activity;
    threads->activity = 1;
    jsi_each_program_thread(add_activity, &threads->activity);
    return before && threads->activity != before;
}

/* The kernel shows the system call's number and then its arguments, or -1 in a page fault. */
jsi_sleep jsi_sleep_of(int thread) {
    char text[256], *at = text;
    read_thread_file(thread, "syscall", text, sizeof text);
    long number = strtol(text, &at, 10);
    uint64_t arguments[4];
    if (at == text) return JSI_AWAKE;
    for (size_t i = 0; i < JSI_COUNT(arguments); i++) arguments[i] = strtoull(at, &at, 16);
    if (number == SYS_futex) return arguments[3] ? JSI_SLEEPS_FOR_NOW : JSI_SLEEPS_ON_THREAD;
#ifdef SYS_pause
    if (number == SYS_pause) return JSI_SLEEPS_FOR_GOOD;
#endif
    bool awaits_signal = number == SYS_rt_sigsuspend || (number == SYS_ppoll && !arguments[1] && !arguments[2]);
    return awaits_signal ? JSI_SLEEPS_FOR_GOOD : JSI_SLEEPS_FOR_NOW;
}

void jsi_threads_free(jsi_threads *threads) {
    jsi_map_free(&threads->cpu_ns);
    jsi_map_free(&threads->delay_ns);
}
