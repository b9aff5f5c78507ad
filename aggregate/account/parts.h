/* The division of a rank's wall time. Samples say which code lies within a part, and never change its size. */
#pragma once

#include "format/records.h"

/* They add up to the wall time. One that was not recorded is NAN, and its time is in `running_ns`. */
typedef struct {
    double running_ns; /* on a CPU outside MPI and files, or asleep while its other threads are */
    double mpi_ns, io_ns, asleep_ns;
    double waiting_for_cpu_ns; /* wherever that was, in calls too */
    double waiting_for_device_ns;
} jsi_time_parts;

/* Waiting for a CPU for less than this share of the time explains no loss. */
#define JSI_MIN_TAKEN_SHARE 0.1

/* The kernel books some times an epoch late, so a part can be negative until all epochs are added. */
void jsi_add_epoch_parts(jsi_time_parts *sum, const jsi_epoch *epoch);

/* Ends the sum. `observed` has a bit for each metric. Some of the time in calls went to files, and some to a
 * device. `device_ns` is the waiting for one outside calls, or NAN. */
void jsi_settle_parts(jsi_time_parts *sum, uint64_t observed, double mpi_file_ns, double device_call_ns,
                      double device_ns);
