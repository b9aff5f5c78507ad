/* Allocates in known amounts. The first argument names what to do. */
#include <link.h>
#include <malloc.h>
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#if __has_attribute(noclone)
#define APART static __attribute__((noinline, noclone))
#else
#define APART static __attribute__((noinline))
#endif
enum { MIB = 1 << 20, THREADS = 4 };

static __thread void *volatile held;
static volatile size_t too_much = SIZE_MAX / 4;

APART void kept_by_malloc(void) { held = malloc(1001); }
APART void kept_by_calloc(void) { held = calloc(7, 300); }
APART void kept_by_aligned_alloc(void) { held = aligned_alloc(256, 3072); }
APART void kept_by_memalign(void) { held = memalign(64, 4003); }

APART void kept_by_posix_memalign(void) {
    void *block = NULL;
    if (posix_memalign(&block, 64, 5005) == 0) held = block;
}

APART void before_realloc(void) { held = malloc(600); }
APART void kept_by_realloc(void) { held = realloc(held, 7007); }

APART void kept_by_failed_realloc(void) {
    held = malloc(808);
    held = realloc(held, too_much);
}

APART void freed_after_the_peak(void) {
    held = malloc((size_t)50 * MIB);
    free(held);
}

APART void mapped_with_a_hole(void) {
    char *start = mmap(NULL, (size_t)8 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(start + MIB, (size_t)3 * MIB);
    held = start;
}

static void use_each_function(void) {
    kept_by_malloc();
    kept_by_calloc();
    kept_by_aligned_alloc();
    kept_by_memalign();
    kept_by_posix_memalign();
    before_realloc();
    kept_by_realloc();
    freed_after_the_peak();
    kept_by_failed_realloc();
    mapped_with_a_hole();
}

APART void leak(void) { held = malloc(20000); }

APART void churn(void) {
    held = malloc(3000);
    free(held);
}

static void *leak_among_churn(void *unused) {
    for (int i = 0; i < 2000; i++) {
        leak();
        for (int k = 0; k < 10; k++) churn();
    }
    return unused;
}

static int allocate_inside_the_loader(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)module, (void)size, (void)unused;
    churn();
    return 1;
}

/* Each of these holds a lock of the C library's while it allocates. */
static void *allocate_under_locks(void *unused) {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) pthread_attr_destroy(&attributes);
    for (int i = 0; i < 5; i++) {
        dl_iterate_phdr(allocate_inside_the_loader, NULL);
        pid_t child = fork();
        leak();
        if (child == 0) _exit(0);
        int status = 1;
        if (waitpid(child, &status, 0) < 0 || status) abort();
    }
    return unused;
}

static void on_threads(void *(*work)(void *)) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
}

static void touch(size_t size) {
    held = malloc(size);
    memset(held, 1, size);
    __asm__ volatile("" ::: "memory");
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    if (strcmp(argv[1], "each") == 0) use_each_function();
    if (strcmp(argv[1], "leak") == 0) on_threads(leak_among_churn);
    if (strcmp(argv[1], "locks") == 0) on_threads(allocate_under_locks);
    if (strcmp(argv[1], "spike") == 0) {
        touch((size_t)100 * MIB);
        free(held);
    }
    for (int i = 0; strcmp(argv[1], "grow") == 0 && i < 3000; i++) {
        touch(MIB / 4);
        usleep(20000);
    }
    return MPI_Finalize();
}
