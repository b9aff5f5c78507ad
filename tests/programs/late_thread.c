/* Loads CUDA's driver and waits for the file that is named, if any, and then starts a thread. */
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

static void *do_nothing(void *unused) { return unused; }

int main(int count, char **arguments) {
    pthread_t thread;
    if (count > 1 && !dlopen("./libcuda.so.1", RTLD_NOW)) return 1;
    while (count > 1 && access(arguments[1], F_OK) != 0) usleep(10000);
    return pthread_create(&thread, NULL, do_nothing, NULL) || pthread_join(thread, NULL);
}
