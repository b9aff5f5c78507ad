/* What --openmp adds to an empty parallel region, beside an OMPT tool whose callbacks do nothing.
 *
 *     OMP_PROC_BIND=true jsirun --openmp --sample-ranks=none -- per_region
 *
 * Separate runs differ by more than the cost. So this program stands between the runtime and JSI's tool, and changes
 * the callbacks between blocks of regions, so short that few of them meet an interrupt or another process. */
#include "../median.h"
#include "base/clock.h"

#include <dlfcn.h>
#include <omp-tools.h>
#include <omp.h>
#include <stdio.h>

enum { ROUNDS = 3001, BLOCK_REGIONS = 50, MAX_EVENTS = 64 };
typedef enum { NO_CALLBACKS, EMPTY_TOOL, JSI_TOOL, VARIANTS } variant;

static ompt_start_tool_result_t *tool;
static ompt_set_callback_t set_callback;
static ompt_callback_t callbacks[MAX_EVENTS];

static ompt_set_result_t note_callback(ompt_callbacks_t event, ompt_callback_t callback) {
    if ((size_t)event < MAX_EVENTS) callbacks[event] = callback;
    return set_callback(event, callback);
}

/* The tool asks for nothing else. */
static ompt_interface_fn_t look_up_for_tool(const char *name) {
    (void)name;
    return (ompt_interface_fn_t)note_callback;
}

static int initialize(ompt_function_lookup_t look_up, int device, ompt_data_t *data) {
    set_callback = (ompt_set_callback_t)look_up("ompt_set_callback");
    return tool->initialize(look_up_for_tool, device, data);
}

JSI_EXPORT ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime);
JSI_EXPORT ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
    static ompt_start_tool_result_t own = {.initialize = initialize};
    __typeof__(ompt_start_tool) *next = dlsym(RTLD_NEXT, "ompt_start_tool");
    tool = next ? next(version, runtime) : NULL;
    if (tool) own.finalize = tool->finalize;
    return tool ? &own : NULL;
}

static void do_nothing(void) {}

static double region_ns(variant which, int threads) {
    for (int event = 0; event < MAX_EVENTS; event++)
        if (callbacks[event])
            set_callback((ompt_callbacks_t)event, which == JSI_TOOL     ? callbacks[event]
                                                  : which == EMPTY_TOOL ? do_nothing
                                                                        : NULL);
    uint64_t began_ns = jsi_now_ns();
    for (int i = 0; i < BLOCK_REGIONS; i++) {
#pragma omp parallel num_threads(threads)
        __asm__ volatile("");
    }
    return (double)(jsi_now_ns() - began_ns) / BLOCK_REGIONS;
}

static void print_median(const char *name, double *values_ns) {
    median ns = median_of(values_ns, ROUNDS);
    printf("  %-42s %6.0f ns  (%.0f to %.0f)\n", name, ns.value, ns.low, ns.high);
}

static void measure(int threads) {
    double plain[ROUNDS], empty[ROUNDS], whole[ROUNDS], each[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double ns[VARIANTS];
        for (int turn = round; turn < round + VARIANTS; turn++)
            ns[turn % VARIANTS] = region_ns(turn % VARIANTS, threads);
        plain[round] = ns[NO_CALLBACKS];
        empty[round] = ns[EMPTY_TOOL] - ns[NO_CALLBACKS];
        whole[round] = ns[JSI_TOOL] - ns[NO_CALLBACKS];
        each[round] = whole[round] / threads;
    }
    printf("%d thread%s\n", threads, threads == 1 ? "" : "s");
    print_median("a region with no callbacks", plain);
    print_median("added by an empty tool", empty);
    print_median("added by JSI", whole);
    print_median("added by JSI, per thread", each);
}

int main(void) {
    int threads = omp_get_max_threads();
    if (!set_callback) {
        fputs("per_region: run it under jsirun --openmp --sample-ranks=none\n", stderr);
        return 2;
    }
    measure(1);
    if (threads > 1) measure(threads);
    return 0;
}
