#include "launch/check.h"

#include "abi/known.h"
#include "base/text.h"
#include "base/units.h"
#include "launch/environment.h"
#include "launch/events.h"
#include "launch/openmp/runtime.h"
#include "settings/config.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

typedef struct {
    FILE *out;
    char libraries[PATH_MAX];
} checking;

/* One line, and under it the remedy, which is null where nothing is missing. */
__attribute__((format(printf, 4, 5))) static void say(const checking *at, const char *subject, const char *remedy,
                                                      const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    jsi_make_printable(text);
    fprintf(at->out, "%-8s %-16s %s\n", remedy ? "missing" : "ok", subject, text);
    if (remedy) fprintf(at->out, "%-25s %s\n", "", remedy);
}

static bool was_built(const checking *at, const char *part) {
    char path[PATH_MAX];
    return jsi_print(path, sizeof path, "%s/libjsi-%s.so", at->libraries, part) && access(path, R_OK) == 0;
}

static void *open_library(const char *name) { return dlopen(name, RTLD_LAZY | RTLD_LOCAL); }

static long kernel_setting(const char *name, long unknown) {
    char path[128], text[32];
    jsi_print(path, sizeof path, "/proc/sys/kernel/%s", name);
    return jsi_read_small_file(path, text, sizeof text) ? strtol(text, NULL, 10) : unknown;
}

static bool check_mpi(const checking *at, const char *file) {
    /* MPI_MAX_LIBRARY_VERSION_STRING, in the MPI where it is largest. */
    char version[8192] = "";
    void *library = open_library(file);
    int (*get_version)(char *, int *) = library ? dlsym(library, "MPI_Get_library_version") : NULL;
    if (!get_version) return false;
    get_version(version, &(int){0});
    for (char *tab = version; (tab = strchr(tab, '\t'));) *tab = ' ';
    say(at, "MPI", NULL, "%.*s (%s)", (int)strcspn(version, ",\n"), version, file);
    return true;
}

static void check_mpis(const checking *at) {
    bool found = false;
    for (const jsi_abi *abi = jsi_abis; abi < jsi_abis + JSI_COUNT(jsi_abis); abi++) {
        if (!was_built(at, abi->name)) {
            say(at, "MPI", "Install JSI again.", "the wrappers for the ABI of %s are gone", abi->title);
            return;
        }
        for (const char *const *file = abi->usual_files; *file; file++) found |= check_mpi(at, *file);
    }
    if (!found && !(JSI_BUILD_MPI[0] && check_mpi(at, JSI_BUILD_MPI)))
        say(at, "MPI", "Install one or load its module. A program that finds it by its own path is measured anyway.",
            "none is on the library path");
}

/* Leaves in `attributes` what the kernel granted. */
static bool can_open(const jsi_event_term *term, struct perf_event_attr *attributes) {
    jsi_perf_event_describe(term, attributes);
    int file = jsi_perf_event_open(attributes, 0);
    return file >= 0 && close(file) == 0;
}

static void check_sampling(const checking *at) {
    struct perf_event_attr granted;
    struct timespec tick = {0};
    long paranoid = kernel_setting("perf_event_paranoid", 0), rate = kernel_setting("perf_event_max_sample_rate", 0);
    if (!can_open(&(jsi_event_term){.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_TASK_CLOCK}, &granted)) {
        say(at, "perf",
            paranoid > 2 ? "Ask for `sysctl kernel.perf_event_paranoid=2`; a container must also allow the call."
                         : "Have the container or the kernel allow the system call perf_event_open.",
            "perf_event_open is refused: %m");
        clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
        say(at, "sampling rate", "Shorter periods need perf.", "a CPU timer stands in, with periods of %s or more",
            jsi_time_label(jsi_seconds((double)tick.tv_nsec)).text);
        return;
    }
    say(at, "perf", NULL, "%s",
        granted.exclude_kernel ? "user mode; kernel.perf_event_paranoid=1 would add samples inside system calls"
                               : "user and kernel mode");
    const long default_rate = 1000;
    if (rate > 0)
        say(at, "sampling rate", rate < default_rate ? "Ask for a higher kernel.perf_event_max_sample_rate." : NULL,
            "the kernel allows %ld samples a second; the default period takes %ld", rate, default_rate);
}

static bool can_count(const checking *at, const char *name) {
    jsi_buffer text = {0};
    jsi_perf_event event;
    jsi_error error;
    bool counts = jsi_look_up_events(at->libraries, name, 1, &text, &error) &&
                  jsi_perf_event_read(&(const char *){(const char *)text.items}, &event) && event.term_count;
    for (size_t i = 0; counts && i < event.term_count; i++)
        counts = can_open(&event.terms[i], &(struct perf_event_attr){0});
    free(text.items);
    return counts;
}

/* PAPI lists events that cannot be counted, so each is tried. */
static void check_events(const checking *at, const char *subject, const char *const *names, const char *remedy) {
    char usable[400] = "";
    for (; *names; names++)
        if (can_count(at, *names))
            jsi_print(usable + strlen(usable), sizeof usable - strlen(usable), "%s%s", usable[0] ? ", " : "", *names);
    say(at, subject, usable[0] ? NULL : remedy, "%s", usable[0] ? usable : "none of the usual ones can be counted");
}

