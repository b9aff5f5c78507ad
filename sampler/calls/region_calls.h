/* Adds up a thread's timed calls by named region and site. The reports share a site's time out by these sums. */
#pragma once

#include "base/basics.h"
#include "base/hash.h"

enum { JSI_REGION_CALL_BITS = 10, JSI_REGION_CALL_TRIES = 16 };

typedef struct jsi_region_calls {
    uint32_t region; /* the innermost that the thread is in, or 0 */
    bool is_full;
    struct {
        uint32_t key; /* the region, and the site in the low half */
        uint64_t count, ticks;
    } rows[1 << JSI_REGION_CALL_BITS];
} jsi_region_calls;

static inline void jsi_add_region_call(jsi_region_calls *calls, uint32_t site, uint64_t ticks) {
    if (!calls || !calls->region) return;
    uint32_t key = calls->region << 16 | site, first = jsi_quick_slot(key, JSI_REGION_CALL_BITS);
    for (uint32_t at = first; at < first + JSI_REGION_CALL_TRIES; at++) {
        __typeof__(*calls->rows) *row = &calls->rows[at % JSI_COUNT(calls->rows)];
        if (row->key && row->key != key) continue;
        JSI_STORE(row->key, key);
        JSI_ADD(row->count, 1);
        JSI_ADD(row->ticks, ticks);
        return;
    }
    JSI_STORE(calls->is_full, true);
}
