/* Folded stacks for flame graphs: the whole job's time in microseconds, as `jsireport hotspots` estimates it. */
#include "aggregate/profile/estimate.h"
#include "report/export/formats.h"

#include <math.h>

typedef struct {
    char *frames;
    double time_ns;
} folded_stack;

typedef JSI_ARRAY(folded_stack) folded_stacks;

static void add_frame(jsi_buffer *text, const char *name) {
    if (text->count) jsi_put_bytes(text, ";", 1);
    for (; *name; name++) jsi_put_bytes(text, *name == ';' ? ":" : name, 1);
}

/* `leaf` may be null. */
static void add_stack(folded_stacks *stacks, const jsi_job *job, uint64_t path, const char *leaf, double time_ns) {
    jsi_stack stack;
    jsi_buffer text = {0};
    jsi_stack_of(job, path, &stack);
    if (stack.partial) add_frame(&text, "(partial)");
    for (size_t i = stack.count; i--;)
        if (stack.frames[i]->kind != JSI_CODE_TOOL) add_frame(&text, stack.frames[i]->function);
    if (leaf || !text.count) add_frame(&text, leaf ? leaf : JSI_UNKNOWN_NAME);
    jsi_put_bytes(&text, "", 1);
    jsi_need(!text.failed);
    JSI_PUSH(*stacks, (folded_stack){(char *)text.items, time_ns});
}

static int by_frames(const void *a, const void *b) {
    return strcmp(((const folded_stack *)a)->frames, ((const folded_stack *)b)->frames);
}

bool jsi_export_folded(jsi_export *export, jsi_error *error) {
    (void)error;
    const jsi_job *job = export->job;
    folded_stacks stacks = {0};
    const jsi_estimate *estimate = jsi_estimate_of(job);
    JSI_EACH_ROW (jsi_path_time, path, estimate->paths) add_stack(&stacks, job, path->key, NULL, path->time_ns);
    JSI_EACH (site, jsi_account_of(job)->sites)
        add_stack(&stacks, job, jsi_catalog_site(job->catalog, site->key)->path, jsi_site_function(job, site->key),
                  jsi_site_time_ns(&site->sum));
    add_stack(&stacks, job, JSI_PATH_WHOLE, "(not sampled)", estimate->unobserved_ns);
    JSI_SORT(stacks, by_frames);
    JSI_EACH (stack, stacks) {
        double time_us = round(stack->time_ns / (double)JSI_US);
        if (stack + 1 < stacks.items + stacks.count && by_frames(stack, stack + 1) == 0) {
            stack[1].time_ns += stack->time_ns;
        } else if (export->out && time_us > 0) {
            fprintf(export->out, "%s %.0f\n", stack->frames, time_us);
            export->stacks++;
        }
        free(stack->frames);
    }
    free(stacks.items);
    return true;
}
