/* Finds the runs of a rank's stretches in which one sign stays high. */
#pragma once

#include "aggregate/diagnosis/excess.h"

/* What comes sooner after a burst than this goes on from it. */
#define JSI_SHORTEST_GAP_NS 0.35e9

/* More work is not sure where a slow core or the recorder may account for this share of it. */
#define JSI_MAX_DOUBT 0.6

typedef struct {
    size_t first, end; /* stretches */
    double sum_ns;
} jsi_burst;

typedef JSI_ARRAY(jsi_burst) jsi_bursts;

typedef struct {
    const jsi_examined *rank;
    jsi_sign sign;
    bool doubtful;     /* for work that needs its samples to bear it out, and so has lower bars */
    jsi_bursts bursts; /* the caller frees them */
} jsi_search;

/* Replaces the search's bursts. */
void jsi_find_bursts(jsi_search *in);

/* How many of the search's bursts from `first` on are one episode. */
size_t jsi_joined_count(const jsi_search *in, const jsi_burst *first);

/* Whether the passes' own noise cannot have made these bursts. */
bool jsi_is_beyond_chance(const jsi_search *in, const jsi_burst *first, size_t count);

/* Whether two sizes or rates can be those of one fault. */
bool jsi_are_alike(double a, double b);
