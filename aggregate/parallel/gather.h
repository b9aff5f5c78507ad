/* For the code between passes, where each process holds only its own ranks' rows. It works out what is needed of those,
 * and these join the processes' parts. All processes must make the same calls. */
#pragma once

#include "aggregate/parallel/workers.h"

/* Adds the other processes' items to a JSI_ARRAY, and sorts them all. An item begins with `uint32_t rank`. */
#define JSI_GATHER(workers, array) JSI_GATHER_AT(workers, array, JSI_EVERYONE)
/* The same for one process. The others are left with none. */
#define JSI_GATHER_AT(workers, array, receiver)                                                                        \
    ((array).capacity = (array).count =                                                                                \
         jsi_gather_rows(workers, (void **)&(array).items, (array).count, sizeof *(array).items, receiver))

size_t jsi_gather_rows(const jsi_workers *workers, void **rows, size_t count, size_t row_bytes, int receiver);

void jsi_gather_ranks(const jsi_workers *workers, jsi_rank_set *ranks);

/* The largest of the processes' values, and NAN only if all are. */
double jsi_gather_most(const jsi_workers *workers, double own);

/* Compares two things that begin with `uint32_t rank`. */
int jsi_by_rank(const void *a, const void *b);

/* In a JSI_ARRAY or a table of such things, in order. Null where the rank has none. */
#define JSI_FIND_RANK(type, rows, rank)                                                                                \
    ((type *)((rows).count ? bsearch(&(uint32_t){rank}, (rows).items, (rows).count, sizeof(type), jsi_by_rank) : NULL))
