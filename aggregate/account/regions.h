/* A rank's time in the regions that its program names. For use inside a map. */
#pragma once

#include "aggregate/account/totals.h"

/* The innermost first. The texts are safe to print, and last as long as the job. */
typedef struct {
    const char *names[JSI_MAX_DEPTH];
    size_t count;
} jsi_region_nest;

void jsi_region_nest_of(jsi_stream *stream, uint32_t region, jsi_region_nest *nest);

/* Whether a region is, or lies inside, the one of --region. True without that option. */
bool jsi_region_is_in_scope(jsi_stream *stream, uint32_t region);

/* All of one name. Its times hold those of the regions inside it, and recursion counts once. */
typedef struct {
    uint64_t key; /* the name's, in the catalog */
    double count, time_ns, main_ns, mpi_ns;
    bool is_open;
} jsi_rank_region;

/* These take the rank's totals before its open call is added, and start the stream over. The caller frees the table. */
jsi_table jsi_read_rank_regions(jsi_stream *stream, const jsi_totals *totals);
void jsi_narrow_to_region(jsi_stream *stream, jsi_totals *totals); /* does nothing without --region */
