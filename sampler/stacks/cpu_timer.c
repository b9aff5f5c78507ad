#include "sampler/stacks/cpu_timer.h"

#include "sampler/core/process.h"
#include "sampler/system/signals.h"
#include "sampler/system/usage.h"

#include <errno.h>
#include <sys/utsname.h>
#include <unistd.h>

enum { PLACES = 48 };
enum { FREE, FILLING, FILLED };

static struct {
    uint32_t state;
    jsi_raw_sample sample;
    jsi_python_moment python;
    _Alignas(uintptr_t) uint8_t bytes[JSI_STACK_COPY_BYTES];
} places[PLACES];
static uint64_t lost;
static bool interrupted;
static struct {
    bool open;
    timer_t id;
} timers[JSI_MAX_SAMPLED_THREADS];

size_t jsi_cpu_timers_capacity(void) { return PLACES; }

uint64_t jsi_cpu_timer_period_ns(void) {
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return JSI_MAX(jsi_self.settings.period_ns, (uint64_t)tick.tv_nsec);
}

static jsi_thread_moment registers_of(const mcontext_t *machine) {
#if defined(__x86_64__)
    return (jsi_thread_moment){.ip = (uintptr_t)machine->gregs[REG_RIP],
                               .sp = (uintptr_t)machine->gregs[REG_RSP],
                               .fp = (uintptr_t)machine->gregs[REG_RBP]};
#else
    return (jsi_thread_moment){
        .ip = machine->pc, .sp = machine->sp, .fp = machine->regs[29], .link = machine->regs[30]};
#endif
}

static void take_sample(int number, siginfo_t *about, void *context) {
    (void)number;
    if (about->si_code != SI_TIMER || about->si_value.sival_ptr != places) return;
    for (size_t i = 0; i < PLACES; i++) {
        uint32_t state = FREE;
        if (!__atomic_compare_exchange_n(&places[i].state, &state, FILLING, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            continue;
        int saved_errno = errno;
        jsi_raw_sample *sample = &places[i].sample;
        *sample = (jsi_raw_sample){.thread = jsi_thread_id(),
                                   .time_ns = jsi_now_ns() - jsi_self.origin_ns,
                                   .weight_ns = (1 + (uint64_t)about->si_overrun) * jsi_self.settings.period_ns,
                                   .stack = registers_of(&((ucontext_t *)context)->uc_mcontext)};
        if (sample->thread == jsi_self.main_thread) jsi_note_main_python_thread();
        jsi_copy_python_moment(false, JSI_MAX_PYTHON_DEPTH, places[i].bytes, &places[i].python);
        sample->python = &places[i].python;
        sample->stack.bytes = places[i].bytes;
        sample->stack.size = jsi_copy_memory(places[i].bytes, sample->stack.sp, JSI_STACK_COPY_BYTES);
        JSI_RELEASE(places[i].state, FILLED);
        errno = saved_errno;
        return;
    }
    JSI_SHARED_ADD(lost, 1);
}

/* A child of fork has none of these timers, and its own may have the same numbers. */
static void stop_all_timers(void) {
    for (size_t i = 0; i < JSI_MAX_SAMPLED_THREADS && getpid() == jsi_self.pid; i++)
        if (JSI_ACQUIRE(timers[i].open)) jsi_cpu_timer_switch(timers[i].id, false);
    JSI_RELEASE(interrupted, true);
}

bool jsi_cpu_timers_were_interrupted(void) { return JSI_TAKE(interrupted); }

bool jsi_cpu_timers_usable(void) { return jsi_signal_borrow(SIGURG, take_sample, stop_all_timers); }

bool jsi_cpu_timers_interrupt_nothing(void) {
#if defined(__x86_64__)
    const char *first_release = "5.10";
#else
    const char *first_release = "5.16";
#endif
    struct utsname kernel;
    return uname(&kernel) == 0 && strverscmp(kernel.release, first_release) >= 0;
}

bool jsi_cpu_timer_open(timer_t *timer, pid_t thread) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG, .sigev_value.sival_ptr = places};
    event._sigev_un._tid = thread;
    size_t place = 0;
    while (place < JSI_MAX_SAMPLED_THREADS && timers[place].open) place++;
    if (place == JSI_MAX_SAMPLED_THREADS || timer_create(jsi_cpu_clock(thread), &event, timer) != 0) return false;
    timers[place].id = *timer;
    JSI_RELEASE(timers[place].open, true);
    return true;
}

void jsi_cpu_timer_close(timer_t timer) {
    for (size_t i = 0; i < JSI_MAX_SAMPLED_THREADS; i++)
        if (timers[i].id == timer) JSI_STORE(timers[i].open, false);
    timer_delete(timer);
}

void jsi_cpu_timer_switch(timer_t timer, bool on) {
    struct timespec period = jsi_timespec(on ? jsi_self.settings.period_ns : 0);
    if (on && !jsi_signal_hold(SIGURG)) {
        JSI_RELEASE(interrupted, true);
        return;
    }
    timer_settime(timer, 0, &(struct itimerspec){period, period}, NULL);
    if (on) jsi_signal_let_go(SIGURG);
}

uint64_t jsi_cpu_timers_drain(jsi_sample_sink *sink, void *context) {
    for (size_t i = 0; i < PLACES; i++) {
        if (JSI_ACQUIRE(places[i].state) != FILLED) continue;
        sink(&places[i].sample, context);
        JSI_RELEASE(places[i].state, FREE);
    }
    return JSI_TAKE(lost);
}
