/* An OpenMP program that loads a library late. -DPLUGIN is that library, with loops that LLVM's runtime gets wrong;
 * -DLOADER is one that does the loading for the program. */
#include <dlfcn.h>
#include <stdio.h>

long run_plugin(const char *path);

#ifdef PLUGIN
long add_up(size_t count) {
    long sum = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : sum) num_threads(2)
    for (size_t i = count; i > 0; i--) sum += (long)i;
#ifdef WITH_TASKLOOP
#pragma omp parallel num_threads(2)
#pragma omp single
#pragma omp taskloop shared(sum)
    for (long i = (long)count; i > 0; i--) __atomic_fetch_add(&sum, i, __ATOMIC_RELAXED);
#endif
    return sum;
}
#endif

#ifdef LOADER
long run_plugin(const char *path) { return ((long (*)(size_t))dlsym(dlopen(path, RTLD_LAZY), "add_up"))(100); }
#endif

#ifdef PROGRAM
int main(int count, char **arguments) {
    int threads = 0;
#pragma omp parallel num_threads(2) reduction(+ : threads)
    threads++;
    printf("%d %ld\n", threads, run_plugin(arguments[count - 1]));
    return 0;
}
#endif
