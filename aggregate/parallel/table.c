#include "aggregate/parallel/table.h"

static uint64_t key_of(const void *row) { return *(const uint64_t *)row; }

/* The room that is left is not zeroed, so it takes no memory until it is used. */
static void *extend(jsi_table *table, size_t count) {
    const size_t first_rows = 8;
    if (table->count + count > table->capacity) {
        table->capacity = JSI_MAX(table->count + count, JSI_MAX(2 * table->capacity, first_rows));
        table->items = reallocarray(table->items, table->capacity, table->row_bytes);
        jsi_need(table->items);
    }
    table->count += count;
    return jsi_table_at(table, table->count - count);
}

void *jsi_table_append(jsi_table *list) { return memset(extend(list, 1), 0, list->row_bytes); }

void *jsi_table_new_row(jsi_table *keyed, uint64_t key) {
    uint64_t *row = jsi_table_append(keyed);
    *row = key;
    jsi_need(jsi_map_put(&keyed->positions, key, keyed->count));
    return row;
}

void jsi_table_add(jsi_table *table, const void *rows, size_t count) {
    if (!table->merge) {
        if (count) memcpy(extend(table, count), rows, count * table->row_bytes);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        const void *row = (const char *)rows + i * table->row_bytes;
        void *known = jsi_table_find(table, key_of(row));
        if (known)
            table->merge(known, row);
        else
            memcpy(jsi_table_new_row(table, key_of(row)), row, table->row_bytes);
    }
}

static bool is_sorted(const jsi_table *table, int (*compare)(const void *, const void *)) {
    for (size_t i = 1; i < table->count; i++)
        if (compare(jsi_table_at(table, i - 1), jsi_table_at(table, i)) > 0) return false;
    return true;
}

void jsi_table_sort(jsi_table *table, int (*compare)(const void *, const void *)) {
    if (is_sorted(table, compare)) return;
    qsort(table->items, table->count, table->row_bytes, compare);
    for (size_t i = 0; table->merge && i < table->count; i++)
        jsi_need(jsi_map_put(&table->positions, key_of(jsi_table_at(table, i)), i + 1));
}

jsi_table jsi_table_first(const jsi_table *table, size_t most, int (*compare)(const void *, const void *)) {
    jsi_table first = {.row_bytes = table->row_bytes};
    bool was_cut = false;
    for (size_t i = 0; most && i < table->count; i++) {
        if (was_cut && compare(jsi_table_at(table, i), jsi_table_at(&first, most - 1)) >= 0) continue;
        jsi_table_add(&first, jsi_table_at(table, i), 1);
        if (first.count / 2 < most) continue;
        jsi_table_sort(&first, compare);
        first.count = most;
        was_cut = true;
    }
    jsi_table_sort(&first, compare);
    first.count = JSI_MIN(first.count, most);
    return first;
}

void jsi_table_clear(jsi_table *table) {
    table->count = 0;
    jsi_map_clear(&table->positions);
}

void jsi_table_free(jsi_table *table) {
    free(table->items);
    jsi_map_free(&table->positions);
    *table = (jsi_table){.row_bytes = table->row_bytes, .merge = table->merge, .stays = table->stays};
}

void jsi_keep_first(void *into, const void *from) {
    (void)into;
    (void)from;
}
