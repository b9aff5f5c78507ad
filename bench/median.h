/* What the benchmarks of short blocks report, since a mean would follow the few blocks that were interrupted. */
#pragma once

#include "base/array.h"

#include <math.h>

typedef struct {
    double value;
    double low, high; /* the order statistics that bound it with 95% confidence */
} median;

static inline int rising(const void *a, const void *b) { return JSI_ORDER(*(const double *)a, *(const double *)b); }

/* Sorts the values, of which there must be at least seven. */
static inline median median_of(double *values, size_t count) {
    size_t middle = count / 2, reach = (size_t)ceil(0.98 * sqrt((double)count));
    qsort(values, count, sizeof *values, rising);
    return (median){values[middle], values[middle - reach], values[middle + reach]};
}
