/* Clocks. A tick is the unit of the cheapest steady clock: the cycle counter where it runs at a fixed rate, and
 * otherwise a nanosecond. All are safe in a signal handler. */
#pragma once

#include "base/basics.h"

#include <time.h>

extern JSI_EXPORT bool jsi_ticks_are_cycles;

/* Chooses the clock behind jsi_ticks. Call it before the first reading. It is exported so that a library
 * beside the recorder does not bring a second copy of the choice, which some of the others would then bind to. */
JSI_EXPORT void jsi_clock_choose(void);

static inline uint64_t jsi_timespec_ns(struct timespec time) {
    return (uint64_t)time.tv_sec * JSI_S + (uint64_t)time.tv_nsec;
}

static inline uint64_t jsi_clock_ns(clockid_t clock) {
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return jsi_timespec_ns(now);
}

static inline uint64_t jsi_now_ns(void) { return jsi_clock_ns(CLOCK_MONOTONIC); }

static inline struct timespec jsi_timespec(uint64_t ns) {
    return (struct timespec){.tv_sec = (time_t)(ns / JSI_S), .tv_nsec = (long)(ns % JSI_S)};
}

/* It means nothing unless jsi_ticks_are_cycles. */
JSI_INLINE uint64_t jsi_cycles(void) {
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t cycles;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(cycles));
    return cycles;
#else
    return 0;
#endif
}

JSI_INLINE uint64_t jsi_ticks(void) { return JSI_LIKELY(jsi_ticks_are_cycles) ? jsi_cycles() : jsi_now_ns(); }

/* One moment on both clocks. */
typedef struct {
    uint64_t ticks;
    uint64_t ns;
} jsi_clock_reading;

jsi_clock_reading jsi_read_clocks(void);
