/* Decides where each stub leads. The first call through any of them loads the wrappers for that MPI's ABI. */
#include "abi/known.h"
#include "base/text.h"
#include "launch/preload/hooks.h"
#include "launch/preload/preload.h"
#include "pmpi/wrapping.h"
#include "settings/launcher.h"
#include "settings/run_folder.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

intptr_t jsi_caller_offset;

static const void *chosen_mpi; /* only one in a process is measured */
static const jsi_wrapping *wrappings;
static bool is_settled;

/* The program's call that another tool is handling on this thread. */
static __thread struct {
    uintptr_t caller;
    const jsi_hook *entry;
} through_tool __attribute__((tls_model("initial-exec")));

static const jsi_abi *abi_of(const jsi_linkage *mpi) {
    for (const jsi_abi *abi = jsi_abis; abi < jsi_abis + JSI_COUNT(jsi_abis); abi++)
        if (jsi_linkage_export(mpi, abi->mark)) return abi;
    return NULL;
}

/* The loader has found the objects where MPI itself finds them, which may be the program's copies, unless MPI is in a
 * scope of its own. */
static void *definition_in_mpi(const jsi_import *import, void *mpi) {
    bool is_wanted =
        jsi_starts_with(import->name, "PMPI_") || (jsi_starts_with(import->name, "ompi_") && !import->target);
    return is_wanted ? jsi_original(mpi, import->name) : NULL;
}

static void load_wrappers(const jsi_abi *abi, jsi_linkage *mpi, const jsi_recorder_entries *recorder) {
    void *library = jsi_open_sibling(abi->name);
    const jsi_wrapping *loaded = library ? dlsym(library, JSI_WRAPPINGS_SYMBOL) : NULL;
    if (!loaded) return;
    jsi_redirect_imports_at(loaded, definition_in_mpi, mpi);
    /* A thread that was quicker may have put a layer there by now. */
    for (unsigned i = 0; i < jsi_mpi_function_count; i++)
        __sync_bool_compare_and_swap(loaded[i].next, NULL, jsi_original(mpi, jsi_profiling_name(&jsi_mpi_symbols[i])));
    JSI_STORE(jsi_caller_offset, (char *)recorder->hidden_caller() - jsi_thread_pointer());
    JSI_RELEASE(wrappings, loaded);
}

/* So that the wrappers never point into a library that has been closed. Opening one runs its constructors if they are
 * still to come, but one of its functions is being called. */
static void keep_loaded(const jsi_linkage *mpi) {
    if (mpi->module.dlpi_name[0]) dlopen(mpi->module.dlpi_name, RTLD_LAZY | RTLD_NOLOAD);
}

/* No thread can wait for another here, since that one may be waiting for the loader's lock, which this one may hold. So
 * each does all the loading, which comes to the same however often it is done. */
static void settle(const void *called) {
    static __thread bool began __attribute__((tls_model("initial-exec"))); /* the program's malloc may call MPI */
    if (began) return;
    began = true;
    int saved_errno = errno;
    bool entered = jsi_enter_loader(), is_first = __sync_bool_compare_and_swap(&chosen_mpi, NULL, called);
    jsi_linkage mpi = jsi_linkage_at(JSI_ACQUIRE(chosen_mpi));
    const jsi_abi *abi = abi_of(&mpi);
    const jsi_recorder_entries *recorder = jsi_open_recorder();
    if (abi && recorder) {
        keep_loaded(&mpi);
        load_wrappers(abi, &mpi, recorder);
    }
    JSI_RELEASE(is_settled, true);
    jsi_leave_loader(entered);
    if (is_first && !JSI_ACQUIRE(wrappings)) {
        if (!abi)
            jsi_say_for_job("warning: the program's MPI, %s, has none of the ABIs that JSI was built for: Open MPI's, "
                            "MPICH's and the standard one. The program goes on unmeasured",
                            mpi.module.dlpi_name);
        if (recorder) recorder->withdraw_serial();
        jsi_remove_serial_run(getenv(JSI_SERIAL_VARIABLE));
    }
    errno = saved_errno;
}

static uintptr_t *noted_caller(void) {
    return (uintptr_t *)(void *)(jsi_thread_pointer() + JSI_LOAD(jsi_caller_offset));
}

/* A Fortran entry or another entry for the same call may have come first, and knows the program's own address. */
static void enter_tool(const jsi_hook *entry, uintptr_t return_address) {
    const jsi_hook *outer = through_tool.entry;
    bool is_same_call = outer && outer != entry && outer->function == entry->function;
    if (!is_same_call) through_tool.caller = *noted_caller() ? *noted_caller() : return_address;
    through_tool.entry = entry;
    if (entry->is_recorded) *noted_caller() = 0;
}

/* False for what the tool sends on its own account, such as its report in MPI_Finalize. */
static bool is_programs_call(const jsi_hook *beneath) {
    if (!through_tool.entry || through_tool.entry->function != beneath->function) return false;
    if (through_tool.entry->is_recorded) *noted_caller() = through_tool.caller;
    through_tool.entry = NULL;
    return true;
}

void *jsi_route(uint32_t index, uintptr_t return_address, uintptr_t first_argument) {
    const jsi_hook *hook = &jsi_hooks[index];
    if (!JSI_ACQUIRE(is_settled)) settle(hook->mpi);
    if (!JSI_ACQUIRE(is_settled)) return hook->original;
    const jsi_wrapping *wrapping = hook->mpi == chosen_mpi && wrappings ? &wrappings[hook->function] : NULL;
    void *target = hook->original;
    if (wrapping && JSI_LOAD(*wrapping->next)) {
        switch (hook->kind) {
        case JSI_HOOK_MPI: target = wrapping->wrapper; break;
        case JSI_HOOK_BINDING: target = jsi_note_caller; break;
        case JSI_HOOK_BENEATH: return is_programs_call(hook) ? wrapping->wrapper : hook->original;
        case JSI_HOOK_TOOL:
            /* Tools take this one for theirs, and do not pass it on. */
            if (strcmp(hook->name, "MPI_Pcontrol") == 0)
                ((int (*)(int))wrapping->wrapper)((int)first_argument);
            else
                enter_tool(hook, return_address);
            return hook->original;
        }
    }
    JSI_RELEASE(jsi_targets[index], target);
    return target;
}
