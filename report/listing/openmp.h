/* The lines of jsiread for the records of --openmp. */
#pragma once

#include "format/openmp.h"

#include <stdio.h>

void jsi_list_omp_edges(FILE *out, const jsi_epoch *epoch);
void jsi_list_omp_events(FILE *out, const jsi_omp_events *batch);
void jsi_list_omp_counters(FILE *out, const jsi_omp_counters *counters);
