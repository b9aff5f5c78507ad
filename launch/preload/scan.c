/* Finds MPI libraries, their Fortran bindings and other PMPI tools as they are loaded, and hooks their functions. This
 * may run before the C library's constructor, so it reads no variable, allocates nothing and opens nothing. */
#include "base/say.h"
#include "base/text.h"
#include "launch/preload/hooks.h"
#include "launch/preload/loading.h"
#include "launch/preload/preload.h"
#include "pmpi/wrapping.h"

#include <errno.h>

#define LOAD_HOOK "__gmon_start__"

enum { MAX_MPIS = 4 };

typedef struct {
    jsi_linkage library;
    const void *init;
} mpi_library;

typedef struct {
    mpi_library mpis[MAX_MPIS];
    size_t mpi_count, module_count, position, first_new;
    bool has_new_mpi;
} scan;

static Elf64_Sym *symbol_in(const jsi_linkage *library, const jsi_mpi_symbol *symbol) {
    return jsi_linkage_symbol(library, jsi_mpi_name(symbol), symbol->hash);
}

static void add_hook(jsi_linkage *library, const jsi_mpi_symbol *symbol, const mpi_library *mpi, jsi_hook_kind kind) {
    jsi_add_hook(library, symbol_in(library, symbol),
                 (jsi_hook){.mpi = mpi->init,
                            .name = jsi_mpi_name(symbol),
                            .function = symbol->function,
                            .is_recorded = symbol->is_recorded,
                            .kind = kind});
}

/* Old MPIs have their Fortran bindings in the same library. */
static void hook_mpi(mpi_library *mpi) {
    for (unsigned i = 0; i < jsi_mpi_symbol_count; i++)
        add_hook(&mpi->library, &jsi_mpi_symbols[i], mpi, i < jsi_mpi_function_count ? JSI_HOOK_MPI : JSI_HOOK_BINDING);
    jsi_linkage_seal(&mpi->library);
}

/* A serial stand-in has no PMPI, and a layer that only renames MPI's functions imports them. */
static int find_mpi(struct dl_phdr_info *module, size_t size, void *argument) {
    scan *found = argument;
    jsi_linkage library = jsi_linkage_of(module);
    (void)size;
    found->module_count++;
    const void *init = found->mpi_count < MAX_MPIS ? jsi_original(&library, "PMPI_Init") : NULL;
    if (!init) return 0;
    bool is_new = !jsi_hook_at(jsi_linkage_export(&library, "MPI_Init"));
    if (is_new && (jsi_linkage_imports(&library, "PMPI_Comm_rank") || jsi_linkage_imports(&library, "MPI_Comm_rank")))
        return 0;
    mpi_library *mpi = &found->mpis[found->mpi_count++];
    *mpi = (mpi_library){library, init};
    if (is_new) hook_mpi(mpi);
    found->has_new_mpi |= is_new;
    return 0;
}

/* The one that it was linked with, or else the newest. */
static mpi_library *mpi_behind(scan *found, const jsi_linkage *library) {
    size_t index = 0;
    while (index + 1 < found->mpi_count && !jsi_linkage_needs(library, &found->mpis[index].library)) index++;
    return &found->mpis[index];
}

static void *stub_for_profiling_name(const jsi_import *import, void *mpi) {
    if (!jsi_starts_with(import->name, "PMPI_")) return NULL;
    void *exported = jsi_linkage_export(&((const mpi_library *)mpi)->library, import->name + 1);
    return jsi_hook_at(exported) ? exported : NULL;
}

/* Fortran calls are counted where the binding calls C, with handles, strings, array descriptors and MPI_IN_PLACE
 * already converted. A binding that calls MPI_Send gets there by itself, and one that calls PMPI_Send is pointed there.
 */
static void hook_binding(jsi_linkage *library, mpi_library *mpi) {
    for (unsigned i = jsi_mpi_function_count; i < jsi_mpi_symbol_count; i++)
        add_hook(library, &jsi_mpi_symbols[i], mpi, JSI_HOOK_BINDING);
    jsi_linkage_seal(library);
    jsi_redirect_imports(&library->module, stub_for_profiling_name, mpi);
}

static void hook_profiling_name(mpi_library *mpi, uint32_t function, jsi_hook_kind kind) {
    const char *name = jsi_profiling_name(&jsi_mpi_symbols[function]);
    jsi_add_hook(&mpi->library, jsi_linkage_symbol(&mpi->library, name, jsi_symbol_hash(name)),
                 (jsi_hook){.mpi = mpi->init, .name = name, .function = function, .kind = kind});
}

/* JSI goes beneath another tool, wherever that stands in LD_PRELOAD. The program calls a tool that is linked into it
 * without the loader, so there all calls of the PMPI_ function count. */
