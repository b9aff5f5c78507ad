/* The POP model's factors, each of which is a ratio of two times. docs/waits.md defines them. */
#pragma once

#include "aggregate/result.h"

/* Each is at most the next. NAN stands for what the data cannot give. */
typedef struct {
    double mean_useful_ns, most_useful_ns;
    double path_ns; /* the useful time on the critical path */
    double runtime_ns;
} jsi_pop_times;

typedef struct {
    double parallel, load_balance, communication, serialisation, transfer;
} jsi_factors;

jsi_factors jsi_factors_of(const jsi_pop_times *times);

/* `{parallel, load_balance, communication, serialisation, transfer}` */
json_t *jsi_json_factors(const jsi_factors *factors);

/* Appends to a result's `factors`. Takes over `meaning`. */
void jsi_add_factor(json_t *rows, const char *name, int depth, double value, json_t *meaning);

json_t *jsi_efficiency(jsi_job *job, jsi_error *error);
