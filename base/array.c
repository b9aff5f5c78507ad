#include "base/array.h"

#include <string.h>

bool jsi_array_reserve(void *items, size_t *capacity, size_t wanted, size_t item_size) {
    if (wanted <= *capacity) return true;
    size_t grown = JSI_MAX(wanted, *capacity + *capacity / 2 + 4);
    char *memory;
    memcpy(&memory, items, sizeof memory);
    memory = reallocarray(memory, grown, item_size);
    if (!memory) return false;
    memset(memory + *capacity * item_size, 0, (grown - *capacity) * item_size);
    memcpy(items, &memory, sizeof memory);
    *capacity = grown;
    return true;
}
