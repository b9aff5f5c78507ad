/* What the operating system knows of the process, epoch by epoch, with the tool's own threads taken out. */
#pragma once

#include "format/records.h"
#include "sampler/system/cgroup.h"

#include <sys/types.h>
#include <time.h>

typedef struct {
    int schedstat, io, statm, own_schedstat;
    uint64_t own_delay_ns;
    uint64_t totals[JSI_FIRST_COUNTER]; /* as far as they have been reported */
    uint64_t high_water_bytes, resident_bytes, readings;
    uint32_t unobserved; /* a bit for each metric */
    bool has_gap;        /* in the last epoch the main thread was off its core for more than the tool */
    bool is_ending;      /* set it before the last reading */
    int64_t unexplained_ns;
    bool may_be_asleep; /* since an earlier epoch: a sleep is counted when it begins */
    jsi_cgroup cgroup;  /* to be opened once the program no longer waits */
    uint64_t spare_throttled_ns;
    uint64_t next_host_look_ns, interrupt_ticks, steal_ticks;
    double interrupt_share;
} jsi_usage;

/* Takes the starting values. Runs on the helper. */
void jsi_usage_open(jsi_usage *usage);
void jsi_usage_read(jsi_usage *usage, jsi_epoch *epoch);
void jsi_usage_close(jsi_usage *usage);

/* How long the helper has waited for a core since it last asked, or 0 where that is not known. */
uint64_t jsi_usage_take_own_delay(jsi_usage *usage);

/* The host's writer calls this now and then, so that its usage counts as the tool's. */
void jsi_usage_of_writer_changed(void);

/* The clock of a thread's CPU time, for any thread of this process. */
static inline clockid_t jsi_cpu_clock(pid_t thread) { return (clockid_t)(~(unsigned)thread << 3 | 6); }

/* Opens /proc/self/task/THREAD/NAME, or returns -1. */
JSI_EXPORT int jsi_open_thread_file(pid_t thread, const char *name);

/* Reads such a file afresh and ends it with a NUL. False if there is nothing to read. */
JSI_EXPORT bool jsi_reread(int file, char *into, size_t size);

/* Calls `visit` for each thread of the program. */
void jsi_each_program_thread(void (*visit)(pid_t thread, void *context), void *context);
