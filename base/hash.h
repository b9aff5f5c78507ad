/* Hashes whose values are the same on every machine, so that ranks agree on them without talking. */
#pragma once

#include <stddef.h>
#include <stdint.h>

uint64_t jsi_hash_bytes(const void *bytes, size_t size, uint64_t seed);
uint64_t jsi_hash_text(const char *text, uint64_t seed);
uint64_t jsi_hash_pair(uint64_t first, uint64_t second);

/* Spreads a key over `bits` bits, for tables on the fast path. */
static inline uint32_t jsi_slot(uint64_t key, unsigned bits) {
    return (uint32_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits));
}

/* The same in two instructions, for keys that differ in their low 32 bits. */
static inline uint32_t jsi_quick_slot(uint32_t key, unsigned bits) { return key * 0x9e3779b1U >> (32 - bits); }
