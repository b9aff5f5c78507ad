/* The OMPT tool's start, and the callbacks that are about no construct. */
#include "base/text.h"
#include "sampler/core/notes.h"
#include "sampler/openmp/callbacks.h"
#include "sampler/openmp/collector.h"
#include "sampler/unwind/rules.h"

#include <errno.h>

static void thread_ends(ompt_data_t *data) {
    int saved_errno = errno;
    (void)data;
    if (jsi_omp_self) jsi_omp_release(jsi_omp_self);
    errno = saved_errno;
}

static int is_told(uint64_t command, uint64_t modifier, void *argument, const void *code) {
    enum { START = 1, PAUSE, FLUSH, END };
    enum { DONE, IGNORED };
    static bool ended;
    (void)modifier, (void)argument, (void)code;
    if (JSI_LOAD(ended) || (command != START && command != PAUSE && command != END)) return IGNORED;
    if (command == END) JSI_STORE(ended, true);
    jsi_set_measuring(command == START);
    return DONE;
}

/* A runtime that is linked into the program cannot be told from it. */
static int find_runtime(struct dl_phdr_info *module, size_t size, void *inside) {
    (void)size;
    if (!module->dlpi_name[0] || !jsi_module_holds(module, (uintptr_t)inside, 1)) return 0;
    jsi_omp.runtime_key = (uint32_t)jsi_hash_text(jsi_base_name(module->dlpi_name), 0);
    jsi_omp.runtime_low = module->dlpi_addr;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++)
        jsi_omp.runtime_high = JSI_MAX(jsi_omp.runtime_high, module->dlpi_addr + segment->p_vaddr + segment->p_memsz);
    return 1;
}

static void register_all(ompt_set_callback_t set, const jsi_omp_callback *list) {
    for (; list->callback; list++)
        if (set((ompt_callbacks_t)list->event, (ompt_callback_t)list->callback) != ompt_set_always)
            jsi_take_note(0, "the OpenMP runtime does not report all constructs, so some waiting may count as work");
}

static int initialize(ompt_function_lookup_t look_up, int device, ompt_data_t *data) {
    static const jsi_omp_callback own[] = {
        {ompt_callback_thread_end, thread_ends}, {ompt_callback_control_tool, is_told}, {0, NULL}};
    (void)device, (void)data;
    ompt_set_callback_t set = (ompt_set_callback_t)look_up("ompt_set_callback");
    if (!set) return 0;
    int saved_errno = errno;
    dl_iterate_phdr(find_runtime, (void *)look_up);
    register_all(set, jsi_omp_team_callbacks);
    register_all(set, jsi_omp_task_callbacks);
    register_all(set, own);
    jsi_omp_start_collecting();
    errno = saved_errno;
    return 1;
}

static void finalize(ompt_data_t *data) { (void)data; }

/* For the preloaded library. */
JSI_EXPORT ompt_start_tool_result_t jsi_openmp_tool = {initialize, finalize, {0}};
