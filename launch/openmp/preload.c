/* Preloaded under --openmp. It hands the OpenMP runtime the tool, and moves a program from gcc's runtime, which has no
 * interface for tools, to LLVM's.
 *
 * jsirun may see only a launcher or a script, so each process decides for itself. This library is initialised before
 * all others: where LLVM's runtime has all that the program needs, the process starts over with that preloaded, and
 * nothing of the program has run twice. */
#include "base/text.h"
#include "launch/openmp/imports.h"
#include "launch/openmp/late.h"
#include "launch/openmp/repairs.h"
#include "launch/openmp/runtime.h"
#include "settings/launcher.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* The loader skips empty entries of LD_PRELOAD, so this can mark the one that was added here. */
#define MARK ": :"
#define UNRECORDED ". Its stacks are sampled as usual, but its OpenMP constructs are not recorded"

static bool moved, had_gomp, tool_started;
static pid_t first_process;
static char folder[PATH_MAX];

/* What jsirun became, or a program that uses MPI. Others run as they would without the tool. */
static bool may_be_measured(void) {
    const char *root = getenv(JSI_ROOT_VARIABLE);
    return (root && strtol(root, NULL, 10) == getpid()) || jsi_loaded_module("libmpi");
}

/* By the name that it was started under, which is its name in `ps`, unless that was a script's. */
static void start_over(char **arguments) {
    const char *given = (const char *)getauxval(AT_EXECFN);
    char path[PATH_MAX];
    struct stat named, running;
    if (!realpath("/proc/self/exe", path) || stat(path, &running) != 0) return;
    bool same = given && stat(given, &named) == 0 && named.st_dev == running.st_dev && named.st_ino == running.st_ino;
    execv(same ? given : path, arguments);
}

/* Both runtimes give a thread as much stack as `ulimit -s` says, but LLVM's only up to a limit of its own. */
static bool keep_stack_size(void) {
    const rlim_t most_llvm_bytes = 64 << 20;
    struct rlimit stack;
    char size[32];
    if (getenv("GOMP_STACKSIZE") || getrlimit(RLIMIT_STACK, &stack) != 0 || stack.rlim_cur == RLIM_INFINITY ||
        stack.rlim_cur <= most_llvm_bytes)
        return true;
    jsi_print(size, sizeof size, "%lluK", (unsigned long long)stack.rlim_cur >> 10);
    return setenv("OMP_STACKSIZE", size, 0) == 0;
}

static void move_to(void *runtime, char **arguments) {
    struct link_map *library = NULL;
    const char *before = getenv("LD_PRELOAD");
    char *after = NULL;
    errno = EINVAL;
    /* Where the loader was run as a program, its options are gone. */
    if (before && getauxval(AT_BASE) && dlinfo(runtime, RTLD_DI_LINKMAP, &library) == 0 &&
        !strpbrk(library->l_name, " :$") && asprintf(&after, "%s" MARK "%s", before, library->l_name) >= 0 &&
        keep_stack_size() && setenv("LD_PRELOAD", after, 1) == 0) {
        start_over(arguments);
        *strstr(after, MARK) = '\0';
        setenv("LD_PRELOAD", after, 1);
    }
    free(after);
    jsi_say_for_job("warning: --openmp: cannot start the program on LLVM's OpenMP runtime (%m)" UNRECORDED);
}

static void leave_gomp(char **arguments) {
    void *runtime = jsi_open_llvm_runtime();
    const char *unmet = runtime ? jsi_unmet_import(runtime) : NULL;
    if (!runtime)
        jsi_say_for_job(
            "warning: --openmp: the program uses gcc's OpenMP runtime, which has no interface for tools, and LLVM's "
            "(libomp) is not installed" UNRECORDED);
    else if (unmet)
        jsi_say_for_job(
            "warning: --openmp: the program stays on gcc's OpenMP runtime, because LLVM's cannot do its %s" UNRECORDED,
            unmet);
    else if (jsi_program_loads_libraries())
        jsi_say_for_job("warning: --openmp: the program stays on gcc's OpenMP runtime, because it may load libraries "
                        "that LLVM's cannot run" UNRECORDED);
    else
        move_to(runtime, arguments);
    if (runtime) dlclose(runtime);
    dlerror();
}

