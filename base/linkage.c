#include "base/linkage.h"

#include "base/text.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#if defined(__x86_64__)
enum { CALL_SLOT = R_X86_64_JUMP_SLOT, ADDRESS_SLOT = R_X86_64_GLOB_DAT, DATA_SLOT = R_X86_64_64 };
#elif defined(__aarch64__)
enum { CALL_SLOT = R_AARCH64_JUMP_SLOT, ADDRESS_SLOT = R_AARCH64_GLOB_DAT, DATA_SLOT = R_AARCH64_ABS64 };
#else
#error "JSI knows the relocations of x86-64 and aarch64 only"
#endif

/* ---- The dynamic section ---- */

static uintptr_t value_of(const jsi_linkage *linkage, Elf64_Sxword tag) {
    for (const Elf64_Dyn *entry = linkage->dynamic; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag) return entry->d_un.d_val;
    return 0;
}

/* The loader has relocated some of these addresses, unless the section is read-only. */
static void *address_of(const jsi_linkage *linkage, Elf64_Sxword tag) {
    uintptr_t value = value_of(linkage, tag), base = linkage->module.dlpi_addr;
    return (void *)(value && value < base ? value + base : value);
}

static const Elf64_Phdr *segment_of(const jsi_linkage *linkage, uint32_t type, const void *holding) {
    for (size_t i = 0; i < linkage->module.dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &linkage->module.dlpi_phdr[i];
        uintptr_t offset = (uintptr_t)holding - linkage->module.dlpi_addr - segment->p_vaddr;
        if (segment->p_type == type && (!holding || offset < segment->p_memsz)) return segment;
    }
    return NULL;
}

jsi_linkage jsi_linkage_of(const struct dl_phdr_info *module) {
    jsi_linkage linkage = {.module = *module};
    const Elf64_Phdr *dynamic = segment_of(&linkage, PT_DYNAMIC, NULL);
    if (!dynamic) return linkage;
    linkage.dynamic = (const Elf64_Dyn *)(module->dlpi_addr + dynamic->p_vaddr);
    linkage.names = address_of(&linkage, DT_STRTAB);
    linkage.symbols = linkage.names ? address_of(&linkage, DT_SYMTAB) : NULL;
    linkage.gnu_hash = linkage.symbols ? address_of(&linkage, DT_GNU_HASH) : NULL;
    linkage.old_hash = linkage.symbols && !linkage.gnu_hash ? address_of(&linkage, DT_HASH) : NULL;
    return linkage;
}

typedef struct {
    size_t left_to_skip;
    jsi_module_visitor *visit;
    void *context;
} module_tour;

static int skip_or_visit(struct dl_phdr_info *module, size_t size, void *argument) {
    module_tour *tour = argument;
    (void)size;
    if (!tour->left_to_skip) return !tour->visit(module, tour->context);
    tour->left_to_skip--;
    return 0;
}

void jsi_visit_modules_from(size_t first, jsi_module_visitor *visit, void *context) {
    dl_iterate_phdr(skip_or_visit, &(module_tour){first, visit, context});
}

typedef struct {
    unsigned long long additions;
    void (*work)(void);
    bool is_done;
} lull;

static int count_additions(struct dl_phdr_info *module, size_t size, void *argument) {
    (void)size;
    ((lull *)argument)->additions = module->dlpi_adds;
    return 1;
}

static int work_unless_added(struct dl_phdr_info *module, size_t size, void *argument) {
    lull *wanted = argument;
    (void)size;
    wanted->is_done = module->dlpi_adds == wanted->additions;
    if (wanted->is_done) wanted->work();
    return 1;
}

/* dladdr waits for a dlopen that is under way, and no module is added during dl_iterate_phdr. */
void jsi_while_nothing_loads(void (*work)(void)) {
    for (lull wanted = {.work = work}; !wanted.is_done;) {
        dl_iterate_phdr(count_additions, &wanted);
        dladdr(&wanted, &(Dl_info){0});
        dl_iterate_phdr(work_unless_added, &wanted);
    }
}

typedef struct {
    const void *address;
    jsi_linkage found;
} module_search;

static int stop_at_holder(struct dl_phdr_info *module, size_t size, void *argument) {
    module_search *search = argument;
    (void)size;
    if (!jsi_module_holds(module, (uintptr_t)search->address, 1)) return 0;
    search->found = jsi_linkage_of(module);
    return 1;
}

