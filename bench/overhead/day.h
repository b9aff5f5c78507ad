/* Feeds the recorder's own watch, journal and queue the epochs of a long job, on a simulated clock.
 *
 * The job is like LAMMPS with more call sites: steps of 0.5 ms, and 80 edges, of which some are passed in every step
 * and the rest in every 20th or 50th. The machine is a noisy one: every edge's time scatters, each core runs 15 to 25%
 * slower for a tenth of the time, and every 30 s or so a rank loses its core for 10 to 60 ms. */
#pragma once

#include "synthetic/job.h"

typedef struct {
    uint32_t rank_count;
    double length_s;
    uint64_t save_every_ns; /* as for the recorder's tails, which take most of the simulation's time */
    jsi_fault fault;
} jsi_day;

/* A day in which the last rank does twice the work for 3 s in hour 20. */
jsi_day jsi_default_day(uint32_t rank_count);

/* Samples and events are not simulated, so what the budget allows of them is given as counts. */
typedef struct {
    uint64_t logged_bytes, largest_tail_bytes;
    uint64_t promotions, promoted_ns, promoted_in_fault_ns;
    double events;
} jsi_day_of_rank;

/* `folder` becomes a run's folder. `ranks` has room for each rank. False if anything could not be written. */
bool jsi_day_write(const jsi_day *day, const char *folder, jsi_day_of_rank *ranks);
