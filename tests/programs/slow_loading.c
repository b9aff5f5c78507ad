/* slow_loading LIBRARY: starts MPI while another thread keeps loading the library, which is this file with -DLIBRARY.
 * The loader takes long over that one, between binding its `write` and sealing it. */
#include "common.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#ifdef LIBRARY

static void nothing(void) {}

__attribute__((used)) static void (*choose_slowly(void))(void) {
    usleep(10000);
    return nothing;
}

static void chosen(void) __attribute__((ifunc("choose_slowly")));

KEPT bool write_nothing(void) {
    chosen();
    return write(STDOUT_FILENO, "", 0) == 0;
}

#else

#include <link.h>
#include <mpi.h>

static _Atomic bool started;
static __typeof__(dl_iterate_phdr) *real_walk;

/* With -rdynamic: whoever walks the modules first leaves time for a load to begin. */
int dl_iterate_phdr(int (*visit)(struct dl_phdr_info *, size_t, void *), void *context) {
    if (!real_walk) real_walk = (__typeof__(real_walk))dlsym(RTLD_NEXT, "dl_iterate_phdr");
    if (!started) usleep(1000);
    return real_walk(visit, context);
}

static void *keep_loading(void *path) {
    int round = 0;
    do {
        void *library = dlopen(path, RTLD_NOW);
        CHECK(library && ((bool (*)(void))dlsym(library, "write_nothing"))() && dlclose(library) == 0);
        usleep(++round % 4 ? 100 : 20000);
    } while (!started);
    return NULL;
}

int main(int count, char **arguments) {
    pthread_t loader;
    int provided;
    CHECK(pthread_create(&loader, NULL, keep_loading, arguments[1]) == 0);
    MPI_Init_thread(&count, &arguments, MPI_THREAD_FUNNELED, &provided);
    started = true;
    pthread_join(loader, NULL);
    return MPI_Finalize();
}

#endif
