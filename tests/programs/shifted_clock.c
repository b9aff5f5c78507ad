/* Preloaded, it makes a host whose calendar clock is CLOCK_AHEAD_S seconds ahead. */
#include <dlfcn.h>
#include <stdlib.h>
#include <time.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    static int (*real)(clockid_t, struct timespec *);
    if (!real) real = (int (*)(clockid_t, struct timespec *))dlsym(RTLD_NEXT, "clock_gettime");
    int result = real(clock, time);
    const char *ahead = clock == CLOCK_REALTIME ? getenv("CLOCK_AHEAD_S") : NULL;
    if (ahead) time->tv_sec += strtol(ahead, NULL, 10);
    return result;
}