static void check_papi(const checking *at) {
    static const char *const hardware[] = {"PAPI_TOT_INS", "PAPI_TOT_CYC", "PAPI_L1_DCM", "PAPI_L2_TCM",
                                           "PAPI_L3_TCM",  "PAPI_BR_MSP",  "PAPI_DP_OPS", NULL};
    static const char *const software[] = {"perf::TASK-CLOCK", "perf::PAGE-FAULTS", "perf::CONTEXT-SWITCHES", NULL};
    char path[PATH_MAX];
    jsi_print(path, sizeof path, "%s/libjsi-papi.so", at->libraries);
    if (!was_built(at, "papi")) {
        say(at, "PAPI", "Install PAPI and libpfm (libpapi-dev, libpfm4-dev) and build again.", "not in this build");
    } else if (!open_library(path)) {
        say(at, "PAPI", "Install PAPI or load its module.", "%s", dlerror());
    } else {
        check_events(at, "PAPI hardware", hardware,
                     "They need perf, and a CPU whose counters are exposed; many virtual machines hide them.");
        check_events(at, "PAPI software", software, "They need perf.");
    }
}

static void check_run_queue(const checking *at) {
    char text[128];
    if (jsi_read_small_file("/proc/self/schedstat", text, sizeof text))
        say(at, "run-queue delay", NULL, "the kernel counts it, which shows a core taken by another process");
    else
        say(at, "run-queue delay", "It needs a kernel with CONFIG_SCHED_INFO.", "cpu_contention cannot be recognised");
}

static void check_openmp(const checking *at) {
    if (!was_built(at, "openmp"))
        say(at, "OMPT", "Install omp-tools.h (libomp-dev) and build again.", "not in this build");
    else if (!jsi_open_llvm_runtime())
        say(at, "OMPT", "Install it (libomp5). Programs that bring a runtime with OMPT are measured anyway.",
            "LLVM's OpenMP runtime was not found, and GCC's has no OMPT");
    else
        say(at, "OMPT", NULL, "LLVM's OpenMP runtime is here, and under --openmp it also stands in for GCC's");
}

/* The runtimes are asked only how many devices they have. Both return 0 for success. */
static void check_opencl(const checking *at) {
    void *loader = was_built(at, "opencl") ? open_library("libOpenCL.so.1") : NULL;
    int (*get_platforms)(unsigned, void *, unsigned *) = loader ? dlsym(loader, "clGetPlatformIDs") : NULL;
    unsigned count = 0;
    if (!was_built(at, "opencl"))
        say(at, "OpenCL", "Install its headers (opencl-c-headers) and build again.", "not in this build");
    else if (!get_platforms || get_platforms(0, NULL, &count) != 0 || !count)
        say(at, "OpenCL", "Install an OpenCL loader and the device's driver.", "no platform was found");
    else
        say(at, "OpenCL", NULL, "%u platform%s; --gpu also needs a loader that takes layers", count,
            count == 1 ? "" : "s");
}

static void check_cuda(const checking *at) {
    void *driver = was_built(at, "cuda") ? open_library("libcuda.so.1") : NULL;
    int (*start)(unsigned) = driver ? dlsym(driver, "cuInit") : NULL;
    int (*get_count)(int *) = driver ? dlsym(driver, "cuDeviceGetCount") : NULL;
    int count = 0;
    if (!was_built(at, "cuda"))
        say(at, "CUDA", "Build again with CUDA_HOME naming a toolkit, version 12 or later.", "not in this build");
    else if (!start || !get_count || start(0) != 0 || get_count(&count) != 0 || !count)
        say(at, "CUDA", "It needs NVIDIA's driver and a GPU.", "no device was found");
    else
        say(at, "CUDA", NULL, "%d device%s; --gpu also needs the toolkit's CUPTI", count, count == 1 ? "" : "s");
}

static void say_wrong_line(const char *text, void *at) { say(at, "settings", "Jobs go on without it.", "%s", text); }

static void check_settings(checking *at) {
    static jsi_config config;
    struct stat about;
    jsi_config_read(&config, at->libraries, say_wrong_line, at);
    if (!config.store) return;
    for (size_t i = 0; i < JSI_OPTION_COUNT; i++)
        if (config.options[i].text && jsi_options[i].needs_jsirun)
            say(at, "settings", NULL, "%s counts only under jsirun", config.options[i].name);
    if (stat(config.store, &about) != 0 || access(config.store, W_OK | X_OK) != 0)
        say(at, "store", "Make it with `install -d -m 1777`.", "cannot write in %s: %m", config.store);
    else if (about.st_mode & (S_IWGRP | S_IWOTH) && !(about.st_mode & S_ISVTX))
        say(at, "store", "Run `chmod +t` on it.", "users can remove each other's folders in %s", config.store);
    else
        say(at, "store", NULL, "%s", config.store);
}

bool jsi_print_check(FILE *out, jsi_error *error) {
    checking at = {.out = out};
    if (!jsi_find_libraries(at.libraries, error)) return false;
    check_mpis(&at);
    check_sampling(&at);
    check_run_queue(&at);
    check_papi(&at);
    check_openmp(&at);
    check_opencl(&at);
    check_cuda(&at);
    check_settings(&at);
    fputs("\nThis holds for this user on this host. Compute nodes may differ: run it inside a job too.\n", out);
    return true;
}
