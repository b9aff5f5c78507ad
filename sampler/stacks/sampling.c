#include "sampler/stacks/sampling.h"

#include "base/hash.h"
#include "sampler/calls/edges.h"
#include "sampler/calls/regions.h"
#include "sampler/core/notes.h"
#include "sampler/core/process.h"
#include "sampler/stacks/asleep.h"
#include "sampler/stacks/cpu_timer.h"
#include "sampler/stacks/naming.h"
#include "sampler/system/python_layout.h"
#include "sampler/system/usage.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
    LARGEST_RING_BYTES = 512 << 10,
    /* Shared out among the other threads, until each has the least. The main thread's ring shrinks as they grow many.
     */
    OTHER_RINGS_BYTES = 768 << 10,
    MAIN_RING_SHARES = 8,
};
/* The longest between two drains, and so between two looks at a sleeping main thread. */
static const uint64_t LONGEST_PAUSE_NS = 12 * JSI_MS, SHORTEST_PAUSE_NS = 500 * JSI_US;
/* A signal and a copy of the stack, as measured in a virtual machine. */
static const double TIMER_SAMPLE_COST_NS = 8000;
/* Samples of user mode alone misplace the time in the kernel, which is too much above this share. */
static const double KERNEL_SHARE = 0.15;

static bool uses_timers(const jsi_sampling *sampling) { return sampling->source == JSI_SOURCE_CPU_TIMER; }

static bool open_ring(const jsi_sampling *sampling, jsi_perf_ring *ring, pid_t thread, size_t size_bytes) {
    bool triggered = sampling->source == JSI_SOURCE_TRIGGER;
    return jsi_perf_ring_open(ring, thread, triggered ? &sampling->trigger.terms[0] : NULL,
                              triggered ? jsi_self.settings.trigger_count : jsi_self.settings.period_ns, size_bytes);
}

static bool source_works(jsi_sampling *sampling, jsi_sample_source source) {
    jsi_perf_ring ring;
    sampling->source = source;
    if (!open_ring(sampling, &ring, 0, JSI_MIN_RING_BYTES)) return false;
    if (source == JSI_SOURCE_PERF && ring.user_only) sampling->source = JSI_SOURCE_PERF_USER;
    jsi_perf_ring_close(&ring);
    return true;
}

static void use_timers(jsi_sampling *sampling) {
    jsi_sampling_release(sampling);
    sampling->source = JSI_SOURCE_CPU_TIMER;
    sampling->sample_cost_ns = TIMER_SAMPLE_COST_NS;
}

static void fall_back_to_timers(jsi_sampling *sampling, const char *because) {
    use_timers(sampling);
    jsi_take_note(0, "stacks were sampled by the CPU-time timer, every %.3g ms, because %s",
                  (double)jsi_cpu_timer_period_ns() / JSI_MS, because);
}

/* Python's frames lie on the heap, so only the thread itself can copy them in time. */
static bool suits_python(void) {
    if (!jsi_python_runs() || jsi_self.settings.trigger[0]) return false;
    const char *obstacle = !jsi_python.layout ? "this Python is not one of CPython 3.9 to 3.14 with a global lock"
                           : !jsi_cpu_timers_interrupt_nothing()
                               ? "the signal that reads them could cut a sleep short on this kernel"
                           : !jsi_cpu_timers_usable() ? "the program uses SIGURG"
                                                      : NULL;
    if (obstacle) jsi_take_note(0, "samples have no Python frames, because %s", obstacle);
    return !obstacle;
}

void jsi_sampling_prepare(jsi_sampling *sampling, const char *trigger) {
    if (suits_python()) {
        if (!uses_timers(sampling)) use_timers(sampling);
        sampling->chosen = false; /* for when it no longer does */
        return;
    }
    if (!sampling->chosen) jsi_sampling_release(sampling);
    if (sampling->kernel_matters && sampling->source == JSI_SOURCE_PERF_USER && jsi_cpu_timers_usable())
        fall_back_to_timers(sampling, "perf events may not see the kernel, where the program spends much of its time");
    if (sampling->chosen) return;
    sampling->chosen = true;
    sampling->sample_cost_ns = jsi_perf_sample_cost_ns();
    if (jsi_self.settings.trigger[0]) {
        if (jsi_perf_event_read(&trigger, &sampling->trigger) && sampling->trigger.term_count == 1 &&
            source_works(sampling, JSI_SOURCE_TRIGGER))
            return;
        jsi_take_note(JSI_NOTE_ALOUD, "--trigger: this machine cannot sample on %s, so the clock is used",
                      jsi_self.settings.trigger);
    }
    if (!source_works(sampling, JSI_SOURCE_PERF))
        fall_back_to_timers(sampling, "perf events are not allowed (see kernel.perf_event_paranoid)");
}

