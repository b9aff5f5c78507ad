/* Libraries whose constructors call MPI. FIRST starts it, SECOND needs FIRST, and OUTER only brings in SECOND. WAITING
 * waits for a thread's call, and RACING calls while the program RACED is in its first call. Without any of these it is
 * a program that starts MPI and loads its argument. */
#include "common.h"

#include <dlfcn.h>
#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#if defined(FIRST)
__attribute__((constructor)) static void start(void) {
    MPI_Init(NULL, NULL);
#if !defined(TAIL_CALL)
    MPI_Barrier(MPI_COMM_WORLD);
    NO_TAIL_CALL();
#endif
}
#elif defined(SECOND)
__attribute__((constructor)) static void use(void) {
    int started = 0;
    MPI_Initialized(&started);
    CHECK(started);
    MPI_Barrier(MPI_COMM_WORLD);
    NO_TAIL_CALL();
}
#elif defined(OUTER)
void step(void) {}
#elif defined(WAITING)
__attribute__((constructor)) static void wait_for_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, (void *(*)(void *))dlsym(RTLD_DEFAULT, "join_barrier"), NULL);
    pthread_join(thread, NULL);
}
#elif defined(RACING)
__attribute__((constructor)) static void race(void) {
    sem_post(dlsym(RTLD_DEFAULT, "in_constructor"));
    usleep(300000); /* by now the program's call waits for the loader */
    MPI_Barrier(MPI_COMM_SELF);
}
#elif defined(RACED)
sem_t in_constructor;

static void *load(void *path) { return dlopen(path, RTLD_NOW); }

int main(int count, char **arguments) {
    pthread_t thread;
    int given;
    PMPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &given); /* which JSI does not see */
    CHECK(count == 2 && sem_init(&in_constructor, 0, 0) == 0);
    pthread_create(&thread, NULL, load, arguments[1]);
    sem_wait(&in_constructor);
    MPI_Barrier(MPI_COMM_WORLD);
    pthread_join(thread, NULL);
    return MPI_Finalize();
}
#else
KEPT void *join_barrier(void *unused) {
    MPI_Barrier(MPI_COMM_WORLD);
    return unused;
}

int main(int count, char **arguments) {
    int given;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &given);
    CHECK(count == 2 && dlopen(arguments[1], RTLD_NOW));
    return MPI_Finalize();
}
#endif
