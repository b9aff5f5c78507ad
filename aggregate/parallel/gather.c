#include "aggregate/parallel/gather.h"

#include <math.h>

int jsi_by_rank(const void *a, const void *b) { return JSI_ORDER(*(const uint32_t *)a, *(const uint32_t *)b); }

size_t jsi_gather_rows(const jsi_workers *workers, void **rows, size_t count, size_t row_bytes, int receiver) {
    jsi_buffer bytes = {.items = *rows, .count = count * row_bytes, .capacity = count * row_bytes};
    jsi_workers_gather_at(workers, &bytes, receiver);
    jsi_table all = {bytes.items, bytes.count / row_bytes, .row_bytes = row_bytes};
    jsi_table_sort(&all, jsi_by_rank);
    *rows = all.items;
    return all.count;
}

void jsi_gather_ranks(const jsi_workers *workers, jsi_rank_set *ranks) {
    jsi_rank_set ranges = *ranks;
    JSI_GATHER(workers, ranges);
    *ranks = (jsi_rank_set){0};
    JSI_EACH (range, ranges) jsi_need(jsi_rank_set_add(ranks, range->first, range->last));
    jsi_rank_set_free(&ranges);
}

double jsi_gather_most(const jsi_workers *workers, double own) {
    jsi_buffer values = {0};
    jsi_put_bytes(&values, &own, sizeof own);
    jsi_workers_gather(workers, &values);
    for (size_t i = 0; i < workers->processes; i++) own = fmax(own, ((const double *)values.items)[i]);
    free(values.items);
    return own;
}
