/* A set of ranks, kept as sorted ranges. A zeroed one is empty; its owner calls jsi_rank_set_free. */
#pragma once

#include "base/array.h"
#include "base/error.h"

typedef struct {
    uint32_t first, last;
} jsi_rank_range;

typedef JSI_ARRAY(jsi_rank_range) jsi_rank_set;

/* `0,3,8-15`, in any order, with any spaces. On failure the set is left empty. */
bool jsi_rank_set_parse(const char *text, jsi_rank_set *set, jsi_error *error);
/* False when memory is short. Quick when ranks come in rising order. */
bool jsi_rank_set_add(jsi_rank_set *set, uint32_t first, uint32_t last);
bool jsi_rank_set_has(const jsi_rank_set *set, uint32_t rank);
uint64_t jsi_rank_set_size(const jsi_rank_set *set);
void jsi_rank_set_free(jsi_rank_set *set);

typedef struct {
    char text[112];
} jsi_ranks_label;

/* `0,3,8-15`, ending in `,... (N in all)` where the set is too long. */
jsi_ranks_label jsi_rank_set_label(const jsi_rank_set *set);
