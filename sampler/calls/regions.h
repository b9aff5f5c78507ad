/* Starts and stops measuring, for MPI_Pcontrol and omp_control_tool. While it is stopped, calls go through a stand-in
 * edge that keeps nothing, and messages are still numbered, so that they match across a region's border. */
#pragma once

#include "format/records.h"
#include "sampler/calls/measuring.h"

/* ---- On the program's threads, but not in a signal handler ---- */

/* For the whole process, any number of times, also before the recording begins. Keeps errno. */
JSI_EXPORT void jsi_set_measuring(bool on);

/* A steady clock that stands still while measuring is stopped. It takes no lock. */
JSI_EXPORT uint64_t jsi_measured_ns(void);

/* Turns a reading of the ticks, taken since measuring last started or stopped, into one of a clock of the same kind. */
extern JSI_EXPORT int64_t jsi_ticks_offset;
static inline bool jsi_ticks_are_measured(void) { return JSI_LOAD(jsi_ticks_offset) >= 0; }
static inline uint64_t jsi_measured_ticks(uint64_t ticks) {
    int64_t offset = JSI_LOAD(jsi_ticks_offset);
    return offset < 0 ? (uint64_t)~offset : ticks - (uint64_t)offset;
}

/* ---- On the helper. Times are since the rank's origin ---- */

void jsi_regions_begin(void);
void jsi_regions_end(void);

/* Shortens an epoch, which has only the OS' metrics yet, to its measured time. False if it has none. */
bool jsi_regions_trim(jsi_epoch *epoch);

/* False also for a moment too many regions ago to tell. */
JSI_EXPORT bool jsi_was_measured(uint64_t time_ns);

uint64_t jsi_region_began_ns(void);
uint64_t jsi_region_ended_ns(void);

/* Whether to rest: keep no window open until jsi_regions_wake_up. A thread that starts measuring then waits for the
 * helper to call jsi_regions_awake, so that the region is traced from its first call. */
bool jsi_regions_rest(uint64_t now_ns);
bool jsi_regions_wake_up(void);
void jsi_regions_awake(void);
