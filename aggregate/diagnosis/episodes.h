/* Finds the times when one rank was slower than it should have been. */
#pragma once

#include "aggregate/diagnosis/excess.h"

/* What --gpu shows of an episode. */
typedef struct {
    bool at_fault;
    uint64_t kernel, device_name, path; /* keys; 0 where no kernel ran slower */
    double launches, launch_ns, usual_ns;
    double waited_ns; /* longer than usual */
} jsi_device_blame;

typedef struct {
    uint32_t rank;
    uint32_t omp_view; /* 0, or 1 more than the OpenMP thread that it is about */
    uint64_t group;
    jsi_sign sign;
    bool standing;   /* from start to end, and measured against its peers */
    bool by_design;  /* it slept, and usually does */
    bool lopsided;   /* most like ranks were slow too, and the rest waited for them */
    bool doubtful;   /* a slow core or chance may explain it, so it stands only if its samples show new code */
    bool with_core;  /* more work, and a slow spell of the core began and ended with it */
    bool borrowed;   /* the usual time of its edge is its peers' */
    bool in_company; /* it slept, and so did most ranks */
    bool in_step;    /* it depends on the other ranks, so they cannot make up for it */
    bool in_file_calls;
    uint32_t bursts;
    double begin_ns, end_ns;
    double active_ns;      /* in the bursts */
    double excess_ns;      /* of its own sign, and of the lesser ones that go with it */
    double own_loss_ns;    /* less the waiting that it saved itself */
    double rejoined_ns;    /* the end of the first collective that could have felt it */
    jsi_excess excess;     /* summed over the bursts */
    jsi_stretch figures;   /* likewise */
    double usual_probe_ns; /* its own, or for a standing episode its peers' */
    double usual_io_bytes, usual_instructions;
    uint32_t observed;
    uint64_t from_site, site; /* keys: the edge that took most of the excess; 0 where none did */
    jsi_sighting rival;       /* pid 0 where none was seen */
    jsi_device_blame device;
} jsi_episode;

static inline double jsi_episode_ns(const jsi_episode *episode) { return episode->end_ns - episode->begin_ns; }
static inline double jsi_episode_rate(const jsi_episode *episode) {
    return episode->excess_ns / jsi_episode_ns(episode);
}

/* Of their joint span. */
static inline double jsi_shared_share(const jsi_episode *a, const jsi_episode *b) {
    return jsi_overlap(a->begin_ns, a->end_ns, b->begin_ns, b->end_ns) /
           (JSI_MAX(a->end_ns, b->end_ns) - JSI_MIN(a->begin_ns, b->begin_ns));
}

/* Whether the whole process was stopped from outside. */
static inline bool jsi_is_halt(const jsi_episode *episode) {
    return episode->sign == JSI_SIGN_STOPPED && episode->figures.halted;
}

/* By how much the probe was slower than usual. */
static inline double jsi_probe_slowdown(const jsi_episode *episode) {
    return episode->usual_probe_ns > 0 && episode->figures.probe_ns > 0
               ? episode->figures.probe_ns / episode->usual_probe_ns - 1
               : 0;
}

/* Whether one is more work and the other a slow core, alike in span and strength. */
bool jsi_goes_with(const jsi_episode *work, const jsi_episode *core);

/* Appends to a list the rank's episodes that cost it at least `least_ns`. Uses up the rank's excess. */
void jsi_find_episodes(jsi_examined *rank, jsi_stream *stream, double least_ns, jsi_table *episodes);
