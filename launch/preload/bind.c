/* Decides where each exported MPI function leads, when it is first called. */
#include "base/array.h"
#include "base/text.h"
#include "launch/preload/preload.h"
#include "sampler/output/launcher.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <string.h>

enum { LONGEST_NAME = 48 };

/* Arrays of letters, where pointers would have to be relocated in every process. */
static const struct {
    char name[LONGEST_NAME];
    bool is_fortran;
} entries[] = {
#define C_ENTRY(index, name) {#name, false},
#define FORTRAN_ENTRY(index, name) {#name, true},
#include "entries.h"
};

static const struct { const char *name, *soname; } known_mpis[] = {JSI_KNOWN_MPIS};

/* Shared with trampolines.S. */
void *jsi_targets[JSI_COUNT(entries)];
intptr_t jsi_fortran_caller_offset;
void *jsi_bind(unsigned index, void *return_address);

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static const jsi_wrapping *wrappings;
static void *scope = RTLD_NEXT; /* where MPI's own definitions are found */
static bool found_mpi;

typedef JSI_ARRAY(char *) path_list;

static bool is_ours(const void *address) {
    Dl_info found, self;
    return dladdr(address, &found) && dladdr(entries, &self) && found.dli_fbase == self.dli_fbase;
}

/* A library that holds the definition stays open for good, since its address is kept. */
static void *find_through(const char *path, const char *name, void **found_in) {
    void *library = path && path[0] ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    void *address = library ? dlsym(library, name) : NULL;
    if (address && !is_ours(address)) {
        if (found_in) *found_in = library;
        return address;
    }
    if (library) dlclose(library);
    return NULL;
}

static int list_module(struct dl_phdr_info *module, size_t size, void *paths) {
    char *path = strdup(module->dlpi_name);
    (void)size;
    if (!JSI_TRY_PUSH(*(path_list *)paths, path)) free(path);
    return 0;
}

/* The definition that the caller would have reached without this library. Python, for one, loads MPI in local scope. */
static void *find_definition(const char *name, const void *caller, void **found_in) {
    void *address = dlsym(RTLD_NEXT, name);
    Dl_info module;
    if (!address && dladdr(caller, &module)) address = find_through(module.dli_fname, name, found_in);
    if (address) return address;
    path_list paths = {0};
    dl_iterate_phdr(list_module, &paths);
    JSI_EACH (path, paths) {
        if (!address) address = find_through(*path, name, found_in);
        free(*path);
    }
    free(paths.items);
    return address;
}

/* Stands where a program finds a function by name that its MPI does not have. */
static int missing_function(void) {
    const int error_in_both_mpis = 15;
    jsi_say_for_job("warning: the program called an MPI function that no loaded library defines");
    return error_in_both_mpis;
}

static void point_fortran_entries_at(uintptr_t *place) {
    JSI_STORE(jsi_fortran_caller_offset, (char *)place - (char *)__builtin_thread_pointer());
}

static void load_wrappers(const char *mpi, const jsi_recorder_entries *recorder) {
    void *library = jsi_open_sibling(mpi);
    wrappings = library ? dlsym(library, JSI_WRAPPINGS_SYMBOL) : NULL;
    if (!wrappings) return;
    for (const jsi_wrapping *each = wrappings; each->name; each++) {
        void *next = dlsym(RTLD_NEXT, each->name);
        if (!next && scope != RTLD_NEXT) next = dlsym(scope, each->name);
        *each->next = next ? next : (void *)missing_function;
    }
    point_fortran_entries_at(recorder->fortran_caller());
}

static void find_mpi(const void *caller) {
    void *init = find_definition("PMPI_Init", caller, &scope);
    if (!init) return; /* a stub library, as serial builds have */
    found_mpi = true;
    const jsi_recorder_entries *recorder = jsi_open_recorder();
    const char *mpi = NULL;
    for (size_t i = 0; i < JSI_COUNT(known_mpis); i++)
        if (find_through(known_mpis[i].soname, "PMPI_Init", NULL) == init) mpi = known_mpis[i].name;
    Dl_info library;
    if (!mpi && dladdr(init, &library))
        jsi_say_for_job(
            "warning: this JSI was not built for the program's MPI, %s; build it with that MPI's mpicc on PATH. The "
            "program goes on unmeasured",
            library.dli_fname);
    if (mpi && recorder) load_wrappers(mpi, recorder);
    if (wrappings) return;
    if (recorder) recorder->withdraw_serial();
    jsi_remove_serial_run(getenv(JSI_SERIAL_VARIABLE));
}

static void *wrapper_named(const char *name) {
    for (const jsi_wrapping *each = wrappings; each && each->name; each++)
        if (strcmp(each->name, name) == 0) return each->wrapper;
    return NULL;
}

void *jsi_bind(unsigned index, void *return_address) {
    static __thread uintptr_t unread_caller __attribute__((tls_model("initial-exec")));
    int saved_errno = errno;
    pthread_mutex_lock(&lock);
    if (!wrappings) point_fortran_entries_at(&unread_caller);
    if (!found_mpi) find_mpi(return_address);
    void *target = wrapper_named(entries[index].name);
    if (wrappings && entries[index].is_fortran) jsi_redirect_fortran(wrappings);
    pthread_mutex_unlock(&lock);
    /* This takes the loader's lock, whose holder may be a constructor that is about to call MPI. */
    if (!target) target = find_definition(entries[index].name, return_address, NULL);
    JSI_RELEASE(jsi_targets[index], target);
    dlerror(); /* what was not found here is none of the program's business */
    errno = saved_errno;
    return target ? target : (void *)missing_function;
}
