#include "sampler/system/python_layout.h"

#include "base/text.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#define NO JSI_PYTHON_NONE

static const jsi_python_layout layouts[] = {
    /* clang-format off */
    /*   thread   frame           entry   code                      string  debuggers */
    {9,  NO, 24,  24, 32, 104, 1, NO, NO, 112, 104, 40, 120, NO,    48, 72, NO, NO},
    {10, NO, 24,  24, 32, 96,  2, NO, NO, 112, 104, 40, 120, NO,    48, 72, NO, NO},
    {11, 56, 8,   48, 32, 56,  0, 68, NO, 128, 112, 72, 136, 184,   48, 72, NO, NO},
    {12, 56, 0,   8,  0,  56,  0, NO, 70, 128, 112, 68, 136, 192,   40, 56, NO, NO},
    {13, NO, 72,  8,  0,  56,  0, NO, 70, 128, 112, 68, 136, 200,   40, 56, 80, 576},
    {14, NO, 72,  8,  0,  56,  0, NO, 74, 128, 112, 68, 136, 208,   40, 56, 88, 656},
    /* clang-format on */
};

jsi_python_runtime jsi_python;

static const jsi_python_layout *layout_of(const char *version) {
    if (!jsi_starts_with(version, "3.") || strstr(version, "free-threading")) return NULL;
    for (size_t i = 0; i < JSI_COUNT(layouts); i++)
        if (layouts[i].minor == strtol(version + strlen("3."), NULL, 10)) return &layouts[i];
    return NULL;
}

void jsi_find_python_layout(void) {
    if (jsi_python.version) return;
    const char *(*get_version)(void) = dlsym(RTLD_DEFAULT, "Py_GetVersion");
    void *loop = get_version ? dlsym(RTLD_DEFAULT, "_PyEval_EvalFrameDefault") : NULL;
    jsi_python_runtime found = {.is_the_program = jsi_starts_with(program_invocation_short_name, "python")};
    const ElfW(Sym) *symbol = NULL;
    Dl_info module;
    if (loop && dladdr1(loop, &module, (void **)&symbol, RTLD_DL_SYMENT) && symbol) {
        found.code_type = (uintptr_t)dlsym(RTLD_DEFAULT, "PyCode_Type");
        found.runtime = (uintptr_t)dlsym(RTLD_DEFAULT, "_PyRuntime");
        found.is_initialized = dlsym(RTLD_DEFAULT, "Py_IsInitialized");
        found.own_state = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
        found.loop_begin = (uintptr_t)loop;
        found.loop_end = found.loop_begin + symbol->st_size;
        /* Its functions are called from now on, so it must outlast a dlclose. */
        if (!found.is_the_program) dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    }
    if (found.code_type && found.is_initialized && found.own_state) {
        found.version = get_version();
        found.layout = layout_of(found.version);
        jsi_python = found;
    }
    dlerror();
}
