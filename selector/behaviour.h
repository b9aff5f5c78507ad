/* How a rank spends its time, in a few numbers that can be compared between ranks. Pure. */
#pragma once

#include "base/basics.h"

enum { JSI_BEHAVIOUR_PARTS = 96 };

/* Time computing, by the hash of the edge that it went in. */
typedef struct {
    float part[JSI_BEHAVIOUR_PARTS];
} jsi_behaviour;

/* `edge_key` must be the same on all ranks for the same code. */
void jsi_behaviour_add(jsi_behaviour *behaviour, uint64_t edge_key, double compute_ns);

/* The same, as shares of `length_ns`, ready to compare. */
jsi_behaviour jsi_behaviour_over(const jsi_behaviour *behaviour, double length_ns);

/* From 0 for alike to 1 for nothing in common: the share of the busier rank's computing that the other lacks. */
double jsi_behaviour_distance(const jsi_behaviour *a, const jsi_behaviour *b);

/* Ranks closer than this belong to one group. It is above the noise of a busy machine and ordinary imbalance. */
#define JSI_ALIKE 0.25