static void hook_tool(jsi_linkage *library, mpi_library *mpi) {
    bool is_program = !library->module.dlpi_name[0];
    for (const jsi_mpi_symbol *each = jsi_mpi_symbols; each < jsi_mpi_symbols + jsi_mpi_symbol_count; each++) {
        if (!symbol_in(library, each) || (is_program && each >= jsi_mpi_symbols + jsi_mpi_function_count)) continue;
        if (!is_program) add_hook(library, each, mpi, JSI_HOOK_TOOL);
        hook_profiling_name(mpi, each->function, is_program ? JSI_HOOK_MPI : JSI_HOOK_BENEATH);
    }
    jsi_linkage_seal(library);
    jsi_linkage_seal(&mpi->library);
}

static bool defines_mpi_names(const jsi_linkage *library) {
    for (unsigned i = 0; i < jsi_mpi_symbol_count; i++)
        if (symbol_in(library, &jsi_mpi_symbols[i])) return true;
    return false;
}

static bool is_binding(const jsi_linkage *library) {
    static const char names[][16] = {"pmpi_init_", "pmpi_init_f08_", "pmpir_init_f08_"};
    for (size_t i = 0; i < JSI_COUNT(names); i++)
        if (jsi_linkage_export(library, names[i])) return true;
    return false;
}

/* What defines MPI's names and has no way to pass a call on is a stand-in. */
static bool is_tool(const jsi_linkage *library) {
    return defines_mpi_names(library) &&
           (jsi_linkage_imports(library, "PMPI_") || jsi_linkage_imports(library, "pmpi_") ||
            jsi_linkage_imports(library, "dlsym"));
}

static int hook_what_calls_mpi(struct dl_phdr_info *module, size_t size, void *argument) {
    scan *found = argument;
    (void)size;
    if (found->position++ < found->first_new) return 0;
    jsi_linkage library = jsi_linkage_of(module);
    if (jsi_linkage_export(&library, "PMPI_Init")) return 0;
    if (is_binding(&library))
        hook_binding(&library, mpi_behind(found, &library));
    else if (is_tool(&library))
        hook_tool(&library, mpi_behind(found, &library));
    return 0;
}

/* Returns the place of the first new one. The loader adds modules at the end of its list. */
static size_t scan_modules(size_t added) {
    scan found = {0};
    dl_iterate_phdr(find_mpi, &found);
    size_t first_new = jsi_minus_or_zero(found.module_count, added);
    found.first_new = found.has_new_mpi ? 0 : first_new;
    if (found.mpi_count) dl_iterate_phdr(hook_what_calls_mpi, &found);
    jsi_rebind_to_hooks();
    return first_new;
}

/* Before the other constructors, which ask whether there is an MPI. */
__attribute__((constructor(101))) static void notice_new_modules(void);

/* A program that was built with -pg has a hook of its own. It has called that itself, and needs it no more. */
static void take_over_load_hook(const struct dl_phdr_info *program) {
    jsi_linkage linkage = jsi_linkage_of(program);
    Elf64_Sym *symbol = jsi_linkage_symbol(&linkage, LOAD_HOOK, jsi_symbol_hash(LOAD_HOOK));
    if (symbol) jsi_linkage_store(&linkage, &symbol->st_value, (uintptr_t)notice_new_modules - program->dlpi_addr);
    jsi_linkage_seal(&linkage);
}

/* The loader lets one thread at a time in here. */
static int scan_if_changed(struct dl_phdr_info *program, size_t size, void *first_new) {
    static unsigned long long additions_seen;
    (void)size;
    if (!additions_seen) take_over_load_hook(program);
    if (program->dlpi_adds != additions_seen) *(size_t *)first_new = scan_modules(program->dlpi_adds - additions_seen);
    additions_seen = program->dlpi_adds;
    return 1;
}

static void notice_new_modules(void) {
    int saved_errno = errno;
    jsi_remember_stderr();
    bool entered = jsi_enter_loader();
    size_t first_new = 0;
    dl_iterate_phdr(scan_if_changed, &first_new);
    if (first_new && jsi_loaded_recorder()) jsi_loaded_recorder()->modules_were_loaded(first_new);
    if (first_new && jsi_modules_were_loaded) jsi_modules_were_loaded(first_new);
    jsi_leave_loader(entered);
    errno = saved_errno;
}

/* The start-up code that the compiler links into every library calls this if it exists: once the library and all that
 * came with it are relocated, and before its constructors. */
JSI_EXPORT void jsi_load_hook(void) __asm__(LOAD_HOOK);
void jsi_load_hook(void) { notice_new_modules(); }
