#include "base/linkage.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
enum { CALL_SLOT = R_X86_64_JUMP_SLOT, ADDRESS_SLOT = R_X86_64_GLOB_DAT };
#elif defined(__aarch64__)
enum { CALL_SLOT = R_AARCH64_JUMP_SLOT, ADDRESS_SLOT = R_AARCH64_GLOB_DAT };
#else
#error "JSI knows the relocations of x86-64 and aarch64 only"
#endif

typedef struct {
    uintptr_t base, sealed_begin, sealed_end; /* the loader has made the sealed part read-only */
    uintptr_t dynamic[DT_NUM];
    void *(*target_for)(const char *name, const void *context);
    const void *context;
} binding;

/* The loader has relocated the dynamic section's addresses, unless that section is read-only. */
static const void *address_of(const binding *library, int tag) {
    uintptr_t value = library->dynamic[tag];
    return (const void *)(value < library->base ? value + library->base : value);
}

static void set_slot(const binding *library, void **slot, void *target) {
    uintptr_t page_bytes = (uintptr_t)getpagesize(), page = (uintptr_t)slot & -page_bytes;
    bool sealed = page >= (library->sealed_begin & -page_bytes) && page < (library->sealed_end & -page_bytes);
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* or another thread might seal the page too soon */
    if (JSI_LOAD(*slot) == target) return;
    pthread_mutex_lock(&lock);
    if (!sealed || mprotect((void *)page, page_bytes, PROT_READ | PROT_WRITE) == 0) JSI_RELEASE(*slot, target);
    if (sealed) mprotect((void *)page, page_bytes, PROT_READ);
    pthread_mutex_unlock(&lock);
}

static void redirect_table(const binding *library, int table_tag, int size_tag) {
    const ElfW(Rela) *table = address_of(library, table_tag);
    const ElfW(Sym) *symbols = address_of(library, DT_SYMTAB);
    const char *names = address_of(library, DT_STRTAB);
    for (size_t i = 0; i < library->dynamic[size_tag] / sizeof *table; i++) {
        const char *name = names + symbols[ELF64_R_SYM(table[i].r_info)].st_name;
        uint32_t type = ELF64_R_TYPE(table[i].r_info);
        void *target = type == CALL_SLOT || type == ADDRESS_SLOT ? library->target_for(name, library->context) : NULL;
        if (target) set_slot(library, (void **)(library->base + table[i].r_offset), target);
    }
}

void jsi_redirect_imports(const struct dl_phdr_info *module, void *(*target_for)(const char *name, const void *context),
                          const void *context) {
    binding library = {.base = module->dlpi_addr, .target_for = target_for, .context = context};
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
}