jsi_linkage jsi_linkage_at(const void *address) {
    module_search search = {.address = address};
    dl_iterate_phdr(stop_at_holder, &search);
    return search.found;
}

bool jsi_linkage_needs(const jsi_linkage *linkage, const jsi_linkage *library) {
    uintptr_t soname = value_of(library, DT_SONAME);
    for (const Elf64_Dyn *entry = linkage->dynamic; soname && entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED && strcmp(linkage->names + entry->d_un.d_val, library->names + soname) == 0)
            return true;
    return false;
}

/* ---- Exports ---- */

uint32_t jsi_symbol_hash(const char *name) {
    uint32_t hash = 5381;
    for (; *name; name++) hash = hash * 33 + (uint8_t)*name;
    return hash;
}

static bool defines(const jsi_linkage *linkage, uint32_t symbol, const char *name) {
    return linkage->symbols[symbol].st_shndx != SHN_UNDEF &&
           strcmp(linkage->names + linkage->symbols[symbol].st_name, name) == 0;
}

static Elf64_Sym *find_by_gnu_hash(const jsi_linkage *linkage, const char *name, uint32_t hash) {
    const struct {
        uint32_t bucket_count, first_symbol, filter_words, filter_shift;
        uint64_t filter[];
    } *table = (const void *)linkage->gnu_hash;
    if (!table->bucket_count) return NULL;
    uint64_t word = table->filter[hash / 64 & (table->filter_words - 1)];
    if (!(word >> hash % 64 & word >> (hash >> table->filter_shift) % 64 & 1)) return NULL;
    const uint32_t *buckets = (const uint32_t *)&table->filter[table->filter_words];
    for (uint32_t symbol = buckets[hash % table->bucket_count]; symbol; symbol++) {
        uint32_t link = buckets[table->bucket_count + symbol - table->first_symbol];
        if ((link | 1) == (hash | 1) && defines(linkage, symbol, name)) return &linkage->symbols[symbol];
        if (link & 1) break;
    }
    return NULL;
}

