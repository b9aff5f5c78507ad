#include "aggregate/parallel/allocate.h"

#include <stdio.h>

void (*jsi_on_memory_shortage)(void) = abort;

void jsi_memory_is_short(void) {
    jsi_on_memory_shortage();
    abort();
}

void *jsi_allocate(size_t count, size_t item_size) {
    void *memory = calloc(JSI_MAX(count, 1), JSI_MAX(item_size, 1));
    jsi_need(memory);
    return memory;
}

char *jsi_copy_text(const char *text) {
    char *copy = strdup(text);
    jsi_need(copy);
    return copy;
}

char *jsi_new_text_from(const char *format, va_list arguments) {
    char *text = NULL;
    jsi_need(vasprintf(&text, format, arguments) >= 0);
    return text;
}

char *jsi_new_text(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = jsi_new_text_from(format, arguments);
    va_end(arguments);
    return text;
}

void jsi_map_keep(jsi_map *map, uint64_t key, void *value) { jsi_need(jsi_map_put(map, key, (uintptr_t)value)); }

void jsi_map_release(jsi_map *map, void (*release)(void *)) {
    for (size_t i = 0; map->entries && i < (size_t)1 << map->bits; i++)
        if (map->entries[i].value) release((void *)(uintptr_t)map->entries[i].value);
    jsi_map_free(map);
}
