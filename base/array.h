/* Growing arrays. A zeroed one is empty; its owner frees `items`. */
#pragma once

#include "base/basics.h"

#include <stdlib.h>

#define JSI_ARRAY(type)                                                                                                \
    struct {                                                                                                           \
        type *items;                                                                                                   \
        size_t count, capacity;                                                                                        \
    }

/* Makes room for `wanted` items at `*items`, the new ones zeroed. False, and no change, when memory is short. */
bool jsi_array_reserve(void *items, size_t *capacity, size_t wanted, size_t item_size);

#define JSI_RESERVE(array, wanted)                                                                                     \
    ((wanted) <= (array).capacity ||                                                                                   \
     jsi_array_reserve(&(array).items, &(array).capacity, wanted, sizeof(__typeof__(*(array).items))))

/* Appends, and is false when memory is short. */
#define JSI_TRY_PUSH(array, ...)                                                                                       \
    (JSI_RESERVE(array, (array).count + 1) && ((array).items[(array).count++] = (__VA_ARGS__), true))

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares `item` */
#define JSI_EACH(item, array)                                                                                          \
    for (__typeof__(*(array).items) *item = (array).items; (item) && (item) < (array).items + (array).count; (item)++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Drops the items for which `condition` is false, and keeps the order of the rest. */
#define JSI_KEEP_IF(item, array, condition)                                                                            \
    do {                                                                                                               \
        size_t kept_count = 0;                                                                                         \
        JSI_EACH (item, array)                                                                                         \
            if (condition) (array).items[kept_count++] = *(item);                                                      \
        (array).count = kept_count;                                                                                    \
    } while (0)

#define JSI_SORT(array, compare)                                                                                       \
    ((array).count ? qsort((array).items, (array).count, sizeof(__typeof__(*(array).items)), compare) : (void)0)

/* -1, 0 or 1, for comparison functions. */
#define JSI_ORDER(a, b) (((a) > (b)) - ((a) < (b)))
