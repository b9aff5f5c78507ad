#include "launch/openmp/late.h"

#include "base/linkage.h"
#include "launch/openmp/imports.h"
#include "launch/openmp/repairs.h"
#include "launch/preload/loading.h"
#include "settings/launcher.h"

#include <dlfcn.h>

static void *llvm, *gomp;
static bool uses_gomp; /* once one library does, all later ones must, since they may share its regions */

typedef struct {
    size_t position, first_new;
    const char *unmet;
} late_modules;

void jsi_watch_late_libraries(const char *llvm_runtime) { llvm = dlopen(llvm_runtime, RTLD_LAZY | RTLD_NOLOAD); }

static void *definition_in_gomp(const jsi_import *import, void *unused) {
    const char *version = jsi_import_version(import, "libgomp");
    (void)unused;
    return version ? dlvsym(gomp, import->name, version) : NULL;
}

static int check_module(struct dl_phdr_info *module, size_t size, void *argument) {
    late_modules *late = argument;
    (void)size;
    if (late->position++ >= late->first_new && !late->unmet) late->unmet = jsi_unmet_import_of(module, llvm);
    return 0;
}

static int bind_module(struct dl_phdr_info *module, size_t size, void *argument) {
    late_modules *late = argument;
    (void)size;
    if (late->position++ >= late->first_new)
        jsi_redirect_imports(module, uses_gomp ? definition_in_gomp : jsi_repaired_gomp_call, NULL);
    return 0;
}

static void start_gomp(const char *unmet) {
    gomp = dlopen(jsi_loaded_module("libgomp"), RTLD_LAZY | RTLD_NOLOAD);
    int (*count_threads)(void) = dlsym(llvm, "omp_get_max_threads");
    void (*set_threads)(int) = gomp ? dlsym(gomp, "omp_set_num_threads") : NULL;
    if (!count_threads || !set_threads) return;
    set_threads(count_threads());
    uses_gomp = true;
    jsi_say_for_job("warning: --openmp: the libraries that the program loads from now on run on gcc's OpenMP runtime, "
                    "because LLVM's cannot do their %s. Their OpenMP constructs are not recorded",
                    unmet);
}

void jsi_modules_were_loaded(size_t first_new) {
    if (!llvm) return;
    late_modules late = {.first_new = first_new};
    if (!uses_gomp) dl_iterate_phdr(check_module, &late);
    if (late.unmet) start_gomp(late.unmet);
    dl_iterate_phdr(bind_module, &(late_modules){.first_new = first_new});
    dlerror();
}
