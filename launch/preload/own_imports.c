/* A C program may have a `connect` or a `write` of its own that means something else. It comes first in the loader's
 * search, so the tool would call it in place of the C library's. */
#include "base/linkage.h"
#include "launch/preload/preload.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

/* Not the allocator, which a program replaces on purpose. */
static void *definition_past_program(const char *name, const void *unused) {
    static const char everyday_words[][8] = {"access", "bind", "close", "connect", "flock", "listen", "open", "raise",
                                             "read",   "recv", "send",  "socket",  "stat",  "unlink", "write"};
    (void)unused;
    for (size_t i = 0; i < JSI_COUNT(everyday_words); i++)
        if (strcmp(everyday_words[i], name) == 0) return dlsym(RTLD_NEXT, name);
    return NULL;
}

static int complete_if_named(struct dl_phdr_info *module, size_t size, void *argument) {
    struct dl_phdr_info *wanted = argument;
    (void)size;
    if (strcmp(module->dlpi_name, wanted->dlpi_name) != 0) return 0;
    *wanted = *module;
    return 1;
}

void jsi_bind_past_program(const char *library) {
    struct dl_phdr_info module = {.dlpi_name = library};
    /* Outside the iteration, since dlsym takes the loader's locks in the other order. */
    if (dl_iterate_phdr(complete_if_named, &module)) jsi_redirect_imports(&module, definition_past_program, NULL);
}
