/* The partial and final results of a pass: rows of one plain struct. Rows travel between processes as bytes, so they
 * hold no pointers; text and code go in as keys from the catalog. */
#pragma once

#include "aggregate/parallel/allocate.h"

typedef struct {
    void *items;
    size_t count, capacity;
    size_t row_bytes;
    void (*merge)(void *into, const void *from);
    jsi_map positions; /* of keys, from 1 */
    bool stays;        /* in the process that made each row */
} jsi_table;

/* A table whose rows are appended. */
#define JSI_LIST(type) ((jsi_table){.row_bytes = sizeof(type)})
/* A list of which each process gets only the rows of its own tasks, in any order. See gather.h. */
#define JSI_OWN_LIST(type) ((jsi_table){.row_bytes = sizeof(type), .stays = true})
/* A table with one row per key. The struct begins with `uint64_t key`, and `combine` adds one row to another. */
#define JSI_KEYED(type, combine) ((jsi_table){.row_bytes = sizeof(type), .merge = (combine)})

/* NOLINTBEGIN(bugprone-macro-parentheses): a type cannot be put in parentheses */
#define JSI_EACH_ROW(type, row, table)                                                                                 \
    for (type *row = (table).items; row && row < (type *)(table).items + (table).count; row++)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline void *jsi_table_at(const jsi_table *table, size_t position) {
    return (char *)table->items + position * table->row_bytes;
}

/* Null where there is no such row. */
static inline void *jsi_table_find(const jsi_table *keyed, uint64_t key) {
    uint64_t position = jsi_map_get(&keyed->positions, key);
    return position ? jsi_table_at(keyed, position - 1) : NULL;
}

/* These return a row that stays where it is until the next is added. A new row is zeroed, apart from its key. */
__attribute__((returns_nonnull)) void *jsi_table_append(jsi_table *list);
__attribute__((returns_nonnull)) void *jsi_table_new_row(jsi_table *keyed, uint64_t key);

static inline void *jsi_table_row(jsi_table *keyed, uint64_t key) {
    uint64_t position = jsi_map_get(&keyed->positions, key);
    return position ? jsi_table_at(keyed, position - 1) : jsi_table_new_row(keyed, key);
}

/* Appends or merges `count` rows, which must be aligned for their type. */
void jsi_table_add(jsi_table *table, const void *rows, size_t count);

/* Keys can still be found afterwards. Rows that are already in order cost one look each. */
void jsi_table_sort(jsi_table *table, int (*compare)(const void *, const void *));

/* A new list of the rows that would come first if it were sorted, in their order. Quick where they are few of many. */
jsi_table jsi_table_first(const jsi_table *table, size_t most, int (*compare)(const void *, const void *));

/* Both leave the table empty and usable. */
void jsi_table_clear(jsi_table *table);
void jsi_table_free(jsi_table *table);

/* A `combine` for rows that have nothing to add up. */
void jsi_keep_first(void *into, const void *from);
