/* Decides which epochs merge, so that a long run stays small: quiet epochs merge more the older the run is, and
 * unusual ones stay fine while an allowance lasts. Pure. A zeroed one is ready. */
#pragma once

#include "base/basics.h"

typedef struct {
    double fine_spent; /* records made for unusual epochs, less those earned back with time */
    double severity;   /* of the present episode: the sum of the squares of its severe departures */
    uint64_t updated_ns;
    uint32_t unusual_in_a_row;
    bool in_episode;
} jsi_pace;

typedef struct {
    bool before; /* the record being merged ends before this epoch */
    bool after;  /* the record that holds this epoch ends with it */
} jsi_cuts;

/* `open_since_ns` is where the record being merged begins, and `departure` is the watch's verdict on the epoch. */
jsi_cuts jsi_pace_epoch(jsi_pace *pace, uint64_t open_since_ns, uint64_t begin_ns, uint64_t end_ns, double departure);
