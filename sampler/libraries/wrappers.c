#include "sampler/libraries/wrappers.h"

#include "base/linkage.h"
#include "base/text.h"
#include "sampler/calls/edges.h"
#include "sampler/calls/measuring.h"
#include "sampler/calls/python.h"
#include "sampler/core/process.h"
#include "sampler/unwind/unwind.h"

#include <unwind.h>

/* All of these functions take at most four words in registers, and return one or nothing. */
typedef struct {
    uintptr_t words[4];
} arguments;
typedef uintptr_t real_function(uintptr_t, uintptr_t, uintptr_t, uintptr_t);

#define WAIT_OF(class) "_ZN4c10d" class "4waitENSt6chrono8durationIlSt5ratioILl1ELl1000EEEE"

/* X(a name of ours, the symbol, what handles it, the function as which it counts) */
#define WRAPPED(X)                                                                                                     \
    X(work, WAIT_OF("4Work"), wait_for_work, TORCH_OTHER)                                                              \
    X(send, WAIT_OF("16ProcessGroupGloo8SendWork"), wait_for_ranks, TORCH_SEND)                                        \
    X(receive, WAIT_OF("16ProcessGroupGloo8RecvWork"), wait_for_ranks, TORCH_RECEIVE)                                  \
    X(backward, "_ZN4c10d7Reducer17finalize_backwardEv", wait_for_ranks, TORCH_BACKWARD)                               \
    DEVICE(X, cudaDeviceSynchronize, CUDA)                                                                             \
    DEVICE(X, cudaStreamSynchronize, CUDA)                                                                             \
    DEVICE(X, cudaStreamSynchronize_ptsz, CUDA)                                                                        \
    DEVICE(X, cudaEventSynchronize, CUDA)                                                                              \
    DEVICE(X, cudaMemcpy, CUDA)                                                                                        \
    DEVICE(X, cudaMemcpy_ptds, CUDA)                                                                                   \
    DEVICE(X, cuCtxSynchronize, CUDA)                                                                                  \
    DEVICE(X, cuStreamSynchronize, CUDA)                                                                               \
    DEVICE(X, cuEventSynchronize, CUDA)                                                                                \
    DEVICE(X, hipDeviceSynchronize, HIP)                                                                               \
    DEVICE(X, hipStreamSynchronize, HIP)                                                                               \
    DEVICE(X, hipEventSynchronize, HIP)                                                                                \
    DEVICE(X, hipMemcpy, HIP)
#define DEVICE(X, name, RUNTIME) X(name, #name, wait_for_device, RUNTIME##_WAIT)

#define OPERATION_OF_WORK "_ZNK4c10d4Work14retrieveOpTypeEv"

static uint8_t (*operation_of)(uintptr_t work);
static bool is_in_place;
static uint64_t waited_ticks, waiting_since, reported_ticks;
static __thread bool is_main __attribute__((tls_model("initial-exec")));

JSI_INLINE uintptr_t call_real(real_function *real, arguments given) {
    return real(given.words[0], given.words[1], given.words[2], given.words[3]);
}

static __thread jsi_call *open_call __attribute__((tls_model("initial-exec")));

static void close_call(void) {
    jsi_call *call = JSI_TAKE(open_call);
    if (!call) return;
    jsi_returned(call);
    jsi_leave(call);
}

/* The unwinder calls this personality routine as an exception passes count_call. A cleanup attribute would do the same,
 * but would have to resume through an unwinder of ours, which need not be the program's. */
__attribute__((used)) _Unwind_Reason_Code jsi_exception_passes(int version, _Unwind_Action actions);
_Unwind_Reason_Code jsi_exception_passes(int version, _Unwind_Action actions) {
    if (version == 1 && actions & _UA_CLEANUP_PHASE) close_call();
    return _URC_CONTINUE_UNWIND;
}

