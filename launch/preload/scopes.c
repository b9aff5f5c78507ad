/* A constructor may call MPI while other libraries still wait for theirs, and opening one of those would run it out of
 * turn. So wherever a name has just one definition, only the caller and the library that defines it are opened. */
#include "launch/preload/scopes.h"

#include "base/array.h"
#include "base/linkage.h"
#include "base/text.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>

typedef JSI_ARRAY(char *) path_list;

typedef struct {
    const char *defined; /* null for all modules */
    path_list paths;
} listing;

/* A module, and how many were loaded before it. */
typedef struct {
    const void *address; /* to look for, or else by the name in `module` */
    struct dl_phdr_info module;
    size_t position;
} search;

typedef struct {
    void *library;
    size_t position;
    void *(*target_for)(const char *name, void *definition);
} local_scope;

static size_t first_modules = SIZE_MAX; /* came with the program, and are all in the global scope */

static int stop_if_wanted(struct dl_phdr_info *module, size_t size, void *argument) {
    search *wanted = argument;
    (void)size;
    bool found = wanted->module.dlpi_name ? strcmp(module->dlpi_name, wanted->module.dlpi_name) == 0
                                          : jsi_module_holds(module, (uintptr_t)wanted->address, 1);
    if (found) wanted->module = *module;
    wanted->position += !found;
    return found;
}

/* For an address in none, the name is null and the position is past the last. */
static search module_at(const void *address) {
    search wanted = {.address = address};
    dl_iterate_phdr(stop_if_wanted, &wanted);
    return wanted;
}

void jsi_note_first_modules(void) { JSI_STORE(first_modules, module_at(NULL).position); }

static int count_changes(struct dl_phdr_info *module, size_t size, void *changes) {
    (void)size;
    *(uint64_t *)changes = module->dlpi_adds + module->dlpi_subs;
    return 1;
}

uint64_t jsi_loader_changes(void) {
    uint64_t changes = 0;
    dl_iterate_phdr(count_changes, &changes);
    return changes;
}

static int list_module(struct dl_phdr_info *module, size_t size, void *argument) {
    listing *list = argument;
    (void)size;
    bool is_other_library = strchr(module->dlpi_name, '/') && !jsi_module_holds(module, (uintptr_t)&first_modules, 1);
    if (list->defined && !(is_other_library && jsi_module_may_define(module, list->defined))) return 0;
    char *path = strdup(module->dlpi_name);
    if (!JSI_TRY_PUSH(list->paths, path)) free(path);
    return 0;
}

/* Copies, since dlsym takes the loader's locks in the other order and so cannot be called during the iteration. */
static path_list list_modules(const char *defined) {
    listing list = {.defined = defined};
    dl_iterate_phdr(list_module, &list);
    return list.paths;
}

static void free_paths(path_list *paths) {
    JSI_EACH (path, *paths) free(*path);
    free(paths->items);
}

static bool is_ambiguous(const char *name) {
    path_list paths = list_modules(name);
    free_paths(&paths);
    return paths.count > 1;
}

static void *open_loaded(const char *path) { return path && path[0] ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL; }

static void *definition_in(void *library, const char *name) {
    void *address = library ? dlsym(library, name) : NULL;
    return address && module_at(address).position != module_at(&first_modules).position ? address : NULL;
}

void *jsi_find_through(const char *path, const char *name, void **found_in) {
    void *library = open_loaded(path), *address = definition_in(library, name);
    if (address && found_in) *found_in = library;
    if (!address && library) dlclose(library);
    return address;
}

void *jsi_find_in_scope_of(const void *caller, const char *name) {
    return jsi_find_through(module_at(caller).module.dlpi_name, name, NULL);
}

/* A library that joined the global scope after a module was bound means nothing to that module. */
static bool is_bound_globally(const void *global, size_t position) {
    return global && module_at(global).position < JSI_MAX(JSI_LOAD(first_modules), position + 1);
}

bool jsi_came_with_program(const void *definition) { return is_bound_globally(definition, 0); }

