/* Preloaded, it makes every write to a measurement's log hang, as on a stalled mount. */
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t write(int file, const void *bytes, size_t size) {
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", file);
    while (readlink(link, path, sizeof path - 1) > 0 && strstr(path, ".jsi")) pause();
    return syscall(SYS_write, file, bytes, size);
}
