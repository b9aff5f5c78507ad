#include "base/linkage.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
enum { CALL_SLOT = R_X86_64_JUMP_SLOT, ADDRESS_SLOT = R_X86_64_GLOB_DAT };
#elif defined(__aarch64__)
enum { CALL_SLOT = R_AARCH64_JUMP_SLOT, ADDRESS_SLOT = R_AARCH64_GLOB_DAT };
#else
#error "JSI knows the relocations of x86-64 and aarch64 only"
#endif

/* DT_GNU_HASH is far beyond the other tags, and is kept in the place after them. */
enum { HASH_TAG = DT_NUM };

typedef struct {
    uintptr_t base, sealed_begin, sealed_end; /* the loader has made the sealed part read-only */
    uintptr_t dynamic[HASH_TAG + 1];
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

static binding read_module(const struct dl_phdr_info *module) {
    binding library = {.base = module->dlpi_addr};
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
        uintptr_t begin = library.base + segment->p_vaddr;
        if (segment->p_type == PT_GNU_RELRO)
            library.sealed_begin = begin, library.sealed_end = begin + segment->p_memsz;
        for (const ElfW(Dyn) *entry = (const void *)begin; segment->p_type == PT_DYNAMIC && entry->d_tag != DT_NULL;
             entry++) {
            if (entry->d_tag > 0 && entry->d_tag < DT_NUM) library.dynamic[entry->d_tag] = entry->d_un.d_val;
            if (entry->d_tag == DT_GNU_HASH) library.dynamic[HASH_TAG] = entry->d_un.d_val;
        }
    }
    return library;
}

bool jsi_module_may_define(const struct dl_phdr_info *module, const char *name) {
    binding library = read_module(module);
    if (!library.dynamic[HASH_TAG]) return true;
    const struct {
        uint32_t bucket_count, first_symbol, filter_words, filter_shift;
        ElfW(Addr) filter[];
    } *table = address_of(&library, HASH_TAG);
    const uint32_t *buckets = (const uint32_t *)&table->filter[table->filter_words];
    const ElfW(Sym) *symbols = address_of(&library, DT_SYMTAB);
    const char *names = address_of(&library, DT_STRTAB);
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++) hash = hash * 33 + (uint8_t)*letter;
    for (uint32_t i = table->bucket_count ? buckets[hash % table->bucket_count] : 0; i; i++) {
        if (symbols[i].st_shndx != SHN_UNDEF && strcmp(names + symbols[i].st_name, name) == 0) return true;
        bool ends_chain = buckets[table->bucket_count + i - table->first_symbol] & 1;
        if (ends_chain) break;
    }
    return false;
}

void jsi_redirect_imports(const struct dl_phdr_info *module, void *(*target_for)(const char *name, const void *context),
                          const void *context) {
    binding library = read_module(module);
    library.target_for = target_for;
    library.context = context;
    redirect_table(&library, DT_JMPREL, DT_PLTRELSZ);
    redirect_table(&library, DT_RELA, DT_RELASZ);
}
