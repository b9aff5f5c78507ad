/* Finds ranks that were slow from start to end, which no comparison with their own past can show. */
#pragma once

#include "aggregate/diagnosis/episodes.h"

/* The middle one of each group's profiles, figure by figure. A rank alone in its group is set against all ranks. */
typedef struct {
    const jsi_peers *peers;
    jsi_table groups;
} jsi_norms;

jsi_norms jsi_norms_find(jsi_peers *peers);
void jsi_norms_free(jsi_norms *norms);

/* How many times as long as its peers the rank usually computes; 1 unless it is clearly slower throughout. */
double jsi_standing_ratio(const jsi_norms *norms, uint32_t rank);

/* Whether jsi_find_standing could find anything. */
bool jsi_stands_out(const jsi_profile *profile);

/* Appends an episode if that cost the rank at least `least_ns`. */
void jsi_find_standing(const jsi_norms *norms, const jsi_examined *rank, double least_ns, jsi_table *episodes);
