/* Writes the measurement of a job that never ran, through the real selector and writer. The same description always
 * gives the same records.
 *
 * In each step every rank runs synthetic_update (a quarter of its computing), exchanges a message with each of its six
 * neighbours in a periodic 3-D grid (6 MPI_Irecv, 6 MPI_Isend, MPI_Waitall), runs synthetic_stencil (three quarters),
 * and joins an MPI_Allreduce of 8 bytes. A step lasts as long as its slowest rank needs, and the others wait. */
#pragma once

#include "settings/settings.h"

typedef enum {
    JSI_PLANT_WORK,       /* more computing, in synthetic_extra_work */
    JSI_PLANT_SLOW_CORE,  /* the same computing on a slower core */
    JSI_PLANT_CONTENTION, /* a process named `updatedb` takes the core */
    JSI_PLANT_SLEEP,      /* asleep in synthetic_stalled_write */
    JSI_PLANT_PAGES,      /* page faults in synthetic_touch_pages */
    JSI_PLANT_NETWORK,    /* the ranks' messages take longer */
    JSI_PLANT_STALL,      /* one sleep in synthetic_stalled_write from begin to end */
    JSI_PLANT_HANG,       /* the first rank never reaches the collective again, and the job is killed at its end */
    JSI_PLANTS
} jsi_plant;

typedef struct {
    jsi_plant plant;
    uint32_t first_rank, last_rank;
    double begin_s, end_s;
    double strength;      /* time added to each step, as a multiple of its baseline computing */
    double on_s, every_s; /* for a fault that comes and goes */
} jsi_fault;

enum { JSI_MAX_FAULTS = 8 };

typedef struct {
    uint32_t rank_count, ranks_per_host; /* hosts are named node0, node1 and so on */
    uint64_t seed;
    double length_s;
    double step_s;        /* a step's baseline computing */
    double transfer_s;    /* a step's baseline time in calls when nobody is late */
    double jitter;        /* deviation of a rank's computing from one epoch to the next, as a share */
    double unevenness;    /* ranks differ for good by up to this share */
    double slow_episodes; /* the share of the time that a core runs 15 to 25% slower, 2 s at a time */
    double asleep;        /* the share of a step's computing that is a sleep by design */
    double
        oversubscription; /* time spent waiting for a core that the job's own ranks share, as a multiple of computing */
    double skew_s;        /* hosts' calendar clocks are off by up to this */
    bool polls;           /* MPI_Testall in a loop stands for MPI_Waitall */
    bool counts_instructions;
    bool traces_calls; /* planned windows have events, and partners log their ends */
    uint64_t message_bytes;
    jsi_given options[JSI_OPTION_COUNT]; /* as for jsirun */
    jsi_fault faults[JSI_MAX_FAULTS];
    size_t fault_count;
} jsi_synthetic_job;

/* A healthy job with 10 ms steps, mild noise and no slow episodes, four ranks to a host. */
jsi_synthetic_job jsi_synthetic_default(uint32_t rank_count, double length_s);

/* What really happened, for checking reports. */
typedef struct {
    uint64_t steps;
    double wall_s;
    double lost_s; /* what the planted faults together added to the wall time */
} jsi_synthetic_truth;

/* `folder` becomes a run's folder. `truth` may be null. */
bool jsi_synthetic_write(const jsi_synthetic_job *job, const char *folder, jsi_synthetic_truth *truth,
                         jsi_error *error);
