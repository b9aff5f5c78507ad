#include "aggregate/symbols/shown.h"

#include "base/hash.h"

static void push(jsi_shown_stack *shown, const char *name, jsi_code_kind kind, const jsi_frame *frame) {
    shown->frames[shown->count++] = (jsi_shown_function){name, kind, frame};
}

/* The outermost MPI function among the innermost `count` frames. */
static const char *call_name(const jsi_job *job, const jsi_stack *stack, size_t count) {
    while (count--) {
        const jsi_frame *frame = stack->frames[count];
        const char *name = frame->kind == JSI_CODE_PROGRAM ? NULL : strstr(frame->function, "MPI_");
        if (name) return name;
    }
    return jsi_uses_mpi(job) ? "[in MPI]" : "[in a collective]";
}

/* The C library's way into main, or into a thread, is the same in every stack. */
static size_t end_of_program(const jsi_stack *stack, size_t first) {
    size_t end = stack->count;
    for (size_t i = first; !stack->partial && i < stack->count; i++)
        if (stack->frames[i]->kind == JSI_CODE_PROGRAM && strcmp(stack->frames[i]->function, "_start") != 0 &&
            (stack->frames[i]->named || i + 1 < stack->count))
            end = i + 1;
    return end;
}

/* In a stripped program it is known by its caller. */
static bool is_main(const jsi_stack *stack, size_t at) {
    for (size_t i = at + 1; i < stack->count && i <= at + 2 && stack->frames[i]->kind == JSI_CODE_RUNTIME; i++)
        if (strcmp(stack->frames[i]->function, "__libc_start_main") == 0) return !stack->frames[at]->named;
    return false;
}

void jsi_show_stack(const jsi_job *job, uint64_t path_key, uint32_t sample_flags, jsi_shown_stack *shown) {
    jsi_stack stack;
    jsi_stack_of(job, path_key, &stack);
    bool in_mpi = sample_flags & JSI_SAMPLE_IN_MPI;
    size_t hidden = in_mpi ? 0 : jsi_charged_frames(job, &stack);
    while (in_mpi && hidden < stack.count && stack.frames[hidden]->kind != JSI_CODE_PROGRAM) hidden++;
    size_t end = end_of_program(&stack, hidden);
    shown->count = 0;
    shown->partial = stack.partial || !stack.count;
    if (shown->partial) push(shown, JSI_UNKNOWN_CALLERS, JSI_CODE_RUNTIME, NULL);
    for (size_t i = end; i-- > hidden;) {
        const jsi_frame *frame = stack.frames[i];
        if (frame->kind != JSI_CODE_TOOL)
            push(shown, i + 1 == end && is_main(&stack, i) ? "main" : frame->function, frame->kind, frame);
    }
    if (in_mpi)
        push(shown, call_name(job, &stack, hidden), JSI_CODE_MPI, NULL);
    else if (sample_flags & JSI_SAMPLE_BLOCKED)
        push(shown, "[asleep]", JSI_CODE_RUNTIME, NULL);
    else if (stack.count && stack.frames[0]->kind == JSI_CODE_TOOL)
        push(shown, JSI_TOOL_NAME, JSI_CODE_TOOL, NULL);
}

uint64_t jsi_shown_stack_key(const jsi_shown_stack *shown) {
    uint64_t key = 1;
    for (size_t i = 0; i < shown->count; i++) key = jsi_hash_text(shown->frames[i].name, key);
    return key;
}
