/* One rank in a few figures, by which ranks are compared. */
#pragma once

#include "base/basics.h"

enum { JSI_QUARTERS = 4 };

/* A rank over its main loop. Shares are of the wall time. */
typedef struct {
    uint32_t rank;
    uint64_t group;
    double begin_ns, end_ns;
    double phases_ns;                    /* computing on edges whose usual time its peers may give */
    double most_loss_ns;                 /* what all its episodes can have cost at most, slow messages aside */
    double usual_share, deviation;       /* of computing, faults left out */
    double quarter_shares[JSI_QUARTERS]; /* outside calls, as observed */
    double delay_share, usual_delay_share, asleep_share, paging_share;
    double probe_ns, mean_probe_ns; /* at its calm times, and over all */
    bool slower_throughout;         /* than its peers; set by jsi_norms_find */

    /* See placement.h. */
    uint64_t place;        /* the same for ranks with the same CPUs on one host */
    uint32_t crowded_cpus; /* how many those are, if it always waits for one and no rival was seen */
    bool has_hidden_rival;
} jsi_profile;

/* The rank must have a main loop. */
struct jsi_examined;
jsi_profile jsi_profile_of(const struct jsi_examined *rank);
