#include "selector/ranks.h"

#include "base/hash.h"

#include <math.h>

uint32_t jsi_selected_count(const jsi_settings *settings, uint32_t rank_count) {
    const double rounding_slack = 1e-9; /* 7% of 100 is 7, though 0.07 * 100 is a little more */
    if (!settings->listed_ranks.count) {
        double wanted = settings->rank_share * rank_count;
        return (uint32_t)ceil(wanted - wanted * rounding_slack);
    }
    uint32_t count = 0;
    JSI_EACH (range, settings->listed_ranks)
        if (range->first < rank_count) count += JSI_MIN(range->last, rank_count - 1) - range->first + 1;
    return count;
}

static uint64_t common_divisor(uint64_t a, uint64_t b) { return b ? common_divisor(b, a % b) : a; }

/* One rank from each of `count` equal runs of ranks. A fixed step would pick the same place on every host, so the
 * place within the run advances by about the golden ratio, which spreads most evenly. The advance shares no factor with
 * the run's length, or it would keep to even ranks, say, or to one socket. */
static bool in_stride(uint64_t seed, uint64_t rank, uint64_t rank_count, uint64_t count) {
    uint64_t run = ((rank + 1) * count - 1) / rank_count;
    uint64_t first = run * rank_count / count, length = (run + 1) * rank_count / count - first;
    uint64_t advance = (uint64_t)(0.618 * (double)length);
    while (common_divisor(advance, length) != 1) advance++;
    return rank == first + (jsi_hash_pair(seed, 0) % length + run * advance) % length;
}

/* A rank's place in a shuffle of all ranks: a Feistel network, applied until the result is a rank. */
static uint64_t shuffled(uint64_t seed, uint64_t rank, uint64_t rank_count) {
    unsigned half_bits = 1;
    while (UINT64_C(1) << 2 * half_bits < rank_count) half_bits++;
    uint64_t mask = (UINT64_C(1) << half_bits) - 1;
    do {
        for (uint64_t round = 0; round < 6; round++) {
            uint64_t left = rank >> half_bits, right = rank & mask;
            rank = right << half_bits | ((left ^ jsi_hash_pair(seed, round << 32 | right)) & mask);
        }
    } while (rank >= rank_count);
    return rank;
}

bool jsi_selection_rotates(const jsi_settings *settings) {
    return settings->policy == JSI_ROTATE && !settings->listed_ranks.count;
}

bool jsi_rank_is_selected(const jsi_settings *settings, uint32_t rank, uint32_t rank_count, uint64_t interval) {
    if (settings->listed_ranks.count) return jsi_rank_set_has(&settings->listed_ranks, rank);
    uint64_t count = jsi_selected_count(settings, rank_count);
    if (count == 0 || count == rank_count) return count > 0;
    if (settings->policy == JSI_STRIDE || settings->policy == JSI_SIMILAR)
        return in_stride(settings->seed, rank, rank_count, count);
    uint64_t turn = jsi_selection_rotates(settings) ? interval % rank_count : 0;
    return (shuffled(settings->seed, rank, rank_count) + turn * count) % rank_count < count;
}

bool jsi_first_selected_ranks(const jsi_settings *settings, uint32_t rank_count, size_t most_ranges,
                              jsi_rank_set *set) {
    for (uint32_t rank = 0; rank < rank_count && set->count < most_ranges; rank++)
        if (jsi_rank_is_selected(settings, rank, rank_count, 0) && !jsi_rank_set_add(set, rank, rank)) return false;
    return true;
}
