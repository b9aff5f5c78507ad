/* Makes a command line from a fuzzer's input. */
#pragma once

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { FUZZ_WORDS = 16 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* The caller frees what is returned, which `words` point into. */
static inline char *fuzz_split(const uint8_t *data, size_t size, char *words[FUZZ_WORDS + 1]) {
    char *text = strndup(size ? (const char *)data : "", size), *rest = text;
    size_t count = 0;
    while (count < FUZZ_WORDS && (words[count] = strsep(&rest, "\n"))) count++;
    words[count] = NULL;
    return text;
}
