/* Runs an analysis. It is written once, as passes, and works on any workers.
 *
 * A pass calls a map on each rank's stream. The map adds rows to tables, and the engine merges these into the pass'
 * results, which every process then holds. The code between passes is ordinary serial code that all processes run
 * alike, and it hands what it found to the next pass as that pass' context. In aggregate/parallel/, gather.h is for
 * tables with a large row for each rank, and shuffle.h for rows that are too many for any table. */
#pragma once

#include "aggregate/run/result.h"
#include "aggregate/run/stream.h"

typedef struct {
    const char *title; /* for the progress bar */
    uint32_t wanted;   /* the JSI_WANT bits that each stream starts with */
    /* `out` are tables shaped like the results, which may hold rows of other ranks. Several threads call it at once,
     * so it only reads the context, or writes parts of it that belong to its rank or thread: such writes stay in the
     * process, which gets the same ranks in every pass. */
    void (*map)(jsi_stream *stream, jsi_table *out, const void *context);
    const void *context;
    bool (*takes)(const jsi_rank *rank, const void *context); /* null takes every rank */
    bool whole_run;                                           /* ignores --ranks, --from and --until */
    bool one_thread;      /* for a map that writes output. Ranks then come in order, host by host */
    const jsi_span *span; /* null, or the span to read in place of the scope's */
} jsi_pass;

/* Adds to `results`. Lists get their rows in an order that is fixed, but not that of the ranks. */
void jsi_run_pass(const jsi_job *job, const jsi_pass *pass, jsi_table *results, size_t result_count);

/* Passes compose. One that is requested runs in the same reading of the data as the next pass over the ranks and times
 * in scope, which must also be what it reads itself. It is known by its map, and its context must last until it has
 * run. */
typedef struct {
    jsi_pass pass;
    jsi_table results[3]; /* empty; those that it does not need are zeroed */
} jsi_shared_pass;

void jsi_request_pass(const jsi_job *job, const jsi_shared_pass *shared);

/* Runs it unless that has happened since it was requested, and gives the caller its results to free. */
void jsi_finish_pass(const jsi_job *job, const jsi_shared_pass *shared, jsi_table *results);

/* The times in scope. */
jsi_span jsi_scope_span(const jsi_job *job);

/* A `takes` for passes over samples or events. */
bool jsi_has_detail(const jsi_rank *rank, const void *context);
