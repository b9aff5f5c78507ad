/* What `jsirun --memory` adds to a malloc and its free. Short blocks of calls to the C library's own functions take
 * turns with blocks of calls to whatever stands in front of them. */
#include "../median.h"
#include "base/clock.h"

#include <dlfcn.h>
#include <stdio.h>

enum { ROUNDS = 401, PAIRS = 20000, LIVE_BLOCKS = 256 };

typedef struct {
    void *(*allocate)(size_t);
    void (*release)(void *);
} allocator;

static allocator find_in(void *library) { return (allocator){dlsym(library, "malloc"), dlsym(library, "free")}; }

static double time_pair_ns(allocator with, size_t size) {
    void *blocks[LIVE_BLOCKS] = {0};
    uint64_t began_ns = jsi_now_ns();
    for (size_t i = 0; i < PAIRS; i++) {
        with.release(blocks[i % LIVE_BLOCKS]);
        blocks[i % LIVE_BLOCKS] = with.allocate(size);
    }
    double pair_ns = (double)(jsi_now_ns() - began_ns) / PAIRS;
    for (size_t i = 0; i < LIVE_BLOCKS; i++) with.release(blocks[i]);
    return pair_ns;
}

int main(void) {
    allocator plain = find_in(dlopen("libc.so.6", RTLD_NOW)), intercepted = find_in(RTLD_DEFAULT);
    if (plain.allocate == intercepted.allocate) puts("Nothing is intercepted. Run this under jsirun --memory.");
    for (size_t size = 16; size <= 1024; size *= 8) {
        double plain_ns[ROUNDS], added_ns[ROUNDS];
        for (size_t i = 0; i < ROUNDS; i++) {
            plain_ns[i] = time_pair_ns(plain, size);
            added_ns[i] = time_pair_ns(intercepted, size) - plain_ns[i];
        }
        median added = median_of(added_ns, ROUNDS);
        printf("%4zu bytes: %.1f ns a pair, and %.1f ns added (%.1f to %.1f)\n", size,
               median_of(plain_ns, ROUNDS).value, added.value, added.low, added.high);
    }
    return 0;
}
