/* What `jsirun --memory` adds to a malloc and its free. Short blocks of calls to the C library's own functions take
 * turns with blocks of calls to whatever stands in front of them. */
#include "base/array.h"
#include "base/clock.h"

#include <dlfcn.h>
#include <math.h>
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

static int rising(const void *a, const void *b) { return JSI_ORDER(*(const double *)a, *(const double *)b); }

int main(void) {
    allocator plain = find_in(dlopen("libc.so.6", RTLD_NOW)), intercepted = find_in(RTLD_DEFAULT);
    if (plain.allocate == intercepted.allocate) puts("Nothing is intercepted. Run this under jsirun --memory.");
    for (size_t size = 16; size <= 1024; size *= 8) {
        double plain_ns[ROUNDS], added_ns[ROUNDS];
        for (size_t i = 0; i < ROUNDS; i++) {
            plain_ns[i] = time_pair_ns(plain, size);
            added_ns[i] = time_pair_ns(intercepted, size) - plain_ns[i];
        }
        qsort(plain_ns, ROUNDS, sizeof(double), rising);
        qsort(added_ns, ROUNDS, sizeof(double), rising);
        size_t middle = ROUNDS / 2, reach = (size_t)sqrt(ROUNDS); /* of the median's 95% interval */
        printf("%4zu bytes: %.1f ns a pair, and %.1f ns added (%.1f to %.1f)\n", size, plain_ns[middle],
               added_ns[middle], added_ns[middle - reach], added_ns[middle + reach]);
    }
    return 0;
}
