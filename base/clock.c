#include "base/clock.h"

#if defined(__x86_64__)
#include <cpuid.h>
#endif

bool jsi_ticks_are_cycles;

void jsi_clock_choose(void) {
#if defined(__x86_64__)
    const unsigned power_leaf = 0x80000007, invariant_counter = 1U << 8;
    unsigned a = 0, b = 0, c = 0, d = 0;
    jsi_ticks_are_cycles = __get_cpuid(power_leaf, &a, &b, &c, &d) && (d & invariant_counter);
#elif defined(__aarch64__)
    jsi_ticks_are_cycles = true;
#endif
}

/* The tightest of a few tries, since an interrupt between the two readings would skew the rate. */
jsi_clock_reading jsi_read_clocks(void) {
    jsi_clock_reading best = {0};
    uint64_t tightest = UINT64_MAX;
    for (int attempt = 0; attempt < 3; attempt++) {
        uint64_t before = jsi_ticks(), ns = jsi_now_ns(), span = jsi_ticks() - before;
        if (span < tightest) {
            tightest = span;
            best = (jsi_clock_reading){before + span / 2, ns};
        }
    }
    return best;
}
