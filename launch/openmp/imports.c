#include "launch/openmp/imports.h"

#include "base/linkage.h"
#include "base/text.h"

#include <dlfcn.h>
#include <string.h>

/* LLVM's runtime has these by name, but skips the work or aborts: offloading, loops with a scan or a conditional
 * lastprivate, and a taskloop that counts down. */
static const char *const hollow_functions[] = {
    "GOMP_target",
    "GOMP_target_data",
    "GOMP_target_update",
    "GOMP_teams",
    "GOMP_taskloop",
    "GOMP_taskloop_ull",
    "GOMP_loop_start",
    "GOMP_loop_ordered_start",
    "GOMP_loop_doacross_start",
    "GOMP_sections2_start",
    "GOMP_loop_ull_start",
    "GOMP_loop_ull_ordered_start",
    "GOMP_loop_ull_doacross_start",
};

typedef struct {
    const char *text;
    void *runtime;
} search;

static int match_module(struct dl_phdr_info *module, size_t size, void *argument) {
    search *wanted = argument;
    (void)size;
    if (!jsi_starts_with(jsi_base_name(module->dlpi_name), wanted->text)) return 0;
    wanted->text = module->dlpi_name;
    return 1;
}

const char *jsi_loaded_module(const char *prefix) {
    search wanted = {prefix, NULL};
    return dl_iterate_phdr(match_module, &wanted) ? wanted.text : NULL;
}

static bool is_hollow(const char *name) {
    for (size_t i = 0; i < JSI_COUNT(hollow_functions); i++)
        if (strcmp(name, hollow_functions[i]) == 0) return true;
    return false;
}

static void *note_if_unmet(const jsi_import *import, void *argument) {
    search *found = argument;
    const char *version = found->text ? NULL : jsi_import_version(import, "libgomp");
    if (version && (is_hollow(import->name) || !dlvsym(found->runtime, import->name, version)))
        found->text = import->name;
    return NULL;
}

const char *jsi_unmet_import(void *runtime) {
    search found = {NULL, runtime};
    jsi_redirect_imports_at(NULL, note_if_unmet, &found);
    return found.text;
}

const char *jsi_unmet_import_of(const struct dl_phdr_info *module, void *runtime) {
    search found = {NULL, runtime};
    jsi_redirect_imports(module, note_if_unmet, &found);
    return found.text;
}

static int is_loader_of_libraries(struct dl_phdr_info *program, size_t size, void *answer) {
    jsi_linkage linkage = jsi_linkage_of(program);
    (void)size;
    *(bool *)answer = jsi_linkage_imports(&linkage, "dlopen");
    return 1;
}

bool jsi_program_loads_libraries(void) {
    bool answer = false;
    dl_iterate_phdr(is_loader_of_libraries, &answer);
    return answer;
}
