/* Kernels, transfers, the devices' idle time and the host's waiting, from the sums of every rank. */
#pragma once

#include "aggregate/devices/health.h"
#include "aggregate/symbols/symbols.h"

/* A kernel, one of its shapes, a direction of transfers, or a line at which the host waited. */
typedef struct jsi_device_work {
    const char *name;
    const jsi_frame *frame; /* where most of it was asked for */
    int64_t count, bytes;
    double time_ns, mean_ns, share, bytes_per_s;
    JSI_ARRAY(struct jsi_device_work) shapes;
} jsi_device_work;

typedef JSI_ARRAY(jsi_device_work) jsi_device_works;

typedef struct {
    uint32_t rank, device;
    const char *host, *name;
    double busy_ns, idle_ns, idle_share;
    jsi_health health;
} jsi_device_use;

typedef struct {
    const jsi_job *job;
    bool recorded, estimated;
    bool idle_from_readings; /* where no work was recorded. They know of any process' kernels, and of no transfers */
    double seen_share;       /* of the time, in which the devices were watched */
    double kernel_ns, transfer_ns, wait_ns, wait_share, idle_share;
    jsi_device_works kernels, transfers, waits;
    JSI_ARRAY(jsi_device_use) devices;
} jsi_kernels;

const jsi_kernels *jsi_find_kernels(const jsi_job *job, jsi_extent extent);