void jsi_sampling_review(jsi_sampling *sampling, const jsi_epoch *epoch) {
    double length_ns = (double)JSI_MAX(epoch->end_ns - epoch->begin_ns, JSI_EPOCH_NS);
    double cpu_ns = (double)(epoch->metrics[JSI_MAIN_CPU_NS] + epoch->metrics[JSI_OTHER_CPU_NS]);
    /* MPI's own time in the kernel is known from the summaries, and needs no samples. */
    double kernel_ns = (double)jsi_minus_or_zero(epoch->metrics[JSI_SYSTEM_NS], epoch->metrics[JSI_MPI_NS]);
    sampling->kernel_matters = kernel_ns > KERNEL_SHARE * JSI_MAX(cpu_ns, length_ns);
}

uint64_t jsi_sampling_period_ns(const jsi_sampling *sampling) {
    return uses_timers(sampling) ? jsi_cpu_timer_period_ns() : jsi_self.settings.period_ns;
}

static void switch_thread(const jsi_sampling *sampling, const jsi_sampled_thread *thread, bool on) {
    if (uses_timers(sampling))
        jsi_cpu_timer_switch(thread->timer, on);
    else
        jsi_perf_ring_switch(&thread->ring, on);
}

static void close_thread(const jsi_sampling *sampling, jsi_sampled_thread *thread) {
    if (uses_timers(sampling))
        jsi_cpu_timer_close(thread->timer);
    else
        jsi_perf_ring_close(&thread->ring);
}

static size_t ring_bytes_for(const jsi_sampling *sampling, pid_t id) {
    size_t size_bytes = LARGEST_RING_BYTES / 2, others = sampling->thread_count - 1;
    while (size_bytes > JSI_MIN_RING_BYTES && size_bytes * others > OTHER_RINGS_BYTES) size_bytes /= 2;
    return id == jsi_self.main_thread ? JSI_MIN(MAIN_RING_SHARES * size_bytes, LARGEST_RING_BYTES) : size_bytes;
}

static void mark_alive(pid_t id, void *context) {
    jsi_sampling *sampling = context;
    sampling->thread_count++;
    JSI_EACH (thread, sampling->threads) thread->alive |= thread->id == id;
}

static void add_if_new(pid_t id, void *context) {
    jsi_sampling *sampling = context;
    JSI_EACH (thread, sampling->threads)
        if (thread->id == id) return;
    if (sampling->threads.count == JSI_MAX_SAMPLED_THREADS) {
        jsi_take_note(0, "only %d threads were sampled at a time", JSI_MAX_SAMPLED_THREADS);
        return;
    }
    jsi_sampled_thread thread = {.id = id, .lock.looked_at_ns = sampling->looked_at_ns};
    if (!JSI_RESERVE(sampling->threads, sampling->threads.count + 1) ||
        !(uses_timers(sampling) ? jsi_cpu_timer_open(&thread.timer, id)
                                : open_ring(sampling, &thread.ring, id, ring_bytes_for(sampling, id)))) {
        if (jsi_clock_ns(jsi_cpu_clock(id))) jsi_take_note(0, "some threads could not be sampled: %m");
        return;
    }
    switch_thread(sampling, &thread, true);
    sampling->threads.items[sampling->threads.count++] = thread;
}

