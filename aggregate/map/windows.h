/* When each band of ranks was traced. */
#pragma once

#include "aggregate/map/grid.h"
#include "aggregate/run/result.h"

typedef struct {
    uint64_t band;
    bool promoted;
    JSI_ARRAY(uint32_t)
    slots; /* pairs of first and end, counted from the grid's start, in which some rank was traced */
} jsi_traced_band;

typedef struct {
    double slot_ns;
    JSI_ARRAY(jsi_traced_band) bands;
} jsi_traced_windows;

jsi_traced_windows jsi_find_traced_windows(const jsi_job *job, const jsi_grid *grid);
