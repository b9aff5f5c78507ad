/* What an epoch holds beside its edges. A metric's place in these lists is its number on disk: append, never move. The
 * main thread is the one that started MPI. */
#pragma once

#include "base/basics.h"

/* X(NAME, name, what one step on disk is worth, how epochs combine) */
#define JSI_EARLY_METRICS(X)                                                                                           \
    X(MPI_NS, mpi_ns, JSI_US, SUM) /* in calls, also open ones, and polling loops; on the thread that spent most */    \
    X(MAIN_CPU_NS, main_cpu_ns, JSI_US, SUM)                                                                           \
    X(RUN_DELAY_NS, run_delay_ns, JSI_US, SUM) /* main thread: ready to run but not running */                         \
    X(TOOL_NS, tool_ns, JSI_US, SUM)                                                                                   \
    X(PROBE_NS, probe_ns, 1, SAMPLE) /* summed over the probes */                                                      \
    X(PROBES, probes, 1, SAMPLE)                                                                                       \
    X(RESIDENT_BYTES, resident_bytes, 4096, PEAK)                                                                      \
    X(OTHER_CPU_NS, other_cpu_ns, JSI_US, SUM) /* the program's other threads */                                       \
    X(SYSTEM_NS, system_ns, JSI_US, SUM)       /* the part of all threads' CPU time that went in the kernel */         \
    X(PREEMPTIONS, preemptions, 1, SUM)                                                                                \
    X(SLEEPS, sleeps, 1, SUM)                                                                                          \
    X(MINOR_FAULTS, minor_faults, 1, SUM)                                                                              \
    X(SAMPLES, samples, 1, SUM)                                                                                        \
    X(EVENTS, events, 1, SUM)                                                                                          \
    X(STEAL_NS, steal_ns, JSI_US, SUM) /* main thread: on its core, but the hypervisor or an interrupt had that */     \
    X(MAJOR_FAULTS, major_faults, 1, SUM)                                                                              \
    X(READ_BYTES, read_bytes, 1, SUM)                                                                                  \
    X(WRITTEN_BYTES, written_bytes, 1, SUM)                                                                            \
    X(COUNTING_NS, counting_ns, JSI_US, SUM) /* the part of TOOL_NS that no budget can thin */

/* These follow the counters of --events. Only an epoch that says so on disk has observed them. */
#define JSI_LATE_METRICS(X)                                                                                            \
    X(IO_NS, io_ns, JSI_US, SUM)               /* main thread: in calls on files, outside MPI */                       \
    X(THROTTLED_NS, throttled_ns, JSI_US, SUM) /* the part of RUN_DELAY_NS that the control group's quota caused */    \
    X(INTERRUPT_NS, interrupt_ns, JSI_US, SUM) /* the part of STEAL_NS that went in interrupts */                      \
    X(OTHER_DELAY_NS, other_delay_ns, JSI_US, SUM) /* the other threads' run delay, booked about once a second */      \
    X(MPI_ASLEEP_NS, mpi_asleep_ns, JSI_US, SUM)   /* the part of MPI_NS in which the main thread slept; estimated */  \
    X(WORK_STEPS, work_steps, 1, SUM) /* where another thread makes the calls: how often the main thread slept */      \
    X(DEVICE_WAIT_NS, device_wait_ns, JSI_US, SUM) /* main thread, without --gpu: waiting for a GPU, outside calls */

enum { JSI_MAX_COUNTERS = 8 };

#define JSI_METRIC_NUMBER(NAME, ...) JSI_##NAME,
typedef enum {
    JSI_EARLY_METRICS(JSI_METRIC_NUMBER) JSI_FIRST_COUNTER,
    JSI_LAST_COUNTER = JSI_FIRST_COUNTER + JSI_MAX_COUNTERS - 1,
    JSI_LATE_METRICS(JSI_METRIC_NUMBER) JSI_METRICS
} jsi_metric;

/* A sum is cut in proportion with its epoch. A sample is summed but not cut, and of a peak the largest counts. */
typedef enum { JSI_METRIC_SUM, JSI_METRIC_SAMPLE, JSI_METRIC_PEAK } jsi_metric_kind;

typedef struct {
    const char *name; /* null for a counter */
    uint64_t unit;    /* 0 for a counter, whose unit is 1 */
    jsi_metric_kind kind;
} jsi_metric_info;

#define JSI_METRIC_INFO(NAME, name, unit, kind) [JSI_##NAME] = {#name, unit, JSI_METRIC_##kind},
static const jsi_metric_info jsi_metrics[JSI_METRICS] = {JSI_EARLY_METRICS(JSI_METRIC_INFO)
                                                             JSI_LATE_METRICS(JSI_METRIC_INFO)};

#define JSI_METRIC_BIT(metric) (UINT64_C(1) << (metric))
#define JSI_LATE_METRIC_BITS (JSI_METRIC_BIT(JSI_METRICS) - JSI_METRIC_BIT(JSI_LAST_COUNTER + 1))