/* Far cheaper than listing them: their folder has a link for each, and one that has ended has no clock. */
static bool has_same_threads(jsi_sampling *sampling) {
    struct stat folder;
    uint64_t links = stat("/proc/self/task", &folder) == 0 ? folder.st_nlink : 0;
    bool same = links > 2 && links == sampling->thread_links && sampling->threads.count == sampling->thread_count;
    sampling->thread_links = links;
    JSI_EACH (thread, sampling->threads) same = same && jsi_clock_ns(jsi_cpu_clock(thread->id));
    return same;
}

static void take_census(jsi_sampling *sampling, uint64_t now_ns) {
    const uint64_t pause_ns = 25 * JSI_MS;
    size_t kept = 0;
    sampling->next_census_ns = now_ns + pause_ns;
    if (has_same_threads(sampling)) return;
    sampling->thread_count = 0;
    JSI_EACH (thread, sampling->threads) thread->alive = false;
    jsi_each_program_thread(mark_alive, sampling);
    JSI_EACH (thread, sampling->threads) {
        /* A ring from when there were fewer threads makes way for a smaller one. */
        size_t most_bytes = JSI_MAX(ring_bytes_for(sampling, thread->id), (size_t)getpagesize());
        if (thread->alive && thread->ring.size_bytes <= most_bytes)
            sampling->threads.items[kept++] = *thread;
        else
            close_thread(sampling, thread);
    }
    sampling->threads.count = kept;
    if (kept < sampling->thread_count) jsi_each_program_thread(add_if_new, sampling);
}

static bool timers_are_taken(const jsi_sampling *sampling) {
    if (!uses_timers(sampling) || jsi_cpu_timers_usable()) return false;
    jsi_take_note(0, "stacks were not sampled while the program used SIGURG, which the CPU-time timer needs");
    return true;
}

void jsi_sampling_start(jsi_sampling *sampling, uint64_t now_ns) {
    sampling->looked_at_ns = sampling->drained_at_ns = now_ns;
    if (!sampling->pause_ns) sampling->pause_ns = 2 * SHORTEST_PAUSE_NS;
    if (timers_are_taken(sampling)) return;
    sampling->on = true;
    jsi_names_lock();
    jsi_unwind_begin_lot();
    jsi_names_unlock();
    JSI_EACH (thread, sampling->threads) {
        jsi_resume_lock_watch(thread->id, &thread->lock, now_ns);
        switch_thread(sampling, thread, true);
    }
    take_census(sampling, now_ns);
}

void jsi_sampling_stop(jsi_sampling *sampling) {
    sampling->on = false;
    JSI_EACH (thread, sampling->threads) switch_thread(sampling, thread, false);
}

static void add_sample(const jsi_raw_sample *raw, void *context) {
    jsi_sampling *sampling = context;
    sampling->taken += !(raw->flags & JSI_SAMPLE_BLOCKED);
    if (!jsi_was_measured(raw->time_ns)) return;
    jsi_sample sample = {raw->time_ns, raw->weight_ns, jsi_thread_number(raw->thread), .flags = raw->flags};
    if (raw->thread == jsi_self.main_thread) sample.flags |= JSI_SAMPLE_MAIN;
    sample.path = jsi_name_stack(raw, raw->thread, &sample);
    if (raw->thread == jsi_self.main_thread)
        sampling->last_main_ns = sample.time_ns, sampling->last_main_path = sample.path;
    if (!JSI_TRY_PUSH(sampling->samples, sample)) sampling->lost++;
}

static bool copy_sleeping_stack(jsi_sampling *sampling, jsi_raw_sample *sample) {
    jsi_sleep_site site;
    if (!sampling->main_syscall) sampling->main_syscall = jsi_open_thread_file(jsi_self.main_thread, "syscall");
    return jsi_find_sleep(sampling->main_syscall, &site) &&
           jsi_copy_sleeping_stack(sampling->main_syscall, &site, sample);
}

uint32_t jsi_sampling_sleeping_path(jsi_sampling *sampling) {
    jsi_raw_sample sample = {.thread = jsi_self.main_thread};
    return copy_sleeping_stack(sampling, &sample) ? jsi_name_stack(&sample, 0, &(jsi_sample){0}) : JSI_PATH_WHOLE;
}

