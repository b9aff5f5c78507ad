/* The accounts of sampled blocks and of mappings, by call path. A zeroed one is empty. Not for several threads.
 *
 * At level L > 0, every allocated byte is drawn with a chance of 2^-L, and a block is sampled if one of its bytes is.
 * It then stands for its size over the chance of that. At level 0 every block is taken. */
#pragma once

#include "base/map.h"
#include "format/heap.h"

typedef struct {
    jsi_heap_site sums; /* `blocks` and `allocated` since the last summary */
    uint64_t peaks_seen;
    bool changed;
} jsi_account;

typedef struct {
    uintptr_t start, end;
    uint32_t account;
} jsi_mapping;

typedef struct {
    JSI_ARRAY(jsi_account) accounts;
    JSI_ARRAY(jsi_mapping) mappings; /* in order */
    jsi_map positions, blocks;
    double live_bytes, peak_bytes;
    uint64_t peaks, peak_ns;
    bool out_of_accounts, out_of_room;
} jsi_heap_blocks;

/* False if the block cannot be followed to its end; it then counts as allocated only. */
bool jsi_heap_blocks_add(jsi_heap_blocks *accounts, uintptr_t block, size_t size, unsigned level, uint32_t path,
                         uint64_t time_ns);
/* Returns the block's entry, or 0 if it was not sampled. */
uint64_t jsi_heap_blocks_remove(jsi_heap_blocks *accounts, uintptr_t block);
bool jsi_heap_blocks_restore(jsi_heap_blocks *accounts, uintptr_t block, uint64_t entry);

void jsi_heap_blocks_map(jsi_heap_blocks *accounts, uintptr_t start, size_t size, uint32_t path, uint64_t time_ns);
/* Returns whether any of it was mapped. */
bool jsi_heap_blocks_unmap(jsi_heap_blocks *accounts, uintptr_t start, size_t size);

/* Fills in the peak, and the sites that have changed since the last call with `consume`. */
void jsi_heap_blocks_summarise(jsi_heap_blocks *accounts, jsi_heap_record *summary, bool consume);

void jsi_heap_blocks_free(jsi_heap_blocks *accounts);
