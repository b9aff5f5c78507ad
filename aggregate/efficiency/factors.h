/* The POP model's factors, each of which is a ratio of two times. docs/waits.md defines them. */
#pragma once

#include <math.h>

/* Each is at most the next. NAN stands for what the data cannot give. */
typedef struct {
    double mean_useful_ns, most_useful_ns;
    double critical_path_ns; /* the useful time on it */
    double runtime_ns;
} jsi_pop_times;

typedef struct {
    double parallel, load_balance, communication, serialisation, transfer;
} jsi_factors;

static inline double jsi_factor(double part, double whole) {
    return whole > 0 && !isnan(part) ? fmin(part / whole, 1) : NAN;
}

static inline jsi_factors jsi_factors_of(const jsi_pop_times *times) {
    return (jsi_factors){.parallel = jsi_factor(times->mean_useful_ns, times->runtime_ns),
                         .load_balance = jsi_factor(times->mean_useful_ns, times->most_useful_ns),
                         .communication = jsi_factor(times->most_useful_ns, times->runtime_ns),
                         .serialisation = jsi_factor(times->most_useful_ns, times->critical_path_ns),
                         .transfer = jsi_factor(times->critical_path_ns, times->runtime_ns)};
}
