/* CUPTI serves one tool at a time, so JSI lets go of it as soon as the program asks for it, as torch.profiler does. */
#include "sampler/devices/cuda/cuda.h"

#include "base/linkage.h"
#include "base/text.h"

typedef uintptr_t cupti_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t);

#define FIRST_STEPS(X)                                                                                                 \
    X(cuptiSubscribe) X(cuptiSubscribe_v2) X(cuptiActivityRegisterCallbacks) X(cuptiActivityRegisterCallbacks_v2)

#define DEFINE(name)                                                                                                   \
    static cupti_function *real_##name;                                                                                \
    static uintptr_t wrap_##name(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d) {                                 \
        let_go();                                                                                                      \
        return real_##name(a, b, c, d);                                                                                \
    }
static void (*let_go)(void);
FIRST_STEPS(DEFINE)

#define ROW(name) {#name, &real_##name, wrap_##name},
static const struct {
    const char *name;
    cupti_function **real, *wrapper;
} steps[] = {FIRST_STEPS(ROW)};

/* For whatever looks the names up from now on. */
static int change_symbols(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)size, (void)unused;
    if (!jsi_module_holds(module, (uintptr_t)jsi_cupti.cuptiSubscribe, 1)) return 0;
    jsi_linkage cupti = jsi_linkage_of(module);
    for (size_t i = 0; i < JSI_COUNT(steps); i++) {
        Elf64_Sym *symbol = jsi_linkage_symbol(&cupti, steps[i].name, jsi_symbol_hash(steps[i].name));
        if (!symbol) continue;
        *steps[i].real = (cupti_function *)(module->dlpi_addr + symbol->st_value);
        jsi_linkage_store(&cupti, &symbol->st_value, (uintptr_t)steps[i].wrapper - module->dlpi_addr);
    }
    jsi_linkage_seal(&cupti);
    return 1;
}

static void *wrapper_for(const jsi_import *import, void *unused) {
    (void)unused;
    for (size_t i = 0; i < JSI_COUNT(steps); i++)
        if (import->target && import->target == (void *)*steps[i].real) return (void *)steps[i].wrapper;
    return NULL;
}

static void wrap_steps(void) {
    dl_iterate_phdr(change_symbols, NULL);
    jsi_redirect_imports_at(NULL, wrapper_for, NULL);
}

void jsi_cuda_hand_over_by(void (*function)(void)) {
    let_go = function;
    jsi_while_nothing_loads(wrap_steps);
}

static int is_other_cupti(struct dl_phdr_info *module, size_t size, void *own_name) {
    const char *name = jsi_base_name(module->dlpi_name);
    return (void)size, jsi_starts_with(name, "libcupti.so.") && !jsi_starts_with(name, own_name);
}

bool jsi_cuda_has_other_cupti(const char *own_name) { return dl_iterate_phdr(is_other_cupti, (void *)own_name); }