static JSI_WRAPS_CALLS uintptr_t count_call(unsigned function, real_function *real, arguments given, uintptr_t caller) {
    __asm__(".cfi_personality 0x1b, jsi_exception_passes"); /* 0x1b: by its distance, in four bytes */
    jsi_call call;
    if (!jsi_enter(&call, function, false, jsi_python_stand_in(caller), (uintptr_t)__builtin_dwarf_cfa()))
        return call_real(real, given);
    open_call = &call;
    uintptr_t result = call_real(real, given);
    close_call();
    return result;
}

/* With a GPU, PyTorch's own thread ends the backward pass, and waits for nothing there. */
static uintptr_t wait_for_ranks(unsigned function, real_function *real, arguments given, uintptr_t caller) {
    if (function == JSI_TORCH_BACKWARD && !is_main) return call_real(real, given);
    jsi_edges_start(NULL);
    return count_call(function, real, given, caller);
}

static uintptr_t wait_for_work(unsigned function, real_function *real, arguments given, uintptr_t caller) {
    /* By c10d's OpType, which is only ever added to. */
    static const uint16_t functions[] = {
        JSI_TORCH_BROADCAST,  JSI_TORCH_ALL_REDUCE,     JSI_TORCH_ALL_REDUCE, JSI_TORCH_REDUCE,
        JSI_TORCH_ALL_GATHER, JSI_TORCH_ALL_GATHER,     JSI_TORCH_ALL_GATHER, JSI_TORCH_GATHER,
        JSI_TORCH_SCATTER,    JSI_TORCH_REDUCE_SCATTER, JSI_TORCH_ALL_TO_ALL, JSI_TORCH_ALL_TO_ALL,
        JSI_TORCH_SEND,       JSI_TORCH_RECEIVE,        JSI_TORCH_RECEIVE,    JSI_TORCH_BARRIER};
    uint8_t operation = JSI_LOAD(operation_of) ? operation_of(given.words[0]) : UINT8_MAX;
    return wait_for_ranks(operation < JSI_COUNT(functions) ? functions[operation] : function, real, given, caller);
}

/* Where the ranks talk through their devices, this is where they wait for each other, so it is a call that ends a step.
 * Elsewhere it is a part of the time between calls. */
static uintptr_t wait_for_device(unsigned function, real_function *real, arguments given, uintptr_t caller) {
    if (!is_main || waiting_since || jsi_self.settings.gpu || !jsi_is_measuring()) return call_real(real, given);
    if (jsi_edges_are_counted() && !JSI_ACQUIRE(jsi_mpi_wrappers)) return count_call(function, real, given, caller);
    if (JSI_LOAD(jsi_locals.thread->place)->kind == JSI_IN_CALL) return call_real(real, given);
    uint64_t began = jsi_ticks();
    JSI_STORE(waiting_since, began);
    uintptr_t result = call_real(real, given);
    JSI_STORE(waiting_since, 0);
    JSI_ADD(waited_ticks, jsi_minus_or_zero(jsi_ticks(), began));
    return result;
}

#define DEFINE(name, symbol, handler, FUNCTION)                                                                        \
    static real_function *real_##name;                                                                                 \
    static uintptr_t wrap_##name(uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d) {                                 \
        return handler(JSI_##FUNCTION, JSI_LOAD(real_##name), (arguments){{a, b, c, d}},                               \
                       (uintptr_t)__builtin_return_address(0));                                                        \
    }
WRAPPED(DEFINE)

#define ROW(name, symbol, ...) {symbol, &real_##name, wrap_##name},
static const struct {
    const char *symbol;
    real_function **real, *wrapper;
} wrappings[] = {WRAPPED(ROW)};

/* A process can hold two versions of a runtime, and close one. */
typedef struct {
    struct {
        real_function *first;
        unsigned count;
        bool has_real;
    } of[JSI_COUNT(wrappings)];
    bool any;
} definitions;

