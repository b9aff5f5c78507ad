/* Memory on the reading side. No report can go on without it, so a shortage goes to one handler, which the program
 * provides, and callers need not check. */
#pragma once

#include "base/bytes.h"
#include "base/map.h"
#include "base/rank_set.h"

#include <stdarg.h>

/* Must not return. It is abort until main sets it. */
extern void (*jsi_on_memory_shortage)(void);

__attribute__((noreturn)) void jsi_memory_is_short(void);

/* Wraps a call that is false when memory is short. */
static inline void jsi_need(bool had_memory) {
    if (JSI_UNLIKELY(!had_memory)) jsi_memory_is_short();
}

/* Zeroed, and never null. The caller frees it. */
__attribute__((returns_nonnull)) void *jsi_allocate(size_t count, size_t item_size);
__attribute__((returns_nonnull)) char *jsi_copy_text(const char *text);
__attribute__((returns_nonnull, format(printf, 1, 2))) char *jsi_new_text(const char *format, ...);
__attribute__((returns_nonnull, format(printf, 1, 0))) char *jsi_new_text_from(const char *format, va_list arguments);

#define JSI_NEW(type, count) ((type *)jsi_allocate(count, sizeof(type)))
#define JSI_PUSH(array, ...) jsi_need(JSI_TRY_PUSH(array, __VA_ARGS__))

/* For maps whose values are pointers. */
static inline void *jsi_map_find(const jsi_map *map, uint64_t key) { return (void *)(uintptr_t)jsi_map_get(map, key); }
void jsi_map_keep(jsi_map *map, uint64_t key, void *value);
/* Passes each value to `release`, then frees the map. */
void jsi_map_release(jsi_map *map, void (*release)(void *));

static inline void jsi_add_rank(jsi_rank_set *set, uint32_t rank) { jsi_need(jsi_rank_set_add(set, rank, rank)); }

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `rank` */
#define JSI_EACH_RANK(rank, set)                                                                                       \
    JSI_EACH (rank##_range, set)                                                                                       \
        for (uint32_t rank = rank##_range->first;                                                                      \
             (rank)-rank##_range->first <= rank##_range->last - rank##_range->first; (rank)++)