static void look_for_sleep(jsi_sampling *sampling, uint64_t now_ns, bool window_ends) {
    uint64_t pause_ns = window_ends ? SHORTEST_PAUSE_NS : JSI_MAX(jsi_self.settings.period_ns, LONGEST_PAUSE_NS / 4);
    if (now_ns - sampling->looked_at_ns < pause_ns) return;
    jsi_raw_sample sample = {jsi_self.main_thread, now_ns, now_ns - sampling->looked_at_ns, JSI_SAMPLE_BLOCKED,
                             .python = NULL};
    sampling->looked_at_ns = now_ns;
    bool main_sleeps = copy_sleeping_stack(sampling, &sample);
    if (main_sleeps) add_sample(&sample, sampling);
    /* The threads take turns at being first, since only a few get a close look. */
    jsi_locks_begin_round(&sampling->locks);
    size_t first = jsi_hash_pair(now_ns, 1) >> 1;
    for (size_t i = 0; i < sampling->threads.count && sampling->threads.count > 1; i++) {
        jsi_sampled_thread *thread = &sampling->threads.items[(first + i) % sampling->threads.count];
        if (thread->id == jsi_self.main_thread && !main_sleeps)
            thread->lock = (jsi_lock_watch){.looked_at_ns = now_ns};
        else
            jsi_look_for_lock_wait(&sampling->locks, thread->id, &thread->lock, now_ns);
    }
}

/* Returns how full the fullest ring was, from 0 to 1. */
static double empty_rings(jsi_sampling *sampling) {
    double fullest = 0;
    uint64_t before = sampling->taken;
    if (uses_timers(sampling)) {
        sampling->lost += jsi_cpu_timers_drain(add_sample, sampling);
        return (double)(sampling->taken - before) / (double)jsi_cpu_timers_capacity();
    }
    JSI_EACH (thread, sampling->threads) {
        before = sampling->taken;
        sampling->lost += jsi_perf_ring_drain(&thread->ring, add_sample, sampling);
        fullest = JSI_MAX(fullest, (double)(sampling->taken - before) / (double)thread->ring.capacity);
    }
    return fullest;
}

uint64_t jsi_sampling_drain(jsi_sampling *sampling, uint64_t now_ns, bool window_ends) {
    const double wanted_fill = 0.4;
    jsi_names_lock();
    jsi_unwind_begin_lot();
    jsi_names_unlock();
    double fullest = empty_rings(sampling), since_ns = (double)(now_ns - sampling->drained_at_ns);
    sampling->drained_at_ns = now_ns;
    if (sampling->on && timers_are_taken(sampling)) jsi_sampling_stop(sampling);
    if (!sampling->on) return UINT64_MAX;
    if (uses_timers(sampling) && jsi_cpu_timers_were_interrupted())
        JSI_EACH (thread, sampling->threads) switch_thread(sampling, thread, true);
    if (sampling->source != JSI_SOURCE_TRIGGER) look_for_sleep(sampling, now_ns, window_ends);
    if (now_ns >= sampling->next_census_ns) take_census(sampling, now_ns);

    double longest_ns = (double)JSI_MAX(LONGEST_PAUSE_NS, jsi_self.settings.period_ns);
    double pause_ns =
        JSI_MIN(2 * (double)sampling->pause_ns, fullest > 0 ? since_ns * wanted_fill / fullest : longest_ns);
    sampling->pause_ns = (uint64_t)jsi_clamp(pause_ns, (double)SHORTEST_PAUSE_NS, longest_ns);
    /* Uneven, so that the looks at a sleeping thread cannot fall into step with the program. */
    return now_ns + sampling->pause_ns * 2 / 3 + jsi_hash_pair(now_ns, 0) % (sampling->pause_ns * 2 / 3);
}

void jsi_sampling_release(jsi_sampling *sampling) {
    JSI_EACH (thread, sampling->threads) close_thread(sampling, thread);
    sampling->threads.count = 0;
    sampling->on = false;
}

void jsi_sampling_free(jsi_sampling *sampling) {
    jsi_sampling_release(sampling);
    if (sampling->main_syscall > 0) close(sampling->main_syscall);
    free(sampling->threads.items);
    free(sampling->samples.items);
    free(sampling->locks.waits.items);
    *sampling = (jsi_sampling){0};
}
