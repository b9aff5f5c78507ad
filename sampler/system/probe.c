#include "sampler/system/probe.h"

#include "sampler/core/process.h"

enum { ROUNDS = 600, COUNT_SHIFT = 48 };

static uint64_t results; /* the count above the ticks, so that both are taken at once */

/* Eight independent chains keep every integer unit busy. A neighbour on the same core takes units away, which a single
 * chain would hardly notice. Aligned, because the loop's place in a cache line changes its speed. */
__attribute__((noinline, aligned(64))) static uint64_t time_work(void) {
    uint64_t a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, began = jsi_ticks();
    for (uint64_t i = 0; i < ROUNDS; i++) {
        a += i, b ^= i, c += i, d ^= i, e += i, f ^= i, g += i, h ^= i;
        __asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f), "+r"(g), "+r"(h));
        a ^= i, b += i, c ^= i, d += i, e ^= i, f += i, g ^= i, h += i;
        __asm__ volatile("" : "+r"(a), "+r"(b), "+r"(c), "+r"(d), "+r"(e), "+r"(f), "+r"(g), "+r"(h));
    }
    return jsi_minus_or_zero(jsi_ticks(), began);
}

/* The quicker of two, which neither a cold cache nor one interrupt can move. */
uint64_t jsi_probe_ticks(void) {
    uint64_t first = time_work(), second = time_work();
    return 2 * JSI_MIN(first, second);
}

void jsi_probe_run(void) { JSI_SHARED_ADD(results, (UINT64_C(1) << COUNT_SHIFT) + jsi_probe_ticks()); }

void jsi_probe_collect(jsi_epoch *epoch) {
    uint64_t taken = JSI_TAKE(results), ticks = taken & ((UINT64_C(1) << COUNT_SHIFT) - 1);
    epoch->metrics[JSI_PROBES] = taken >> COUNT_SHIFT;
    epoch->metrics[JSI_PROBE_NS] = (uint64_t)((double)ticks * jsi_ns_per_tick());
}
