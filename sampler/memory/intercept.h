/* The fast path that the malloc family and C++'s operators share. Private to libjsi-malloc. */
#pragma once

#include "sampler/memory/hooks.h"

extern __thread jsi_allocating_thread jsi_allocating __attribute__((tls_model("initial-exec")));

#define JSI_CALLER __builtin_return_address(0)

JSI_INLINE bool jsi_goes_unsampled(size_t size) {
    if (JSI_UNLIKELY(size >= jsi_allocating.unsampled_bytes)) return false;
    jsi_allocating.unsampled_bytes -= size;
    return true;
}

JSI_INLINE bool jsi_may_be_sampled(const void *block) {
    return JSI_UNLIKELY(JSI_LOAD(jsi_heap.filter[jsi_filter_slot((uintptr_t)block)]));
}

/* Returns the block. */
void *jsi_offer_block(void *block, size_t size, void *caller);
uint64_t jsi_withdraw_block(void *block);

/* Whether a function lies in the same library as the malloc that the program would have used. */
bool jsi_is_allocators_own(void *function);
