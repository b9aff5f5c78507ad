#include "base/map.h"

#include <stdlib.h>
#include <string.h>

static size_t capacity(const jsi_map *map) { return map->entries ? (size_t)1 << map->bits : 0; }

static bool grow(jsi_map *map) {
    jsi_map grown = {.bits = map->entries ? map->bits + 1 : 4, .count = map->count};
    grown.entries = calloc((size_t)1 << grown.bits, sizeof *grown.entries);
    if (!grown.entries) return false;
    for (size_t i = 0; i < capacity(map); i++)
        if (map->entries[i].value) *jsi_map_probe(&grown, map->entries[i].key) = map->entries[i];
    free(map->entries);
    *map = grown;
    return true;
}

bool jsi_map_put(jsi_map *map, uint64_t key, uint64_t value) {
    if ((!map->entries || 2 * map->count >= capacity(map)) && !grow(map)) return false;
    jsi_map_entry *entry = jsi_map_probe(map, key);
    map->count += !entry->value;
    *entry = (jsi_map_entry){key, value};
    return true;
}

void jsi_map_remove(jsi_map *map, uint64_t key) {
    if (!jsi_map_get(map, key)) return;
    size_t mask = capacity(map) - 1, at = (size_t)(jsi_map_probe(map, key) - map->entries);
    map->entries[at].value = 0;
    map->count--;
    /* Entries that had probed past the hole must find a place before it. */
    for (at = (at + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
        jsi_map_entry moved = map->entries[at];
        map->entries[at].value = 0;
        *jsi_map_probe(map, moved.key) = moved;
    }
}

void jsi_map_clear(jsi_map *map) {
    if (map->entries && map->count) memset(map->entries, 0, capacity(map) * sizeof *map->entries);
    map->count = 0;
}

void jsi_map_free(jsi_map *map) {
    free(map->entries);
    *map = (jsi_map){0};
}
