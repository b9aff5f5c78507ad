/* Preloaded, it stalls the measurement's file system for as long as the file `stalled` exists. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static void stall(const char *path) {
    while (strstr(path, "/measurement/run-") && syscall(SYS_faccessat, AT_FDCWD, "stalled", F_OK) == 0) {
        close(creat("held", 0666));
        usleep(10000);
    }
}

ssize_t write(int file, const void *bytes, size_t size) {
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", file);
    if (readlink(link, path, sizeof path - 1) > 0) stall(path);
    return syscall(SYS_write, file, bytes, size);
}

int access(const char *path, int mode) {
    stall(path);
    return (int)syscall(SYS_faccessat, AT_FDCWD, path, mode);
}

int mkdir(const char *path, mode_t mode) {
    stall(path);
    return (int)syscall(SYS_mkdirat, AT_FDCWD, path, mode);
}
