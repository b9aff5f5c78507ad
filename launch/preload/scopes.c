#include "launch/preload/scopes.h"

#include "base/array.h"
#include "base/linkage.h"
#include "base/text.h"

#include <dlfcn.h>
#include <string.h>

typedef JSI_ARRAY(char *) path_list;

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

static int list_module(struct dl_phdr_info *module, size_t size, void *paths) {
    char *path = strdup(module->dlpi_name);
    (void)size;
    if (!JSI_TRY_PUSH(*(path_list *)paths, path)) free(path);
    return 0;
}

/* Copies, since dlsym takes the loader's locks in the other order and so cannot be called during the iteration. */
static path_list list_modules(void) {
    path_list paths = {0};
    dl_iterate_phdr(list_module, &paths);
    return paths;
}

static void free_paths(path_list *paths) {
    JSI_EACH (path, *paths) free(*path);
    free(paths->items);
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

/* A library that joined the global scope after a module was bound means nothing to that module. */
static bool is_bound_globally(const void *global, size_t position) {
    return global && module_at(global).position < JSI_MAX(JSI_LOAD(first_modules), position + 1);
}

static void *find_anywhere(const char *name, bool (*is_likely)(const void *definition), void **found_in) {
    path_list paths = list_modules();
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

void jsi_bind_local_scopes(void *(*target_for)(const char *name, void *definition)) {
    if (is_bound_globally(dlsym(RTLD_NEXT, "MPI_Init"), 0)) return;
    path_list paths = list_modules();
    for (size_t position = JSI_LOAD(first_modules); position < paths.count; position++) {
        local_scope scope = {open_loaded(paths.items[position]), position, target_for};
        if (!scope.library) continue;
        redirect(paths.items[position], target_in_scope, &scope);
        dlclose(scope.library);
    }
    free_paths(&paths);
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
