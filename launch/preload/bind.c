/* Decides where each exported MPI function leads. One that is defined in the global scope leads to the same place for
 * every caller, which its slot then holds. Otherwise the slot stays unbound, so that each new library comes here. */
#include "base/map.h"
#include "launch/preload/preload.h"
#include "launch/preload/scopes.h"
#include "settings/launcher.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <string.h>

enum { LONGEST_NAME = 48 };

/* Arrays of letters, where pointers would have to be relocated in every process. */
static const struct {
    char name[LONGEST_NAME];
    bool is_fortran;
} entries[] = {
#define C_ENTRY(index, name) {#name, false},
#define FORTRAN_ENTRY(index, name, recorded) {#name, true},
#include "entries.h"
};

static const struct { const char *name, *soname; } known_mpis[] = {JSI_KNOWN_MPIS};

/* Shared with trampolines.S. */
extern __attribute__((visibility("hidden"))) void *jsi_targets[];
intptr_t jsi_fortran_caller_offset;
void *jsi_bind(unsigned index, void *return_address);

/* Never held across a call to the loader, whose own lock may be held by a constructor that is about to call MPI. */
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static const jsi_wrapping *wrappings;
static void *scope = RTLD_NEXT; /* where MPI's own definitions are found */
static bool found_mpi, mpi_came_with_program;
static const char *mpi; /* its name, once it has wrappers */
/* What calls that have no slot came to, by entry and caller: for good, or since the loader last changed anything. */
static jsi_map lasting_targets, local_targets;
static uint64_t changes_seen;

/* Stands where a program finds a function by name that its MPI does not have. */
static int missing_function(void) {
    const int error_in_both_mpis = 15;
    jsi_say_for_job("warning: the program called an MPI function that no loaded library defines");
    return error_in_both_mpis;
}

static void point_fortran_entries_at(uintptr_t *place) {
    JSI_STORE(jsi_fortran_caller_offset, (char *)place - (char *)__builtin_thread_pointer());
}

static void *measured_definition(const char *name) {
    void *own = scope == RTLD_NEXT ? NULL : dlsym(scope, name);
    return own ? own : dlsym(RTLD_NEXT, name);
}

static void load_wrappers(const char *name, const jsi_recorder_entries *recorder) {
    void *library = jsi_open_sibling(name);
    const jsi_wrapping *loaded = library ? dlsym(library, JSI_WRAPPINGS_SYMBOL) : NULL;
    if (!loaded) return;
    for (const jsi_wrapping *each = loaded; each->name; each++) {
        void *next = measured_definition(each->name);
        /* A thread that was quicker may have put a layer there by now. */
        __sync_bool_compare_and_swap(each->next, NULL, next ? next : (void *)missing_function);
    }
    pthread_mutex_lock(&lock);
    if (!wrappings) {
        mpi = name;
        point_fortran_entries_at(recorder->fortran_caller());
        JSI_RELEASE(wrappings, loaded);
    }
    pthread_mutex_unlock(&lock);
}

/* Such a library may be another tool or a stand-in, and a stand-in's handles would crash the wrappers. */
static void warn_of_library_in_front(void) {
    for (const jsi_wrapping *each = JSI_ACQUIRE(wrappings); scope != RTLD_NEXT && each->name; each++) {
        void *global = dlsym(RTLD_NEXT, each->name);
        Dl_info library;
        if (!jsi_came_with_program(global) || global == measured_definition(each->name)) continue;
        if (!dladdr(global, &library)) continue;
        jsi_say_for_job("warning: %s stands in front of an MPI that was loaded later. Calls of %s, and of any other "
                        "MPI function that it defines, go unmeasured",
                        library.dli_fname, each->name);
        return;
    }
}

/* Of threads that get here together, the first decides which MPI is measured. Returns that one's PMPI_Init. */
static void *choose_mpi(void *init, void *found_in, bool *is_first) {
    static void *chosen;
    bool came_with_program = found_in == RTLD_NEXT && jsi_came_with_program(init);
    pthread_mutex_lock(&lock);
    *is_first = !chosen;
    if (*is_first) chosen = init, scope = found_in, mpi_came_with_program = came_with_program;
    pthread_mutex_unlock(&lock);
    return chosen;
}

static const char *known_name_of(const void *init) {
    for (size_t i = 0; i < JSI_COUNT(known_mpis); i++)
        if (jsi_find_through(known_mpis[i].soname, "PMPI_Init", NULL) == init) return known_mpis[i].name;
    return NULL;
}

static void go_unmeasured(const void *init, bool is_known, const jsi_recorder_entries *recorder) {
    Dl_info library;
    if (!is_known && dladdr(init, &library))
        jsi_say_for_job(
            "warning: this JSI was not built for the program's MPI, %s; build it with that MPI's mpicc on PATH. The "
            "program goes on unmeasured",
            library.dli_fname);
    if (recorder) recorder->withdraw_serial();
    jsi_remove_serial_run(getenv(JSI_SERIAL_VARIABLE));
}

/* No thread can wait for another here, so each does all the loading, which comes to the same however often it is done.
 */