static void *find_anywhere(const char *name, bool (*is_likely)(const void *definition), void **found_in) {
    path_list paths = list_modules(is_ambiguous(name) ? NULL : name);
    void *best = NULL;
    for (size_t i = paths.count; i-- > 0 && (!best || (is_likely && !is_likely(best)));) {
        void *library = NULL, *address = jsi_find_through(paths.items[i], name, &library);
        if (!address || (best && !is_likely(address))) continue;
        best = address;
        if (found_in) *found_in = library;
    }
    free_paths(&paths);
    return best;
}

void *jsi_find_definition(const char *name, const void *caller, bool (*is_likely)(const void *definition),
                          void **found_in) {
    void *global = dlsym(RTLD_NEXT, name);
    search calling = module_at(caller);
    if (is_bound_globally(global, calling.position)) return global;
    void *own = jsi_find_through(calling.module.dlpi_name, name, found_in);
    return own ? own : global ? global : find_anywhere(name, is_likely, found_in);
}

static void redirect(const char *path, void *(*target_for)(const char *name, const void *context),
                     const void *context) {
    search wanted = {.module.dlpi_name = path};
    if (dl_iterate_phdr(stop_if_wanted, &wanted)) jsi_redirect_imports(&wanted.module, target_for, context);
}

static void *target_in_scope(const char *name, const void *context) {
    const local_scope *scope = context;
    if (!jsi_starts_with(name, "MPI_") && !jsi_starts_with(name, "mpi_")) return NULL;
    void *own = is_bound_globally(dlsym(RTLD_NEXT, name), scope->position) ? NULL : definition_in(scope->library, name);
    return own ? scope->target_for(name, own) : NULL;
}

/* False if the call came from another library, by a tail call. The loader's are those of constructors. */
static bool bind_caller(const char *name, const void *caller, local_scope scope, uint64_t changes) {
    static uint64_t last_bound; /* a library that uses Fortran bindings comes back with each of its sites */
    search calling = module_at(caller);
    if (calling.module.dlpi_name && calling.module.dlpi_addr == getauxval(AT_BASE)) return true;
    scope.library = open_loaded(calling.module.dlpi_name);
    scope.position = calling.position;
    if (!scope.library) return false;
    uint64_t key = changes << 32 | calling.position;
    bool knows_name = definition_in(scope.library, name);
    if (knows_name && key != JSI_ACQUIRE(last_bound)) {
        redirect(calling.module.dlpi_name, target_in_scope, &scope);
        JSI_RELEASE(last_bound, key);
    }
    dlclose(scope.library);
    return knows_name;
}

static void bind_all(local_scope scope) {
    path_list paths = list_modules(NULL);
    for (scope.position = JSI_LOAD(first_modules); scope.position < paths.count; scope.position++) {
        scope.library = open_loaded(paths.items[scope.position]);
        if (!scope.library) continue;
        redirect(paths.items[scope.position], target_in_scope, &scope);
        dlclose(scope.library);
    }
    free_paths(&paths);
}

bool jsi_bind_local_scopes(const char *name, const void *caller,
                           void *(*target_for)(const char *name, void *definition)) {
    static uint64_t all_bound_at;
    uint64_t changes = jsi_loader_changes();
    local_scope scope = {.target_for = target_for};
    if (changes == JSI_ACQUIRE(all_bound_at) || jsi_came_with_program(dlsym(RTLD_NEXT, "MPI_Init"))) return false;
    /* An MPI may join the global scope as it starts, and a stand-in's callers must have been bound by then. */
    bool has_one_mpi = !is_ambiguous(name) && !is_ambiguous("MPI_Init");
    if (has_one_mpi && (dlsym(RTLD_NEXT, name) || bind_caller(name, caller, scope, changes))) return false;
    bind_all(scope);
    JSI_RELEASE(all_bound_at, changes);
    return true;
}

/* A C program may have a `connect` or a `write` of its own that means something else. Not so the allocator, which a
 * program replaces on purpose. */
static void *definition_past_program(const char *name, const void *unused) {
    static const char everyday_words[][8] = {"access", "bind", "close", "connect", "flock", "listen", "open", "raise",
                                             "read",   "recv", "send",  "socket",  "stat",  "unlink", "write"};
    (void)unused;
    for (size_t i = 0; i < JSI_COUNT(everyday_words); i++)
        if (strcmp(everyday_words[i], name) == 0) return dlsym(RTLD_NEXT, name);
    return NULL;
}

void jsi_bind_past_program(const char *path) { redirect(path, definition_past_program, NULL); }
