/* cmocka, and seeded numbers for property tests. */
#pragma once

#include "base/hash.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

typedef struct {
    uint64_t seed, thrown;
} dice;

static inline uint64_t below(dice *from, uint64_t limit) { return jsi_hash_pair(from->seed, from->thrown++) % limit; }

/* Small numbers as often as large ones. */
static inline uint64_t up_to_bits(dice *from, unsigned bits) {
    return below(from, UINT64_C(1) << below(from, bits + 1));
}