static void find_mpi(const void *caller) {
    static __thread bool began __attribute__((tls_model("initial-exec"))); /* the program's malloc may call MPI */
    if (began) return;
    void *found_in = RTLD_NEXT, *init = jsi_find_definition("PMPI_Init", caller, NULL, &found_in);
    if (!init) return; /* a stand-in, as serial builds have */
    began = true;
    bool is_first;
    init = choose_mpi(init, found_in, &is_first);
    const jsi_recorder_entries *recorder = jsi_open_recorder();
    const char *name = known_name_of(init);
    if (name && recorder) load_wrappers(name, recorder);
    JSI_RELEASE(found_mpi, true);
    if (!is_first) return;
    if (JSI_ACQUIRE(wrappings))
        warn_of_library_in_front();
    else
        go_unmeasured(init, name, recorder);
}

void *jsi_wrapper_named(const jsi_wrapping *table, const char *name) {
    for (const jsi_wrapping *each = table; each && each->name; each++)
        if (strcmp(each->name, name) == 0) return each->wrapper;
    return NULL;
}

/* Only one MPI in a process is measured. */
static void *target_for(const char *name, void *definition) {
    void *wrapper = jsi_wrapper_named(JSI_ACQUIRE(wrappings), name);
    return wrapper && definition == measured_definition(name) ? wrapper : definition;
}

/* A call to a Fortran binding goes on coming through its entry, which notes the caller. */
static void *direct_target_for(const char *name, void *definition) {
    for (size_t i = 0; i < JSI_COUNT(entries); i++) {
        if (strcmp(entries[i].name, name) != 0) continue;
        return entries[i].is_fortran && jsi_is_fortran_binding(definition) ? NULL : target_for(name, definition);
    }
    return NULL;
}

static void prepare_to_bind(unsigned index, const void *caller) {
    static __thread uintptr_t unread_caller __attribute__((tls_model("initial-exec")));
    pthread_mutex_lock(&lock);
    if (!wrappings) point_fortran_entries_at(&unread_caller);
    pthread_mutex_unlock(&lock);
    if (!JSI_ACQUIRE(found_mpi)) find_mpi(caller);
    if (JSI_ACQUIRE(wrappings) && entries[index].is_fortran) jsi_redirect_fortran(mpi, wrappings);
    uint64_t changes = jsi_loader_changes();
    pthread_mutex_lock(&lock);
    if (changes > changes_seen) {
        jsi_map_clear(&local_targets);
        changes_seen = changes;
    }
    pthread_mutex_unlock(&lock);
}

static void *bind_anew(unsigned index, const void *caller, uint64_t key) {
    const char *name = entries[index].name;
    prepare_to_bind(index, caller);
    bool may_be_new = jsi_bind_local_scopes(name, caller, direct_target_for);
    /* Of libraries that have been bound, only those that use real Fortran bindings still come here. */
    void *definition = jsi_find_definition(name, caller, may_be_new ? NULL : jsi_is_fortran_binding, NULL);
    void *target = target_for(name, definition);
    if (definition == dlsym(RTLD_NEXT, name)) {
        if (target) JSI_RELEASE(jsi_targets[index], target);
    } else if (!may_be_new) {
        bool lasts = jsi_is_fortran_binding(definition) && definition == jsi_find_in_scope_of(caller, name);
        pthread_mutex_lock(&lock);
        jsi_map_put(lasts ? &lasting_targets : &local_targets, key, (uintptr_t)target);
        pthread_mutex_unlock(&lock);
    }
    dlerror(); /* what was not found here is none of the program's business */
    return target ? target : (void *)missing_function;
}

/* The usual program needs nothing of the loader, whose lock may be held by a thread that waits for this call. */
static void *bind_for_all(unsigned index) {
    const jsi_wrapping *table = entries[index].is_fortran ? NULL : JSI_ACQUIRE(wrappings);
    void *wrapper = table && mpi_came_with_program ? jsi_wrapper_named(table, entries[index].name) : NULL;
    if (wrapper) JSI_RELEASE(jsi_targets[index], wrapper);
    return wrapper;
}

/* A lasting target is found without asking the loader, whose lock a child would inherit from a fork at that moment. */
static void *remembered_target(uint64_t key) {
    pthread_mutex_lock(&lock);
    void *target = (void *)jsi_map_get(&lasting_targets, key);
    pthread_mutex_unlock(&lock);
    if (target) return target;
    uint64_t changes = jsi_loader_changes();
    pthread_mutex_lock(&lock);
    if (changes == changes_seen) target = (void *)jsi_map_get(&local_targets, key);
    pthread_mutex_unlock(&lock);
    return target;
}

void *jsi_bind(unsigned index, void *return_address) {
    void *wrapper = bind_for_all(index);
    if (wrapper) return wrapper;
    int saved_errno = errno;
    uint64_t key = (uintptr_t)return_address * JSI_COUNT(entries) + index;
    void *target = remembered_target(key);
    if (!target) target = bind_anew(index, return_address, key);
    errno = saved_errno;
    return target;
}
