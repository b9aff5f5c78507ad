/* What include/jsi.h and the adapters for NVTX and Kokkos call. */
#include "base/text.h"
#include "launch/adapters/kokkos.h"
#include "launch/preload/preload.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

JSI_EXPORT void jsi_region_begin_v1(const char *name);
JSI_EXPORT void jsi_region_end_v1(const char *name);

/* A region may begin before MPI_Init makes the process a rank. */
static __attribute__((noinline)) const jsi_recorder_entries *open_early(void) {
    int saved_errno = errno;
    bool entered = jsi_enter_loader();
    const jsi_recorder_entries *recorder = jsi_open_recorder();
    jsi_leave_loader(entered);
    errno = saved_errno;
    return recorder;
}

void jsi_region_begin_v1(const char *name) {
    const jsi_recorder_entries *recorder = jsi_loaded_recorder();
    if (JSI_LIKELY(recorder) || (recorder = open_early())) recorder->enter_region(name);
}

void jsi_region_end_v1(const char *name) {
    const jsi_recorder_entries *recorder = jsi_loaded_recorder();
    if (recorder) recorder->leave_region(name);
}

static bool is_ours(const char *value) { return value && jsi_ends_with(value, "/" JSI_ADAPTERS_NAME); }

/* Kokkos stops the program if it is given two tools, so the one that jsirun offers gives way. Releases from 3.4 to 3.6
 * know only the older variable, which later ones warn of. */
__attribute__((constructor)) static void settle_kokkos_tool(int count, char **arguments) {
    const char *tool = getenv(JSI_KOKKOS_VARIABLE), *older = getenv(JSI_OLDER_KOKKOS_VARIABLE);
    if (!is_ours(tool) && !is_ours(older)) return;
    int saved_errno = errno;
    bool has_other = !is_ours(tool) || (older && !is_ours(older));
    for (int i = 1; i < count; i++) has_other |= jsi_starts_with(arguments[i], "--kokkos-tools-");
    if (is_ours(older)) unsetenv(JSI_OLDER_KOKKOS_VARIABLE);
    if (has_other && is_ours(tool)) unsetenv(JSI_KOKKOS_VARIABLE);
    if (tool && !has_other && dlsym(RTLD_DEFAULT, "_ZN6Kokkos10initializeENS_13InitArgumentsE") &&
        dlsym(RTLD_DEFAULT, "_ZN6Kokkos5Tools12Experimental27set_dual_view_sync_callbackEPFvPKcPKvbE"))
        setenv(JSI_OLDER_KOKKOS_VARIABLE, tool, 1);
    dlerror();
    errno = saved_errno;
}
