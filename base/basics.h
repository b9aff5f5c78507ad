/* Small things that every module uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define JSI_US UINT64_C(1000)
#define JSI_MS UINT64_C(1000000)
#define JSI_S UINT64_C(1000000000)

#define JSI_COUNT(array) (sizeof(array) / sizeof *(array))
#define JSI_MIN(a, b) ((a) < (b) ? (a) : (b))
#define JSI_MAX(a, b) ((a) > (b) ? (a) : (b))
#define JSI_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define JSI_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define JSI_INLINE static inline __attribute__((always_inline))
#define JSI_EXPORT __attribute__((visibility("default")))

/* For values that one thread writes and another reads. These are plain moves. GCC makes far more instructions of
 * relaxed atomics than of volatile, but ThreadSanitizer knows only the former. Only the writer may add, and
 * JSI_ADD_LAST also releases. JSI_GLANCE is a load that may become part of a comparison: it is for a value that is
 * only compared, and never waited for. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__)
#define JSI_LOAD(place) (*(volatile __typeof__(place) *)&(place))
#define JSI_GLANCE(place) (place)
#define JSI_STORE(place, value) ((void)(JSI_LOAD(place) = (value)))
#define JSI_ADD(place, amount) __asm__ volatile("add%z0 %1, %0" : "+m"(place) : "er"((__typeof__(place))(amount)))
#define JSI_ADD_LAST(place, amount)                                                                                    \
    ({                                                                                                                 \
        __atomic_signal_fence(__ATOMIC_RELEASE);                                                                       \
        JSI_ADD(place, amount);                                                                                        \
    })
#else
#define JSI_LOAD(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define JSI_GLANCE(place) JSI_LOAD(place)
#define JSI_STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)
#define JSI_ADD(place, amount) JSI_STORE(place, JSI_LOAD(place) + (amount))
#define JSI_ADD_LAST(place, amount) JSI_RELEASE(place, JSI_LOAD(place) + (amount))
#endif
#define JSI_ACQUIRE(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define JSI_RELEASE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
/* For the few that several threads write. */
#define JSI_SHARED_ADD(place, amount) __atomic_fetch_add(&(place), amount, __ATOMIC_RELAXED)
#define JSI_TAKE(place) __atomic_exchange_n(&(place), 0, __ATOMIC_ACQ_REL)

static inline uint64_t jsi_minus_or_zero(uint64_t a, uint64_t b) { return a > b ? a - b : 0; }
static inline double jsi_clamp(double value, double low, double high) { return JSI_MIN(JSI_MAX(value, low), high); }
static inline double jsi_seconds(double ns) { return ns / 1e9; }

/* The length that [a_begin, a_end) and [b_begin, b_end) share. */
static inline double jsi_overlap(double a_begin, double a_end, double b_begin, double b_end) {
    double shared = JSI_MIN(a_end, b_end) - JSI_MAX(a_begin, b_begin);
    return JSI_MAX(shared, 0);
}
