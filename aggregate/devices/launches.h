/* One rank's launches over time, kernel by kernel and shape by shape, and the baseline of each. */
#pragma once

#include "aggregate/devices/operations.h"

/* The launches of one series that ended in one interval. */
typedef struct {
    uint64_t series;
    double begin_ns, end_ns;
    double count, time_ns;
} jsi_launches;

/* One kernel in one shape on one device. */
typedef struct {
    jsi_known_operation kernel;
    const jsi_launches *first, *end; /* without the very first, which may include compiling */
    double own_ns;                   /* a launch at the device's best times */
    double baseline_ns;              /* the same, unless the job's other devices are clearly quicker */
    double bar;                      /* the share by which launches must be slower before it means anything */
} jsi_launch_series;

typedef struct {
    double begin_ns, end_ns, amount_ns;
} jsi_timed_amount;

typedef JSI_ARRAY(jsi_timed_amount) jsi_timed_amounts;

typedef struct {
    JSI_ARRAY(jsi_launches) launches;
    JSI_ARRAY(jsi_launch_series) series; /* those that recur */
    jsi_timed_amounts waiting, outside;  /* the host's time waiting for devices, and outside MPI, which includes it */
    bool estimated;
} jsi_launch_history;

/* What the job's middle device takes for each kernel, and its middle rank waits. */
typedef struct {
    jsi_table kernels;
    double waiting_share; /* of the time outside MPI */
} jsi_device_baselines;

#define JSI_LAUNCH_RECORDS (JSI_WANT(EPOCH) | JSI_WANT(DEVICE_SUMS))

/* The caller frees `kernels`. */
jsi_device_baselines jsi_device_baselines_find(const jsi_job *job);

/* The stream must want JSI_LAUNCH_RECORDS. `baselines` may be null. */
jsi_launch_history jsi_launch_history_read(jsi_stream *stream, const jsi_device_baselines *baselines);
void jsi_launch_history_free(jsi_launch_history *history);

double jsi_amount_between(const jsi_timed_amounts *amounts, double begin_ns, double end_ns);
