#include "launch/openmp/imports.h"

#include "base/text.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

/* LLVM's runtime has these by name, but skips the work or aborts: offloading, loops with a scan or a conditional
 * lastprivate, and a taskloop that counts down. */
static const char *const hollow_functions[] = {
    "GOMP_target",
    "GOMP_target_data",
    "GOMP_target_update",
    "GOMP_teams",
    "GOMP_taskloop",
    "GOMP_taskloop_ull",
    "GOMP_loop_start",
    "GOMP_loop_ordered_start",
    "GOMP_loop_doacross_start",
    "GOMP_sections2_start",
    "GOMP_loop_ull_start",
    "GOMP_loop_ull_ordered_start",
    "GOMP_loop_ull_doacross_start",
};

typedef struct {
    const char *text;
    void *runtime;
} search;

typedef struct {
    const ElfW(Sym) * symbols;
    const ElfW(Half) * versions;
    const ElfW(Verneed) * needs;
    const char *names;
} symbol_table;

static int match_module(struct dl_phdr_info *module, size_t size, void *argument) {
    search *wanted = argument;
    (void)size;
    if (!jsi_starts_with(jsi_base_name(module->dlpi_name), wanted->text)) return 0;
    wanted->text = module->dlpi_name;
    return 1;
}

const char *jsi_loaded_module(const char *prefix) {
    search wanted = {prefix, NULL};
    return dl_iterate_phdr(match_module, &wanted) ? wanted.text : NULL;
}

static uintptr_t dynamic_value(const struct dl_phdr_info *module, ElfW(Sxword) tag) {
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
        if (segment->p_type != PT_DYNAMIC) continue;
        for (const ElfW(Dyn) *entry = (const void *)(module->dlpi_addr + segment->p_vaddr); entry->d_tag; entry++)
            if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
}

/* The loader has relocated some of the dynamic section's addresses. */
static const void *dynamic_address(const struct dl_phdr_info *module, ElfW(Sxword) tag) {
    uintptr_t value = dynamic_value(module, tag);
    return (const void *)(value && value < module->dlpi_addr ? value + module->dlpi_addr : value);
}

static const void *next_in_chain(const void *link, size_t step) { return step ? (const char *)link + step : NULL; }

/* Null for a symbol that is not libgomp's. */
static const char *gomp_version(const symbol_table *table, size_t symbol) {
    const ElfW(Half) hidden = 0x8000;
    for (const ElfW(Verneed) *need = table->needs; need; need = next_in_chain(need, need->vn_next)) {
        if (!jsi_starts_with(table->names + need->vn_file, "libgomp")) continue;
        for (const ElfW(Vernaux) *each = next_in_chain(need, need->vn_aux); each;
             each = next_in_chain(each, each->vna_next))
            if (each->vna_other == (table->versions[symbol] & ~hidden)) return table->names + each->vna_name;
    }
    return NULL;
}

static bool is_hollow(const char *name) {
    for (size_t i = 0; i < JSI_COUNT(hollow_functions); i++)
        if (strcmp(name, hollow_functions[i]) == 0) return true;
    return false;
}

static const char *unmet_in(const symbol_table *table, const ElfW(Rela) * relocations, size_t bytes, void *runtime) {
    for (size_t i = 0; relocations && table->names && table->symbols && i < bytes / sizeof *relocations; i++) {
        size_t symbol = ELF64_R_SYM(relocations[i].r_info);
        const char *version = symbol ? gomp_version(table, symbol) : NULL;
        const char *name = table->names + table->symbols[symbol].st_name;
        if (version && (is_hollow(name) || !dlvsym(runtime, name, version))) return name;
    }
    return NULL;
}

static int check_module(struct dl_phdr_info *module, size_t size, void *argument) {
    search *found = argument;
    symbol_table table = {dynamic_address(module, DT_SYMTAB), dynamic_address(module, DT_VERSYM),
                          dynamic_address(module, DT_VERNEED), dynamic_address(module, DT_STRTAB)};
    (void)size;
    if (!table.symbols || !table.versions || !table.needs || !table.names) return 0;
    found->text =
        unmet_in(&table, dynamic_address(module, DT_JMPREL), dynamic_value(module, DT_PLTRELSZ), found->runtime);
    if (!found->text)
        found->text =
            unmet_in(&table, dynamic_address(module, DT_RELA), dynamic_value(module, DT_RELASZ), found->runtime);
    return found->text != NULL;
}

const char *jsi_unmet_import(void *runtime) {
    search found = {NULL, runtime};
    dl_iterate_phdr(check_module, &found);
    return found.text;
}
