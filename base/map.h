/* A hash table from 64-bit keys to non-zero 64-bit values. A zeroed one is empty. Not for several threads. */
#pragma once

#include "base/basics.h"
#include "base/hash.h"

typedef struct {
    uint64_t key, value;
} jsi_map_entry;

typedef struct {
    jsi_map_entry *entries;
    size_t count;
    unsigned bits;
} jsi_map;

static inline jsi_map_entry *jsi_map_probe(const jsi_map *map, uint64_t key) {
    size_t mask = ((size_t)1 << map->bits) - 1, at = jsi_slot(key, map->bits);
    while (map->entries[at].value && map->entries[at].key != key) at = (at + 1) & mask;
    return &map->entries[at];
}

/* 0 for a key that is not there. */
static inline uint64_t jsi_map_get(const jsi_map *map, uint64_t key) {
    return map->entries ? jsi_map_probe(map, key)->value : 0;
}

/* False when memory is short. */
bool jsi_map_put(jsi_map *map, uint64_t key, uint64_t value);
void jsi_map_remove(jsi_map *map, uint64_t key);
void jsi_map_clear(jsi_map *map);
void jsi_map_free(jsi_map *map);
