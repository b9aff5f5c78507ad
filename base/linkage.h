/* Loaded modules: what they hold, and where their calls to other modules lead. */
#pragma once

#include "base/basics.h"

#include <link.h>

/* Whether `size` bytes at `address` lie in one of the module's segments. */
static inline bool jsi_module_holds(const struct dl_phdr_info *module, uintptr_t address, size_t size) {
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        uintptr_t offset = address - module->dlpi_addr - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_R && offset < segment->p_memsz &&
            size <= segment->p_memsz - offset)
            return true;
    }
    return false;
}

/* False only if the module itself exports no such name. */
bool jsi_module_may_define(const struct dl_phdr_info *module, const char *name);

/* Points each function that the module imports at what `target_for` gives for its name, unless that is null. */
void jsi_redirect_imports(const struct dl_phdr_info *module, void *(*target_for)(const char *name, const void *context),
                          const void *context);
