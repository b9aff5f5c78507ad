/* What the test programs share. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* A function that keeps its name and its frame. */
#define KEPT __attribute__((noinline, visibility("default")))
#define NO_TAIL_CALL() __asm__ volatile("")

#define CHECK(condition)                                                                                               \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition), exit(9)))

static inline double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static inline double now_s(void) { return seconds_on(CLOCK_MONOTONIC); }

/* Uses this much CPU time, however busy the machine is. A macro, so that the time is its caller's own. */
#define BURN(seconds)                                                                                                  \
    for (double until = seconds_on(CLOCK_THREAD_CPUTIME_ID) + (seconds); seconds_on(CLOCK_THREAD_CPUTIME_ID) < until;) \
        for (volatile int turn = 0; turn < 50000; turn = turn + 1) continue

typedef struct {
    const char *name;
    void (*run)(void);
} scene;

#define SCENE(name)                                                                                                    \
    { #name, name }

/* Runs the scene that the first argument names. */
static inline void play(const scene *scenes, size_t size, int count, char **arguments) {
    size_t found = 0;
    CHECK(count > 1);
    while (found < size / sizeof *scenes && strcmp(scenes[found].name, arguments[1]) != 0) found++;
    CHECK(found < size / sizeof *scenes);
    scenes[found].run();
}
