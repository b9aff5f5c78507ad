/* Loaded modules: what they hold, export and import. Nothing here allocates or enters the loader. What changes a module
 * must run inside dl_iterate_phdr, whose lock keeps another thread from sealing a page too soon. */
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

/* Visits the modules from the one at position `first` on, in the order of their loading, until a visit gives false. It
 * runs inside dl_iterate_phdr. */
typedef bool jsi_module_visitor(const struct dl_phdr_info *module, void *context);
void jsi_visit_modules_from(size_t first, jsi_module_visitor *visit, void *context);

/* For work that writes to all modules, other than from a constructor. The loader lists a module before it has relocated
 * it, and crashes if that has been sealed meanwhile. */
void jsi_while_nothing_loads(void (*work)(void));

/* A module's tables for dynamic linking. Any may be null. */
typedef struct {
    struct dl_phdr_info module;
    const Elf64_Dyn *dynamic;
    Elf64_Sym *symbols;
    const char *names;
    const uint32_t *gnu_hash, *old_hash;
    const Elf64_Phdr *unsealed; /* the segment that jsi_linkage_store has made writable */
} jsi_linkage;

jsi_linkage jsi_linkage_of(const struct dl_phdr_info *module);

/* The module that holds an address. Its `symbols` are null if there is none. */
jsi_linkage jsi_linkage_at(const void *address);

uint32_t jsi_symbol_hash(const char *name);

/* What the module itself defines under a name, or null. */
Elf64_Sym *jsi_linkage_symbol(const jsi_linkage *linkage, const char *name, uint32_t hash);
void *jsi_linkage_export(const jsi_linkage *linkage, const char *name);

/* Whether the module imports a name that begins with `prefix`. */
bool jsi_linkage_imports(const jsi_linkage *linkage, const char *prefix);

/* Whether the module names `library` as one that it needs. */
bool jsi_linkage_needs(const jsi_linkage *linkage, const jsi_linkage *library);

/* Writes a word of the module, also where that is read-only, and is false if the system forbids it. jsi_linkage_seal
 * must follow the last. */
bool jsi_linkage_store(jsi_linkage *linkage, void *place, uintptr_t value);
void jsi_linkage_seal(jsi_linkage *linkage);

/* A place that the loader fills with the address of a symbol. */
typedef struct {
    const jsi_linkage *linkage;
    const char *name;
    uint32_t symbol;
    void *target; /* at present; with lazy binding it may still be the loader's */
} jsi_import;

/* The version that is asked for, if that is of a library whose name begins with `library`; or else null. */
const char *jsi_import_version(const jsi_import *import, const char *library);

/* Points each import at what `choose` gives for it, unless that is null. */
typedef void *jsi_import_chooser(const jsi_import *import, void *context);
void jsi_redirect_imports(const struct dl_phdr_info *module, jsi_import_chooser *choose, void *context);

/* The same for the module that holds `address`, or for all if that is null. It needs no dl_iterate_phdr around it, but
 * `choose` runs inside one, where dlsym could deadlock. */
void jsi_redirect_imports_at(const void *address, jsi_import_chooser *choose, void *context);
