#include "launch/openmp/late.h"

#include "base/linkage.h"
#include "launch/openmp/imports.h"
#include "launch/openmp/repairs.h"
#include "launch/preload/loading.h"
#include "settings/launcher.h"

#include <dlfcn.h>

static void *llvm, *gomp;
static bool uses_gomp; /* once one library does, all later ones must, since they may share its regions */

void jsi_watch_late_libraries(const char *llvm_runtime) { llvm = dlopen(llvm_runtime, RTLD_LAZY | RTLD_NOLOAD); }

static void *definition_in_gomp(const jsi_import *import, void *unused) {
    const char *version = jsi_import_version(import, "libgomp");
    (void)unused;
    return version ? dlvsym(gomp, import->name, version) : NULL;
}

static bool check_module(const struct dl_phdr_info *module, void *argument) {
    const char **unmet = argument;
    *unmet = jsi_unmet_import_of(module, llvm);
    return !*unmet;
}

static bool bind_module(const struct dl_phdr_info *module, void *unused) {
    (void)unused;
    jsi_redirect_imports(module, uses_gomp ? definition_in_gomp : jsi_repaired_gomp_call, NULL);
    return true;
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
    const char *unmet = NULL;
    if (!uses_gomp) jsi_visit_modules_from(first_new, check_module, &unmet);
    if (unmet) start_gomp(unmet);
    jsi_visit_modules_from(first_new, bind_module, NULL);
    dlerror();
}
