/* Finds what is usual for a rank: the level of its calm times, which may be a small part of the run. */
#pragma once

#include "aggregate/diagnosis/core.h"
#include "aggregate/diagnosis/peers.h"

/* Interrupts and the hypervisor keep a thread that never sleeps off its core for up to this share of the time. */
#define JSI_INTERRUPTED_SHARE 0.03

/* One edge, per pass. */
typedef struct {
    bool known, call_known; /* it was passed often enough to have a usual time */
    bool borrowed;          /* that time is its peers' */
    bool main;              /* it is part of the program's main loop */
    double compute_ns, variance;
    double call_ns, least_call_ns;
    double held_up_ns;     /* the part of call_ns that it waited for another rank's slow core */
    double bytes_per_call; /* of all the rank's calls at the time */
} jsi_usual_edge;

/* The computing of the passes that ended in one stretch. */
typedef struct {
    double usual_ns, observed_ns, variance; /* on edges whose usual time is known */
    double novel_ns;                        /* on the others */
    double slowdown;                        /* of the computing, by the core */
    double held_up; /* the share of its time in calls that it waited for another rank's slow core */
    bool late;      /* this rank, or another */
} jsi_usual_stretch;

/* A zeroed one is ready, and can be used for one rank after another. The arrays run parallel to the history's. */
typedef struct {
    JSI_ARRAY(jsi_usual_edge) edges;
    JSI_ARRAY(jsi_usual_stretch) stretches;
    double delay_share;    /* of wall time */
    double recorder_share; /* likewise */
    jsi_core core;
    /* Per usual computing. */
    double asleep_share, paging_share, helper_share, instructions_per_ns, io_bytes_per_ns;
} jsi_usual;

/* With `peers`, times when another rank was late do not count as usual for calls, and usual times may be theirs. */
void jsi_usual_find(const jsi_history *history, const jsi_peers *peers, jsi_usual *usual);
void jsi_usual_free(jsi_usual *usual);

/* A rank that sleeps for this share of its computing does so by design, and longer sleeps may be more of its work. */
static inline bool jsi_sleeps_by_design(const jsi_usual *usual) { return usual->asleep_share > 0.25; }

/* A rank that usually waits for a core for this share of the time has none to itself. */
static inline bool jsi_is_crowded(const jsi_usual *usual) { return usual->delay_share > 0.04; }
