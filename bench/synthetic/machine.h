/* How long things take in a synthetic job. Pure, so that any rank can be written alone. */
#pragma once

#include "synthetic/job.h"

enum { JSI_SIDES = 6 };
/* The share of a step's work that comes before the exchange. */
#define JSI_UPDATE_SHARE 0.25

/* One rank's step. */
typedef struct {
    double work_ns;               /* the program's baseline work, at the core's present speed */
    double added_ns[JSI_PLANTS];  /* by planted faults; a slow core's part is in `work_ns` too */
    double sharing_ns, asleep_ns; /* by design */
    double slowness;              /* of the core: 1 is baseline */
    double outside_ns;            /* all the time outside calls */
} jsi_step_cost;

/* Equal steps of the whole job that end in one epoch. */
typedef struct {
    uint64_t begin_ns, step_ns;
    uint32_t first_step, steps, slowest_rank;
} jsi_beat;

typedef struct {
    const jsi_synthetic_job *job;
    jsi_settings settings;
    JSI_ARRAY(jsi_beat) beats;
    uint32_t grid[3];
    const jsi_fault *hang;
    uint64_t end_ns;
    jsi_synthetic_truth truth;
} jsi_schedule;

static inline uint64_t jsi_beat_end_ns(const jsi_beat *beat) { return beat->begin_ns + beat->steps * beat->step_ns; }

/* From 0 to 1, the same for the same arguments. */
double jsi_chance(uint64_t seed, uint64_t first, uint64_t second);

/* `previous_ns` is when the beat before began. */
jsi_step_cost jsi_step_cost_at(const jsi_synthetic_job *job, uint32_t rank, uint64_t previous_ns, uint64_t begin_ns);
jsi_step_cost jsi_cost_in_beat(const jsi_schedule *timeline, uint32_t rank, size_t beat);

/* A step's time before the exchange. */
static inline double jsi_update_ns(const jsi_step_cost *cost) {
    return JSI_UPDATE_SHARE * (cost->work_ns + cost->sharing_ns + cost->added_ns[JSI_PLANT_CONTENTION]);
}

/* The time of one MPI_Irecv or MPI_Isend. */
static inline double jsi_post_ns(const jsi_synthetic_job *job) {
    const double share_of_transfer = 0.005;
    return share_of_transfer * (1e9 * job->transfer_s);
}

/* `side` is from 0 to 5. */
uint32_t jsi_neighbour(const jsi_schedule *timeline, uint32_t rank, unsigned side);

/* Works out when each step ends. The caller frees the timeline either way. */
bool jsi_timeline_make(const jsi_synthetic_job *job, jsi_schedule *timeline, jsi_error *error);
void jsi_timeline_free(jsi_schedule *timeline);

bool jsi_synthetic_write_rank(const jsi_schedule *timeline, const char *folder, uint32_t rank);
