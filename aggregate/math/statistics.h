/* Small statistics that several analyses use. */
#pragma once

#include "base/array.h"

typedef JSI_ARRAY(double) jsi_numbers;

/* Sorts the numbers. 0 for none. */
double jsi_median(double *values, size_t count);

/* Sorts the numbers, and returns the one at `share` of the way up, rounding down. 0 for none. */
double jsi_quantile(double *values, size_t count, double share);

/* The factor on a standard error that gives a 95% interval, by Student's t. Infinite below one degree of freedom. */
double jsi_t_95(double degrees_of_freedom);

/* A baseline is the level of the quickest eighth of a run, so that a fault may last for the other seven. */
#define JSI_BASELINE_QUANTILE 0.125
