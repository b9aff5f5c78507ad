#include "aggregate/math/statistics.h"

#include <math.h>

static int rising(const void *a, const void *b) { return JSI_ORDER(*(const double *)a, *(const double *)b); }

double jsi_median(double *values, size_t count) {
    if (!count) return 0;
    qsort(values, count, sizeof *values, rising);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* The diagnosis asks this of a few dozen numbers for each edge of each rank, where insertion is quicker. */
double jsi_quantile(double *values, size_t count, double share) {
    const size_t most_inserted = 64;
    if (count > most_inserted) qsort(values, count, sizeof *values, rising);
    for (size_t i = 1; i < count; i++) {
        double value = values[i];
        size_t at = i;
        for (; at > 0 && values[at - 1] > value; at--) values[at] = values[at - 1];
        values[at] = value;
    }
    return count ? values[(size_t)(share * (double)(count - 1))] : 0;
}

double jsi_t_95(double degrees_of_freedom) {
    static const double smallest[] = {12.706, 4.303, 3.182, 2.776};
    const double z = 1.959964, n = degrees_of_freedom;
    if (!(n >= 1)) return INFINITY;
    if (n < 4) {
        size_t below = (size_t)n - 1;
        return smallest[below] * pow(smallest[below + 1] / smallest[below], n - floor(n));
    }
    /* The Cornish-Fisher expansion, which is within 0.2% from here on. */
    return z + 2.372272 / n + 2.822499 / (n * n) + 2.555850 / (n * n * n);
}
