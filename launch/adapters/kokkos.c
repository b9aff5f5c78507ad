/* A Kokkos tool. Kokkos looks these functions up by name. */
#include "base/basics.h"
#include "jsi.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

/* Kokkos would otherwise wait for the device around each kernel. The flag is the settings' first member. */
JSI_EXPORT void kokkosp_request_tool_settings(uint32_t count, bool *needs_fences) {
    if (count) *needs_fences = false;
}

JSI_EXPORT void kokkosp_push_profile_region(const char *name) { jsi_region_begin(name); }
JSI_EXPORT void kokkosp_pop_profile_region(void) { jsi_region_end(NULL); }

#define KERNELS(kind)                                                                                                  \
    JSI_EXPORT void kokkosp_begin_parallel_##kind(const char *name, uint32_t device, uint64_t *id) {                   \
        (void)device, *id = 0;                                                                                         \
        jsi_region_begin(name);                                                                                        \
    }                                                                                                                  \
    JSI_EXPORT void kokkosp_end_parallel_##kind(uint64_t id) { (void)id, jsi_region_end(NULL); }

KERNELS(for)
KERNELS(reduce)
KERNELS(scan)
