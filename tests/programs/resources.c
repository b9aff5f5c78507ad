/* resources SCENE: what a program does with its descriptors, address space and stack. It exits 0 if all is as usual. */
#include "common.h"

#include <fcntl.h>
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

static void start(void) { MPI_Init(NULL, NULL); }

static void captures_stderr(void) {
    int ends[2], kept = dup(STDERR_FILENO);
    char text[4096];
    CHECK(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) == STDERR_FILENO && close(ends[1]) == 0);
    start();
    dup2(kept, STDERR_FILENO);
    while (read(ends[0], text, sizeof text) > 0) continue;
}

/* Its reader has the file `end` appear once the pipe has reached its end. */
static void closes_stderr(void) {
    start();
    close(STDERR_FILENO);
    while (access("end", F_OK) != 0) usleep(1000);
}

/* Prints the address space in KiB, once every part of the recorder has been at work. */
static void prints_address_space(void) {
    long pages = 0;
    start();
    for (double until = now_s() + 2; now_s() < until;) {
        BURN(1e-3);
        MPI_Barrier(MPI_COMM_SELF);
    }
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fscanf(file, "%ld", &pages) == 1);
    printf("%ld\n", pages * getpagesize() / 1024);
}

enum { STACK_BYTES = 1 << 18, PAINT = 0xa5 };
static _Alignas(4096) unsigned char stack[STACK_BYTES];

KEPT size_t depth_of_call(void) {
    volatile unsigned char *top = (unsigned char *)__builtin_frame_address(0), *at;
    for (at = stack; at < top - 64; at++) *at = PAINT;
    MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    for (at = stack; *at == PAINT;) at++;
    return (size_t)(top - at);
}

static void *measure_stack(void *unused) {
    size_t most = 0, least = SIZE_MAX;
    for (int round = 0; round < 100; round++) {
        size_t depth = depth_of_call();
        most = depth > most ? depth : most;
        least = depth < least ? depth : least;
    }
    printf("{\"most_bytes\": %zu, \"least_bytes\": %zu}\n", most, least);
    return unused;
}

/* Prints how much stack a call takes, at most and at least. */
static void prints_stack_depth(void) {
    pthread_attr_t attributes;
    pthread_t thread;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &(int){0});
    MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, sizeof stack);
    CHECK(pthread_create(&thread, &attributes, measure_stack, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

/* Waits for the file `go`, starts MPI, and then waits for the file `end`. */
static void starts_when_told(void) {
    while (access("go", F_OK) != 0) usleep(1000);
    start();
    for (int round = 0; round < 30; round++) MPI_Barrier(MPI_COMM_WORLD);
    close(open("started", O_CREAT | O_WRONLY, 0666));
    while (access("end", F_OK) != 0) usleep(1000);
}

static void is_replaced_on_disk(void) {
    CHECK(rename("copy", "program") == 0);
    start();
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int count, char **arguments) {
    static const scene scenes[] = {SCENE(captures_stderr),    SCENE(closes_stderr),    SCENE(prints_address_space),
                                   SCENE(prints_stack_depth), SCENE(starts_when_told), SCENE(is_replaced_on_disk)};
    play(scenes, sizeof scenes, count, arguments);
    return MPI_Finalize();
}
