#include "launch/preload/hooks.h"

#include "base/text.h"

#include <string.h>

jsi_hook jsi_hooks[JSI_MAX_HOOKS];
void *jsi_targets[JSI_MAX_HOOKS];

static size_t hook_count, rebound_count;
static uintptr_t lowest = UINTPTR_MAX, highest; /* of the originals that have not been rebound */

_Static_assert(offsetof(jsi_hook, original) == 0 && sizeof(jsi_hook) == 32, "stubs.S reads the table");

bool jsi_has_hooks(void) { return hook_count; }

const jsi_hook *jsi_hook_at(const void *address) {
    uintptr_t offset = (uintptr_t)address - (uintptr_t)jsi_stubs;
    return offset < sizeof jsi_stubs ? &jsi_hooks[offset / JSI_STUB_BYTES] : NULL;
}

void *jsi_original(const jsi_linkage *library, const char *name) {
    void *exported = jsi_linkage_export(library, name);
    const jsi_hook *hook = jsi_hook_at(exported);
    return hook ? hook->original : exported;
}

void jsi_add_hook(jsi_linkage *library, Elf64_Sym *symbol, jsi_hook hook) {
    if (!symbol || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC || hook_count == JSI_MAX_HOOKS) return;
    uintptr_t base = library->module.dlpi_addr, original = base + symbol->st_value;
    if (jsi_hook_at((void *)original)) return;
    hook.original = (void *)original;
    jsi_hooks[hook_count] = hook;
    jsi_targets[hook_count] = jsi_ask_route;
    if (!jsi_linkage_store(library, &symbol->st_value, (uintptr_t)jsi_stubs[hook_count] - base)) return;
    hook_count++;
    lowest = JSI_MIN(lowest, original);
    highest = JSI_MAX(highest, original);
}

/* By address, since another library may define the name too, and by name, since PMPI_Send is MPI_Send's alias. */
static void *stub_for(const jsi_import *import, void *unused) {
    (void)unused;
    if ((uintptr_t)import->target < lowest || (uintptr_t)import->target > highest) return NULL;
    const char *name = import->name + (import->name[0] == 'P');
    if (!jsi_starts_with(name, "MPI_") && !jsi_starts_with(name, "mpi_")) return NULL;
    for (size_t i = rebound_count; i < hook_count; i++)
        if (jsi_hooks[i].original == import->target && strcmp(jsi_hooks[i].name, import->name) == 0)
            return jsi_stubs[i];
    return NULL;
}

void jsi_rebind_to_hooks(void) {
    if (rebound_count == hook_count) return;
    jsi_redirect_imports_at(NULL, stub_for, NULL);
    rebound_count = hook_count;
    lowest = UINTPTR_MAX;
    highest = 0;
}
