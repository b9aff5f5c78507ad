#include "sampler/unwind/live.h"

#include "base/hash.h"
#include "sampler/core/process.h"

/* Each change of callers doubles the lots that are asked for. */
enum { WORD_BITS = 7, FRAME_BITS = 9, FIRST_LOTS = 3, MOST_DOUBLINGS = 20 };

static struct { uintptr_t address, value; } words[1 << WORD_BITS];

static struct {
    uint64_t frame, callers;
    uint32_t lot, lots, changes;
} frames[1 << FRAME_BITS];
static uint32_t lot;

uintptr_t jsi_live_word(uintptr_t address) {
    __typeof__(*words) *word = &words[jsi_slot(address, WORD_BITS)];
    if (word->address != address && jsi_copy_memory(&word->value, address, sizeof word->value) != sizeof word->value)
        word->value = 0;
    word->address = address;
    return word->value;
}

void jsi_forget_live_words(void) {
    memset(words, 0, sizeof words);
    lot++;
}

bool jsi_callers_are_steady(uint64_t frame, uint64_t callers) {
    __typeof__(*frames) *seen = &frames[jsi_slot(frame, FRAME_BITS)];
    if (seen->frame != frame) *seen = (__typeof__(*frames)){frame, callers, .lot = lot};
    if (seen->callers != callers)
        *seen = (__typeof__(*frames)){frame, callers, lot, 0, JSI_MIN(seen->changes + 1, MOST_DOUBLINGS)};
    seen->lots += seen->lot != lot;
    seen->lot = lot;
    return seen->lots >= (uint32_t)FIRST_LOTS << seen->changes;
}

#if defined(__x86_64__)
enum { CALL = 0xe8, CALL_THROUGH_SLOT = 0x15ff, JUMP_THROUGH_SLOT = 0x25ff, BOUND_PREFIX = 0xf2 };
static const uint32_t END_BRANCH = 0xfa1e0ff3;

/* Of an instruction that ends at `next` with a distance. */
static uintptr_t aim_of(uintptr_t next) { return next + (uintptr_t)(int32_t)jsi_live_word(next - sizeof(int32_t)); }

uintptr_t jsi_called_from(uintptr_t return_address) {
    uintptr_t code = jsi_live_word(return_address - 6), target = aim_of(return_address), stub = target;
    if ((uint16_t)code == CALL_THROUGH_SLOT) return jsi_live_word(target);
    if ((uint8_t)(code >> 8) != CALL) return 0;
    if ((uint32_t)jsi_live_word(stub) == END_BRANCH) stub += sizeof END_BRANCH;
    if ((uint8_t)jsi_live_word(stub) == BOUND_PREFIX) stub++;
    return (uint16_t)jsi_live_word(stub) == JUMP_THROUGH_SLOT ? jsi_live_word(aim_of(stub + 6)) : target;
}
#else
uintptr_t jsi_called_from(uintptr_t return_address) {
    const uint32_t branch_with_link = 0x25, instruction = (uint32_t)jsi_live_word(return_address - 4);
    return instruction >> 26 == branch_with_link ? return_address - 4 + (uintptr_t)((int32_t)(instruction << 6) >> 4)
                                                 : 0;
}
#endif
