#include "base/hash.h"

#include <endian.h>
#include <string.h>

#define XXH_INLINE_ALL /* no library of ours may shadow the program's own xxHash */
#include <xxhash.h>

uint64_t jsi_hash_bytes(const void *bytes, size_t size, uint64_t seed) { return XXH64(bytes, size, seed); }

uint64_t jsi_hash_text(const char *text, uint64_t seed) { return XXH64(text, strlen(text), seed); }

uint64_t jsi_hash_pair(uint64_t first, uint64_t second) {
    const uint64_t words[] = {htole64(first), htole64(second)};
    return XXH64(words, sizeof words, 0);
}
