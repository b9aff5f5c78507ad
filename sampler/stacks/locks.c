#include "sampler/stacks/locks.h"

#include "sampler/calls/regions.h"
#include "sampler/core/process.h"
#include "sampler/stacks/asleep.h"
#include "sampler/stacks/naming.h"
#include "sampler/system/usage.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Each costs a read of /proc and perhaps an unwinding. A thread that misses its turn counts for longer at the next. */
enum { MAX_CLOSE_LOOKS = 4 };
/* A thread that ran for this much of the time since the last look is taken to be running. */
static const double BUSY_SHARE = 0.98;

/* A join waits on the word in which the kernel clears the other thread's id. */
static bool is_join(const jsi_sleep_site *site) {
    uint64_t operation = site->arguments[1];
    pid_t value = (pid_t)site->arguments[2];
    return !(operation & FUTEX_PRIVATE_FLAG) && value > 0 && jsi_clock_ns(jsi_cpu_clock(value));
}

static void look_closely(pid_t thread, jsi_lock_watch *watch) {
    int file = jsi_open_thread_file(thread, "syscall");
    jsi_sleep_site site;
    jsi_raw_sample raw = {.thread = thread};
    jsi_sample sample = {0};
    watch->wait = (jsi_lock_wait){.thread = jsi_thread_number(thread)};
    watch->is_asleep = jsi_find_sleep(file, &site);
    if (watch->is_asleep && site.number == SYS_futex) {
        /* One that wakes during the copy did wait, and its callers' frames are seldom gone so soon. */
        watch->is_asleep = jsi_copy_sleeping_stack(file, &site, &raw);
        uint32_t path = jsi_name_stack(&raw, 0, &sample);
        if (!(sample.flags & JSI_SAMPLE_IN_MPI)) watch->wait.path = path;
        watch->wait.is_join = is_join(&site);
    }
    if (file >= 0) close(file);
}

void jsi_look_for_lock_wait(jsi_locks *locks, pid_t thread, jsi_lock_watch *watch, uint64_t now_ns) {
    uint64_t cpu_ns = jsi_clock_ns(jsi_cpu_clock(thread)), length_ns = jsi_minus_or_zero(now_ns, watch->looked_at_ns);
    if (watch->cpu_ns && (double)(cpu_ns - watch->cpu_ns) >= BUSY_SHARE * (double)length_ns) {
        watch->wait.path = watch->is_asleep = 0;
    } else if (cpu_ns != watch->cpu_ns || !watch->is_asleep) {
        if (locks->close_looks++ >= MAX_CLOSE_LOOKS) return;
        look_closely(thread, watch);
    }
    watch->looked_at_ns = now_ns;
    watch->cpu_ns = cpu_ns;
    if (!watch->wait.path || !jsi_was_measured(now_ns)) return;
    bool goes_on = watch->position < locks->waits.count &&
                   locks->waits.items[watch->position].thread == watch->wait.thread &&
                   locks->waits.items[watch->position].path == watch->wait.path;
    if (!goes_on) {
        if (!JSI_TRY_PUSH(locks->waits, watch->wait)) return;
        watch->position = locks->waits.count - 1;
    }
    jsi_lock_wait *last = &locks->waits.items[watch->position];
    last->time_ns = now_ns;
    last->weight_ns += length_ns;
}

void jsi_resume_lock_watch(pid_t thread, jsi_lock_watch *watch, uint64_t now_ns) {
    uint64_t cpu_ns = jsi_clock_ns(jsi_cpu_clock(thread));
    watch->is_asleep &= cpu_ns == watch->cpu_ns;
    watch->cpu_ns = cpu_ns;
    watch->looked_at_ns = now_ns;
}