__attribute__((constructor)) static void choose_runtime(int count, char **arguments, char **variables) {
    int saved_errno = errno;
    Dl_info self;
    (void)count;
    if (!environ) environ = variables; /* the C library has not had its turn yet */
    first_process = getpid();
    if (dladdr(folder, &self) && realpath(self.dli_fname, folder)) *strrchr(folder, '/') = '\0';
    char *preloads = getenv("LD_PRELOAD"), *mark = preloads ? strstr(preloads, MARK) : NULL;
    had_gomp = jsi_loaded_module("libgomp");
    moved = mark && strstr(mark, "libomp");
    if (moved) {
        jsi_say_for_job("--openmp: running on LLVM's OpenMP runtime, %s, in place of gcc's", mark + strlen(MARK));
        jsi_watch_late_libraries(mark + strlen(MARK));
        *mark = '\0'; /* children decide for themselves */
        jsi_repair_gomp_calls();
    } else if (getenv("OMP_TOOL") && jsi_is_word(getenv("OMP_TOOL"), "disabled")) {
        if (may_be_measured())
            jsi_say_for_job("warning: --openmp: OMP_TOOL=disabled keeps tools out of the program" UNRECORDED);
    } else if (had_gomp && may_be_measured() && !jsi_loaded_module("libomp.") && !jsi_loaded_module("libiomp")) {
        leave_gomp(arguments);
    }
    errno = saved_errno;
}

__attribute__((destructor)) static void explain_silence(void) {
    if (!had_gomp && !tool_started && getpid() == first_process && jsi_loaded_module("libgomp") && may_be_measured())
        jsi_say_for_job(
            "warning: --openmp: the program loaded gcc's OpenMP runtime after it had started, so its OpenMP constructs "
            "were not recorded. Try LD_PRELOAD=libomp.so.5, and check that its results stay the same");
}

/* Under OMP_PROC_BIND, libgomp binds the first thread to one core as it loads, even if it is never used. LLVM's
 * runtime would take that core for all that there is. */
JSI_EXPORT int pthread_setaffinity_np(pthread_t thread, size_t size, const cpu_set_t *set) {
    Dl_info caller;
    if (moved && dladdr(__builtin_return_address(0), &caller) &&
        jsi_starts_with(jsi_base_name(caller.dli_fname), "libgomp"))
        return 0;
    __typeof__(pthread_setaffinity_np) *next = dlsym(RTLD_NEXT, "pthread_setaffinity_np");
    return next ? next(thread, size, set) : ENOSYS;
}

/* The runtime calls this as it starts. It takes only one tool. */
JSI_EXPORT void *ompt_start_tool(unsigned version, const char *runtime);
JSI_EXPORT void *ompt_start_tool(unsigned version, const char *runtime) {
    char path[PATH_MAX];
    int saved_errno = errno;
    (void)version, (void)runtime;
    if (__atomic_exchange_n(&tool_started, true, __ATOMIC_ACQ_REL)) return NULL;
    jsi_print(path, sizeof path, "%s/libjsi-openmp.so", folder);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) jsi_say_for_job("warning: --openmp: %s" UNRECORDED, dlerror());
    errno = saved_errno;
    return library ? dlsym(library, "jsi_openmp_tool") : NULL;
}

/* Until it has looked at the machine, LLVM's runtime answers that there is no tool. A program's first call to it is
 * often the one that starts measuring. */
JSI_EXPORT int omp_control_tool(int command, int modifier, void *argument);
JSI_EXPORT int omp_control_tool(int command, int modifier, void *argument) {
    const int no_tool = -2;
    const char *path = jsi_loaded_module("libomp.") ? jsi_loaded_module("libomp.") : jsi_loaded_module("libiomp");
    void *runtime = path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL, *scope = runtime ? runtime : RTLD_NEXT;
    int (*count_threads)(void) = dlsym(scope, "omp_get_max_threads");
    __typeof__(omp_control_tool) *next = dlsym(scope, "omp_control_tool");
    if (runtime) dlclose(runtime);
    if (count_threads) count_threads();
    return next ? next(command, modifier, argument) : no_tool;
}
