/* Finds LLVM's OpenMP runtime, which has the tool interface that GCC's lacks. */
#pragma once

#include "base/basics.h"

#include <dlfcn.h>

/* Null where it is not installed. JSI_LLVM_RUNTIME is where the build found it, or empty. */
static inline void *jsi_open_llvm_runtime(void) {
    static const char *const names[] = {"libomp.so.5", "libomp.so", JSI_LLVM_RUNTIME};
    void *runtime = NULL;
    for (size_t i = 0; !runtime && i < JSI_COUNT(names); i++)
        if (names[i][0]) runtime = dlopen(names[i], RTLD_LAZY | RTLD_LOCAL);
    return runtime;
}
