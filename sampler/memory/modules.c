#include "sampler/memory/modules.h"

#include "base/text.h"
#include "sampler/memory/hooks.h"
#include "sampler/unwind/names.h"

#include <dlfcn.h>
#include <link.h>

enum { MAX_RANGES = 16 };
/* It is two libraries whose names begin so: one has malloc, and the other maps the memory. */
#define TBB_ALLOCATOR "libtbbmalloc"

static struct {
    uintptr_t start, size;
    unsigned flags;
} ranges[MAX_RANGES];
static size_t range_count;

typedef struct {
    uintptr_t first_malloc;
    bool uses_tbb, intercepted;
} survey;

static int note_module(struct dl_phdr_info *module, size_t unused, void *argument) {
    survey *found = argument;
    (void)unused;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X)) continue;
        uintptr_t start = module->dlpi_addr + segment->p_vaddr, size = segment->p_memsz;
        const char *name = jsi_base_name(module->dlpi_name);
        unsigned flags = jsi_starts_with(name, "libjsi-") ? JSI_IN_TOOL : 0;
        if (jsi_starts_with(name, "libc.so") || jsi_starts_with(name, "libpthread.so")) flags |= JSI_IN_LIBC;
        if ((uintptr_t)jsi_heap.next_malloc - start < size) flags |= JSI_IN_ALLOCATOR;
        if (found->uses_tbb && jsi_starts_with(name, TBB_ALLOCATOR)) flags |= JSI_IN_ALLOCATOR;
        if (found->first_malloc - start < size && !(flags & JSI_IN_TOOL)) {
            flags |= JSI_IN_ALLOCATOR;
            found->intercepted = false;
        }
        if (!flags || jsi_whose_code((void *)start) || range_count == MAX_RANGES) continue;
        ranges[range_count] = (__typeof__(*ranges)){start, size, flags};
        JSI_RELEASE(range_count, range_count + 1);
    }
    return 0;
}

/* A program that is not position-independent may list a stub as its malloc, and that is no definition. */
static uintptr_t find_first_malloc(void) {
    void *address = dlsym(RTLD_DEFAULT, "malloc");
    const ElfW(Sym) *symbol = NULL;
    Dl_info module;
    bool defined =
        dladdr1(address, &module, (void **)&symbol, RTLD_DL_SYMENT) && symbol && symbol->st_shndx != SHN_UNDEF;
    return defined ? (uintptr_t)address : 0;
}

static bool is_tbbs(void *function) {
    Dl_info module;
    return dladdr(function, &module) && jsi_starts_with(jsi_base_name(module.dli_fname), TBB_ALLOCATOR);
}

bool jsi_survey_modules(void) {
    static uintptr_t first_malloc;
    static bool looked, uses_tbb;
    if (!looked) {
        first_malloc = find_first_malloc();
        uses_tbb = is_tbbs(jsi_heap.next_malloc);
    }
    looked = true;
    survey found = {first_malloc, uses_tbb, true};
    jsi_names_lock(); /* so that no child of a fork inherits the loader's lock */
    dl_iterate_phdr(note_module, &found);
    jsi_names_unlock();
    return found.intercepted;
}

unsigned jsi_whose_code(const void *address) {
    for (size_t i = 0, count = JSI_ACQUIRE(range_count); i < count; i++)
        if ((uintptr_t)address - ranges[i].start < ranges[i].size) return ranges[i].flags;
    return 0;
}
