/* What all parts of the recorder share: who this process is, its clock, and the way to the helper thread. */
#pragma once

#include "base/bytes.h"
#include "base/clock.h"
#include "settings/settings.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

typedef struct {
    jsi_settings settings;
    uint32_t rank, rank_count;
    pid_t pid, main_thread;
    uint64_t origin_ns, origin_unix_ns; /* the rank's start, on the steady and the calendar clock */
    double clock_read_ns;               /* what one reading of the ticks costs */
    pid_t own_threads[2];               /* the helper and the file thread */
    char job_mark[PATH_MAX];            /* what the environment of each of the job's ranks holds */
    const char *launcher;               /* as for JSI_KEY_LAUNCHER, or null */
    bool is_worker;                     /* a rank without MPI */
    bool is_in_store;                   /* `settings.out` is the site's */
    uint64_t min_length_ns;             /* a shorter job is to leave nothing */
    char job_id[64], partition[64];     /* the scheduler's, or empty */
} jsi_process;

/* Set before the helper starts, and constant while it runs. */
extern JSI_EXPORT jsi_process jsi_self;

/* Makes this moment the origin, and measures the ticks. */
void jsi_start_clock(void);

/* For the helper. Times are since the origin. Reading the time also keeps the conversion of ticks up to date. */
uint64_t jsi_read_time_ns(void);
JSI_EXPORT uint64_t jsi_time_of_ticks(uint64_t ticks);
JSI_EXPORT double jsi_ns_per_tick(void);

/* The same conversion, to the nearest multiple of a unit, for a loop over many. Ticks before the origin give 0 or less.
 */
typedef struct {
    uint64_t ticks;
    double units, units_per_tick;
} jsi_tick_scale;

jsi_tick_scale jsi_tick_scale_now(double unit_ns);

static inline int64_t jsi_scale_ticks(const jsi_tick_scale *scale, uint64_t ticks) {
    return (int64_t)(scale->units + (double)(int64_t)(ticks - scale->ticks) * scale->units_per_tick);
}

/* Wakes the helper. Safe in a signal handler; may change errno. */
JSI_EXPORT void jsi_ring_helper(void);
/* For the helper: returns at `time_ns`, or once rung. */
void jsi_sleep_until(uint64_t time_ns);

/* The folder that holds the sampler's library, and then `suffix`. It may run inside dl_iterate_phdr. */
void jsi_print_own_path(char *path, size_t size, const char *suffix);

/* Futexes. Both are safe in a signal handler. The deadline is on the steady clock. */
void jsi_wait_while(uint32_t *word, uint32_t value, uint64_t deadline_ns);
void jsi_wake_all(uint32_t *word);
/* False if the word is still 0 at the deadline. */
bool jsi_wait_until_set(uint32_t *word, uint64_t deadline_ns);

/* The kernel's id of this thread. The C library has gettid only from version 2.30. */
static inline pid_t jsi_thread_id(void) { return (pid_t)syscall(SYS_gettid); }

/* Starts a thread that has all signals blocked, and none of the program's floating-point traps. It must not call
 * what allocates inside the C library, pthread_create included: see allocator.c. */
JSI_EXPORT bool jsi_start_thread(pthread_t *thread, void *(*run)(void *), void *argument);

/* Gives the calling thread a table of descriptors of its own, with none of the program's files in it.
 * The program can then close or replace any descriptor without touching ours, and the other way round. */
bool jsi_leave_program_files(void);

/* Copies what is readable of the program's memory at `address` and returns its size. Safe in a signal handler. */
JSI_EXPORT size_t jsi_copy_memory(void *into, uintptr_t address, size_t size);
