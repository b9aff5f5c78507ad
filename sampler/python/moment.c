#include "sampler/python/moment.h"

#include "sampler/core/process.h"
#include "sampler/system/python_layout.h"

#include <string.h>

enum {
    INTERPRETER_AT = 16,
    FIRST_FOREIGN_OWNER = 3, /* such a frame only marks a call from C */
    TAG_BITS = 3,
    /* The collector has three generations, a pointer to the first, and further on the flag. */
    GENERATIONS_BYTES = 72,
    COLLECTING_AFTER_POINTER = 104,
    SEARCHED_BYTES = 2048,
};

/* Frames mostly lie next to each other, so memory is fetched by the page. */
typedef struct {
    uint8_t *bytes;
    uintptr_t page;
    bool failed;
} reader;

/* Fields are aligned, and so lie in one page. Both processors are little-endian. */
static uint64_t fetch(reader *in, uintptr_t address, size_t size) {
    uintptr_t offset = address % JSI_PYTHON_SCRATCH_BYTES, page = address - offset;
    uint64_t value = 0;
    in->failed |=
        !page || address % size ||
        (page != in->page && jsi_copy_memory(in->bytes, page, JSI_PYTHON_SCRATCH_BYTES) != JSI_PYTHON_SCRATCH_BYTES);
    in->page = page;
    if (!in->failed) memcpy(&value, in->bytes + offset, size);
    return value;
}

static uintptr_t word_at(reader *in, uintptr_t base, int offset) {
    return fetch(in, base + (uintptr_t)offset, sizeof base);
}

/* In the interpreter's state, whose layout changes even between patch releases. */
static int find_collecting_flag(reader *in, uintptr_t interpreter) {
    const jsi_python_layout *layout = jsi_python.layout;
    if (layout->gc_offset_at != JSI_PYTHON_NONE)
        return (int)(word_at(in, jsi_python.runtime, layout->gc_offset_at) +
                     word_at(in, jsi_python.runtime, layout->collecting_offset_at));
    for (int at = GENERATIONS_BYTES; at < SEARCHED_BYTES; at += sizeof interpreter)
        if (word_at(in, interpreter, at) == interpreter + (uintptr_t)(at - GENERATIONS_BYTES))
            return at + COLLECTING_AFTER_POINTER;
    return 0;
}

static bool collects_garbage(reader *in, uintptr_t interpreter) {
    static int flag_at;
    if (!JSI_LOAD(flag_at)) JSI_STORE(flag_at, find_collecting_flag(in, interpreter));
    return JSI_LOAD(flag_at) && fetch(in, interpreter + (uintptr_t)JSI_LOAD(flag_at), sizeof(int)) == 1;
}

static void *main_state;

void jsi_note_main_python_thread(void) {
    if (jsi_python.layout) JSI_STORE(main_state, jsi_python.own_state());
}

void jsi_copy_python_moment(bool of_main, uint32_t depth, uint8_t scratch[JSI_PYTHON_SCRATCH_BYTES],
                            jsi_python_moment *moment) {
    const jsi_python_layout *layout = jsi_python.layout;
    reader in = {scratch, 0, false};
    moment->depth = 0;
    const void *state = !layout ? NULL : of_main ? JSI_LOAD(main_state) : jsi_python.own_state();
    if (!state) return;
    uintptr_t holder = (uintptr_t)state, interpreter = word_at(&in, holder, INTERPRETER_AT);
    if (layout->frame_holder != JSI_PYTHON_NONE) holder = word_at(&in, holder, layout->frame_holder);
    uintptr_t frame = word_at(&in, holder, layout->current_frame);
    for (int steps = 0; frame && moment->depth < depth && steps < 2 * JSI_MAX_PYTHON_DEPTH; steps++) {
        uintptr_t code = word_at(&in, frame, layout->code) & ~(uintptr_t)TAG_BITS;
        uint64_t position = word_at(&in, frame, layout->position);
        bool has_owner = layout->owner != JSI_PYTHON_NONE;
        bool is_mark = has_owner && fetch(&in, frame + (uintptr_t)layout->owner, 1) >= FIRST_FOREIGN_OWNER;
        bool is_entry =
            layout->entry_flag == JSI_PYTHON_NONE ? !has_owner : fetch(&in, frame + (uintptr_t)layout->entry_flag, 1);
        frame = word_at(&in, frame, layout->caller);
        if (in.failed) break;
        if (is_mark && moment->depth) moment->frames[moment->depth - 1].is_entry = true;
        if (is_mark) continue;
        moment->frames[moment->depth].code = code;
        moment->frames[moment->depth].position_bytes =
            (int32_t)(layout->position_bytes ? position * (uint64_t)layout->position_bytes
                                             : position - code - (uintptr_t)layout->instructions);
        moment->frames[moment->depth++].is_entry = is_entry;
    }
    moment->whole = !frame && !in.failed;
    moment->collects_garbage = collects_garbage(&in, interpreter);
}