static Elf64_Sym *find_by_old_hash(const jsi_linkage *linkage, const char *name) {
    uint32_t hash = 0, bucket_count = linkage->old_hash[0];
    const uint32_t *buckets = linkage->old_hash + 2, *chains = buckets + bucket_count;
    for (const char *letter = name; *letter; letter++) {
        hash = (hash << 4) + (uint8_t)*letter;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    for (uint32_t symbol = bucket_count ? buckets[hash % bucket_count] : 0; symbol; symbol = chains[symbol])
        if (defines(linkage, symbol, name)) return &linkage->symbols[symbol];
    return NULL;
}

Elf64_Sym *jsi_linkage_symbol(const jsi_linkage *linkage, const char *name, uint32_t hash) {
    if (linkage->gnu_hash) return find_by_gnu_hash(linkage, name, hash);
    return linkage->old_hash ? find_by_old_hash(linkage, name) : NULL;
}

void *jsi_linkage_export(const jsi_linkage *linkage, const char *name) {
    const Elf64_Sym *symbol = jsi_linkage_symbol(linkage, name, jsi_symbol_hash(name));
    return symbol ? (void *)(linkage->module.dlpi_addr + symbol->st_value) : NULL;
}

/* ---- Writing ---- */

/* The loader seals only the whole pages of the part that is read-only after relocation. */
static bool protect(const jsi_linkage *linkage, const Elf64_Phdr *segment, int added) {
    uintptr_t page_bytes = getauxval(AT_PAGESZ), begin = linkage->module.dlpi_addr + segment->p_vaddr;
    uintptr_t end = (begin + segment->p_memsz + (segment->p_type == PT_LOAD ? page_bytes - 1 : 0)) & -page_bytes;
    begin &= -page_bytes;
    return mprotect((void *)begin, end - begin, PROT_READ | added | (segment->p_flags & PF_X ? PROT_EXEC : 0)) == 0;
}

void jsi_linkage_seal(jsi_linkage *linkage) {
    if (linkage->unsealed) protect(linkage, linkage->unsealed, 0);
    linkage->unsealed = NULL;
}

bool jsi_linkage_store(jsi_linkage *linkage, void *place, uintptr_t value) {
    const Elf64_Phdr *segment = segment_of(linkage, PT_LOAD, place);
    if (!segment) return false;
    const Elf64_Phdr *sealed = segment->p_flags & PF_W ? segment_of(linkage, PT_GNU_RELRO, place) : segment;
    if (sealed && sealed != linkage->unsealed) {
        jsi_linkage_seal(linkage);
        if (!protect(linkage, sealed, PROT_WRITE)) return false;
        linkage->unsealed = sealed;
    }
    JSI_RELEASE(*(uintptr_t *)place, value);
    return true;
}

/* ---- Imports ---- */

/* A GNU hash table leaves out the symbols before its first, and those are the undefined ones. */
bool jsi_linkage_imports(const jsi_linkage *linkage, const char *prefix) {
    const uint32_t *table = linkage->gnu_hash ? linkage->gnu_hash : linkage->old_hash;
    for (uint32_t i = 1; table && i < table[1]; i++)
        if (linkage->symbols[i].st_shndx == SHN_UNDEF &&
            jsi_starts_with(linkage->names + linkage->symbols[i].st_name, prefix))
            return true;
    return false;
}

static const void *next_in_chain(const void *link, size_t step) { return step ? (const char *)link + step : NULL; }

const char *jsi_import_version(const jsi_import *import, const char *library) {
    const Elf64_Half hidden = 0x8000, *versions = address_of(import->linkage, DT_VERSYM);
    const char *names = import->linkage->names;
    for (const Elf64_Verneed *need = address_of(import->linkage, DT_VERNEED); need && versions;
         need = next_in_chain(need, need->vn_next)) {
        if (!jsi_starts_with(names + need->vn_file, library)) continue;
        for (const Elf64_Vernaux *each = next_in_chain(need, need->vn_aux); each;
             each = next_in_chain(each, each->vna_next))
            if (each->vna_other == (versions[import->symbol] & ~hidden)) return names + each->vna_name;
    }
    return NULL;
}

typedef struct {
    const void *address;
    jsi_import_chooser *choose;
    void *context;
} redirection;

static void redirect_table(jsi_linkage *linkage, const Elf64_Rela *table, size_t first, size_t size_bytes,
                           const redirection *wanted) {
    for (size_t i = first; table && linkage->symbols && i < size_bytes / sizeof *table; i++) {
        uint32_t type = ELF64_R_TYPE(table[i].r_info), symbol = ELF64_R_SYM(table[i].r_info);
        void **slot = (void **)(linkage->module.dlpi_addr + table[i].r_offset);
        bool is_pointer = type == DATA_SLOT && !table[i].r_addend && (uintptr_t)slot % sizeof *slot == 0;
        if (type != CALL_SLOT && type != ADDRESS_SLOT && !is_pointer) continue;
        jsi_import import = {linkage, linkage->names + linkage->symbols[symbol].st_name, symbol, JSI_LOAD(*slot)};
        void *target = wanted->choose(&import, wanted->context);
        if (target && target != import.target) jsi_linkage_store(linkage, (void *)slot, (uintptr_t)target);
    }
}

void jsi_redirect_imports(const struct dl_phdr_info *module, jsi_import_chooser *choose, void *context) {
    jsi_linkage linkage = jsi_linkage_of(module);
    redirection wanted = {.choose = choose, .context = context};
    redirect_table(&linkage, address_of(&linkage, DT_JMPREL), 0, value_of(&linkage, DT_PLTRELSZ), &wanted);
    /* The many relocations that name no symbol come first. */
    redirect_table(&linkage, address_of(&linkage, DT_RELA), value_of(&linkage, DT_RELACOUNT),
                   value_of(&linkage, DT_RELASZ), &wanted);
    jsi_linkage_seal(&linkage);
}

static int redirect_if_wanted(struct dl_phdr_info *module, size_t size, void *argument) {
    const redirection *wanted = argument;
    (void)size;
    if (wanted->address && !jsi_module_holds(module, (uintptr_t)wanted->address, 1)) return 0;
    jsi_redirect_imports(module, wanted->choose, wanted->context);
    return wanted->address != NULL;
}

void jsi_redirect_imports_at(const void *address, jsi_import_chooser *choose, void *context) {
    dl_iterate_phdr(redirect_if_wanted, &(redirection){address, choose, context});
}
