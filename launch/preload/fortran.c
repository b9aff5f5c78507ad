/* Fortran calls are counted where the MPI library's own binding calls C, with handles, strings, array descriptors and
 * MPI_IN_PLACE already converted. A binding that calls MPI_Send reaches the wrappers by itself. One that calls
 * PMPI_Send has that entry of its linkage table pointed at them. Either way, each call is counted once. */
#include "base/text.h"
#include "launch/preload/preload.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
enum { CALL_SLOT = R_X86_64_JUMP_SLOT, ADDRESS_SLOT = R_X86_64_GLOB_DAT };
#else
enum { CALL_SLOT = R_AARCH64_JUMP_SLOT, ADDRESS_SLOT = R_AARCH64_GLOB_DAT };
#endif

typedef struct {
    uintptr_t base, sealed_begin, sealed_end; /* the loader has made the sealed part read-only */
    uintptr_t dynamic[DT_NUM];
    const jsi_wrapping *wrappings;
} binding;

static bool is_fortran_binding(const char *path) {
    static const char *const prefixes[] = {"libmpi_mpifh", "libmpi_usempi", "libmpichfort", "libmpifort"};
    for (size_t i = 0; i < JSI_COUNT(prefixes); i++)
        if (jsi_starts_with(jsi_base_name(path), prefixes[i])) return true;
    return false;
}

/* The loader has relocated the dynamic section's addresses, unless that section is read-only. */
static const void *address_of(const binding *library, int tag) {
    uintptr_t value = library->dynamic[tag];
    return (const void *)(value < library->base ? value + library->base : value);
}

static void set_slot(const binding *library, void **slot, void *target) {
    uintptr_t page_bytes = (uintptr_t)getpagesize(), page = (uintptr_t)slot & -page_bytes;
    bool sealed = page >= (library->sealed_begin & -page_bytes) && page < (library->sealed_end & -page_bytes);
    if (*slot == target || (sealed && mprotect((void *)page, page_bytes, PROT_READ | PROT_WRITE) != 0)) return;
    JSI_RELEASE(*slot, target);
    if (sealed) mprotect((void *)page, page_bytes, PROT_READ);
}

static void redirect_table(const binding *library, int table_tag, int size_tag) {
    const ElfW(Rela) *table = address_of(library, table_tag);
    const ElfW(Sym) *symbols = address_of(library, DT_SYMTAB);
    const char *names = address_of(library, DT_STRTAB);
    for (size_t i = 0; i < library->dynamic[size_tag] / sizeof *table; i++) {
        const char *name = names + symbols[ELF64_R_SYM(table[i].r_info)].st_name;
        uint32_t type = ELF64_R_TYPE(table[i].r_info);
        if ((type != CALL_SLOT && type != ADDRESS_SLOT) || !jsi_starts_with(name, "PMPI_")) continue;
        for (const jsi_wrapping *each = library->wrappings; each->name; each++)
            if (strcmp(each->name, name + 1) == 0)
                set_slot(library, (void **)(library->base + table[i].r_offset), each->wrapper);
    }
}

static int redirect_module(struct dl_phdr_info *module, size_t size, void *wrappings) {
    static uintptr_t done[8];
    static size_t done_count;
    binding library = {.base = module->dlpi_addr, .wrappings = wrappings};
    (void)size;
    if (!is_fortran_binding(module->dlpi_name)) return 0;
    for (size_t i = 0; i < done_count; i++)
        if (done[i] == library.base) return 0;
    if (done_count < JSI_COUNT(done)) done[done_count++] = library.base;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
        uintptr_t begin = library.base + segment->p_vaddr;
        if (segment->p_type == PT_GNU_RELRO)
            library.sealed_begin = begin, library.sealed_end = begin + segment->p_memsz;
        for (const ElfW(Dyn) *entry = (const void *)begin; segment->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL;
             entry++)
            if (entry->d_tag > 0 && entry->d_tag < DT_NUM) library.dynamic[entry->d_tag] = entry->d_un.d_val;
    }
    redirect_table(&library, DT_JMPREL, DT_PLTRELSZ);
    redirect_table(&library, DT_RELA, DT_RELASZ);
    return 0;
}

void jsi_redirect_fortran(const jsi_wrapping *wrappings) { dl_iterate_phdr(redirect_module, (void *)wrappings); }