static int find_definitions(struct dl_phdr_info *module, size_t size, void *argument) {
    definitions *found = argument;
    const char *name = jsi_base_name(module->dlpi_name);
    (void)size;
    if (!jsi_starts_with(name, "libtorch_cpu") && !jsi_starts_with(name, "libcuda") &&
        !jsi_starts_with(name, "libamdhip64"))
        return 0;
    jsi_linkage linkage = jsi_linkage_of(module);
    void *asks = jsi_linkage_export(&linkage, OPERATION_OF_WORK);
    if (asks) JSI_STORE(operation_of, asks);
    for (size_t i = 0; i < JSI_COUNT(wrappings); i++) {
        real_function *defined = jsi_linkage_export(&linkage, wrappings[i].symbol);
        if (!defined) continue;
        if (!found->of[i].count++) found->of[i].first = defined;
        found->of[i].has_real |= defined == *wrappings[i].real;
        found->any = true;
    }
    return 0;
}

static int count_namesakes(struct dl_phdr_info *module, size_t size, void *argument) {
    definitions *found = argument;
    jsi_linkage linkage = jsi_linkage_of(module);
    (void)size;
    for (size_t i = 0; i < JSI_COUNT(wrappings); i++) {
        real_function *defined = found->of[i].count ? jsi_linkage_export(&linkage, wrappings[i].symbol) : NULL;
        found->of[i].count += defined && defined != found->of[i].first;
    }
    return 0;
}

/* What the loader has yet to bind is taken only where it has no choice, so another tool's wrapper stays in its place.
 */
static void *wrapper_for(const jsi_import *import, void *argument) {
    const definitions *found = argument;
    for (size_t i = 0; i < JSI_COUNT(wrappings); i++) {
        if (!found->of[i].count || strcmp(wrappings[i].symbol, import->name) != 0) continue;
        bool is_unbound = jsi_module_holds(&import->linkage->module, (uintptr_t)import->target, 1);
        bool leads_there = import->target == (void *)*wrappings[i].real || (is_unbound && found->of[i].count == 1);
        return leads_there ? (void *)wrappings[i].wrapper : NULL;
    }
    return NULL;
}

static bool wrap_module(const struct dl_phdr_info *module, void *found) {
    jsi_redirect_imports(module, wrapper_for, found);
    return true;
}

void jsi_wrap_library_calls_from(size_t first_module) {
    definitions found = {0};
    if (JSI_ACQUIRE(is_in_place)) dl_iterate_phdr(find_definitions, &found);
    if (!found.any) return;
    dl_iterate_phdr(count_namesakes, &found);
    for (size_t i = 0; i < JSI_COUNT(wrappings); i++)
        if (found.of[i].count && !found.of[i].has_real) JSI_STORE(*wrappings[i].real, found.of[i].first);
    jsi_visit_modules_from(first_module, wrap_module, &found);
}

void jsi_wrap_library_calls(void) {
    is_main = true;
    if (!__atomic_exchange_n(&is_in_place, true, __ATOMIC_ACQ_REL)) jsi_wrap_library_calls_from(0);
}

static uint64_t ticks_so_far(void) {
    uint64_t ticks = JSI_LOAD(waited_ticks), since = JSI_LOAD(waiting_since);
    return ticks + (since ? jsi_minus_or_zero(jsi_ticks(), since) : 0);
}

static void begin(void) { reported_ticks = ticks_so_far(); }

static void close_epoch(jsi_epoch *epoch) {
    uint64_t added_ticks = jsi_minus_or_zero(ticks_so_far(), reported_ticks);
    reported_ticks += added_ticks;
    epoch->metrics[JSI_DEVICE_WAIT_NS] =
        JSI_MIN((uint64_t)((double)added_ticks * jsi_ns_per_tick()), epoch->end_ns - epoch->begin_ns);
}

const jsi_extension jsi_device_waits_extension = {.begin = begin, .close_epoch = close_epoch};
