#include "sampler/unwind/unwind.h"

#include "base/hash.h"
#include "sampler/core/process.h"
#include "sampler/system/python_layout.h"
#include "sampler/unwind/live.h"
#include "sampler/unwind/rules.h"

#include <signal.h>
#include <ucontext.h>

/* The linker gives the bounds of JSI_WRAPS_CALLS. */
extern const char calls_begin[] __asm__("__start_jsi_calls"), calls_end[] __asm__("__stop_jsi_calls");

enum { RULE_BITS = 12, RULE_WAYS = 4, FOREIGN_STACK_BYTES = 16384, OWN_STACK_BYTES = 1 << 17 };

typedef struct {
    uintptr_t address;
    jsi_raw_frame frame;
    jsi_rule rule;
} known_address;

typedef struct {
    known_address found;
    bool trusts_new_modules;
    size_t position;
} search;

static known_address addresses[(1 << RULE_BITS) + RULE_WAYS];
static unsigned evictions;
static unsigned long long unloads, unloads_at_last_lot;
static bool lot_is_settled, addresses_used;
static size_t lasting_modules; /* those that were loaded before recording began */

static void forget_addresses(void) {
    if (addresses_used) memset(addresses, 0, sizeof addresses);
    addresses_used = false;
}

static int note_unloads(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)size, (void)unused;
    if (module->dlpi_subs != unloads) forget_addresses();
    unloads = module->dlpi_subs;
    return 1;
}

static int count_module(struct dl_phdr_info *module, size_t size, void *unused) {
    (void)size, (void)unused;
    unloads_at_last_lot = module->dlpi_subs;
    lasting_modules++;
    return 0;
}

void jsi_unwind_reset(void) {
    forget_addresses();
    lasting_modules = 0;
    dl_iterate_phdr(count_module, NULL);
}

void jsi_unwind_begin_lot(void) {
    dl_iterate_phdr(note_unloads, NULL);
    lot_is_settled = unloads == unloads_at_last_lot;
    unloads_at_last_lot = unloads;
    jsi_forget_live_words();
}

static int study_if_inside(struct dl_phdr_info *module, size_t size, void *argument) {
    search *wanted = argument;
    known_address *found = &wanted->found;
    (void)size;
    wanted->position++;
    if (!jsi_module_holds(module, found->address, 1)) return 0;
    found->frame.module = jsi_name_module(module, wanted->trusts_new_modules || wanted->position <= lasting_modules);
    if (!found->frame.module.id) return 1;
    found->frame.offset = found->address - module->dlpi_addr;
    found->frame.module.wraps_mpi |= found->address - (uintptr_t)calls_begin < (uintptr_t)(calls_end - calls_begin);
    found->frame.is_python_loop = found->address >= jsi_python.loop_begin && found->address < jsi_python.loop_end;
    found->rule = jsi_rule_learn(module, found->address);
    return 1;
}

static search *wanted_aside;

static void study_aside(void) { dl_iterate_phdr(study_if_inside, wanted_aside); }

/* libunwind needs some KB, which a thread of the program may not have. No handler of the program's runs meanwhile. */
static void study_on_own_stack(search *wanted) {
    static _Alignas(16) char stack[OWN_STACK_BYTES];
    static ucontext_t aside, back;
    wanted_aside = wanted;
    if (getcontext(&aside) != 0) return;
    aside.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    aside.uc_link = &back;
    sigfillset(&aside.uc_sigmask);
    makecontext(&aside, study_aside, 0);
    swapcontext(&back, &aside);
    wanted_aside = NULL;
}

static known_address look_up(uintptr_t address, bool trusts_new_modules) {
    known_address *ways = &addresses[jsi_slot(address, RULE_BITS)], *place = &ways[evictions++ % RULE_WAYS];
    for (size_t i = RULE_WAYS; i-- > 0;) {
        if (ways[i].address == address) return ways[i];
        if (!ways[i].address) place = &ways[i];
    }
    search wanted = {.found.address = address, .trusts_new_modules = trusts_new_modules};
    study_on_own_stack(&wanted);
    if (wanted.found.frame.module.id) *place = wanted.found;
    addresses_used = true;
    return wanted.found;
}

typedef struct {
    const jsi_thread_moment *stack;
    bool trusts_new_modules, may_leave_copy;
    uintptr_t first; /* frames before the one that returns there are left out, if there is such a frame */
    uintptr_t registers[JSI_BASES];
    bool left_copy;
    uintptr_t last_slot, last_return; /* the outermost return address in the copy, and where it lies */
} walker;

static uintptr_t address_of(const walker *at, jsi_recipe recipe) {
    return at->registers[recipe.base] + (uintptr_t)(intptr_t)recipe.offset;
}

/* 0 where the recipe needs what is not known. The stack is the program's, in whose frames sanitizers have no say. */
__attribute__((no_sanitize("address", "thread"))) static uintptr_t follow(walker *at, jsi_recipe recipe) {
    const jsi_thread_moment *stack = at->stack;
    if (!at->registers[recipe.base]) return 0;
    uintptr_t value = address_of(at, recipe), offset = value - stack->sp;
    if (!recipe.loads) return value;
    if (value < stack->sp || offset % sizeof value) return 0;
    if (offset < stack->size && stack->size - offset >= sizeof value)
        return *(const uintptr_t *)(const void *)(stack->bytes + offset);
    at->left_copy = true;
    return at->may_leave_copy ? jsi_live_word(value) : 0;
}

static uintptr_t follow_frame_pointer(walker *at, jsi_recipe recipe) {
    /* After an epilogue's pop the tables still point at the saved value, which is back in its register. */
    bool popped = recipe.loads && recipe.base == JSI_BASE_SP && address_of(at, recipe) < at->stack->sp;
    return popped ? at->registers[JSI_BASE_FP] : follow(at, recipe);
}

/* The function may have returned since the copy, and another have been called in its place. */
static bool is_its_caller(const walker *at, uintptr_t return_address, uintptr_t function) {
    uintptr_t called = jsi_called_from(return_address);
    return called ? called == function : at->last_slot && jsi_live_word(at->last_slot) == at->last_return;
}

static void walk(walker at, jsi_frames *frames) {
    uintptr_t *registers = at.registers, address = at.stack->ip;
    uint32_t copied_depth = JSI_MAX_DEPTH;
    uint64_t last_copied = 0, callers = 0;
    registers[JSI_BASE_SP] = at.stack->sp;
    registers[JSI_BASE_FP] = at.stack->fp;
    registers[JSI_BASE_LINK] = at.stack->link;
    frames->depth = 0;
    frames->whole = false;
    while (address && frames->depth < JSI_MAX_DEPTH) {
        known_address here = look_up(address, at.trusts_new_modules);
        if (at.first && address == at.first - 1) frames->depth = at.first = 0;
        frames->frames[frames->depth++] = here.frame;
        frames->whole = here.rule.kind == JSI_FRAME_OUTERMOST;
        if (frames->whole || here.rule.kind == JSI_FRAME_UNKNOWN) break;
        uintptr_t function = address - here.rule.into_function_bytes;
        uintptr_t sp = registers[JSI_BASE_CALLER_SP] = follow(&at, here.rule.sp);
        address = follow(&at, here.rule.ip);
        if (sp < registers[JSI_BASE_SP] || !address) break;
        if (at.left_copy && copied_depth == JSI_MAX_DEPTH) {
            copied_depth = frames->depth;
            last_copied = jsi_hash_pair(function, sp);
            if (!is_its_caller(&at, address, function)) break;
        }
        if (at.left_copy) callers = jsi_hash_pair(callers, address);
        at.last_slot = here.rule.ip.loads ? address_of(&at, here.rule.ip) : 0;
        at.last_return = address;
        registers[JSI_BASE_FP] = follow_frame_pointer(&at, here.rule.fp);
        registers[JSI_BASE_SP] = sp;
        registers[JSI_BASE_LINK] = 0;
        /* A return address may already belong to the next line or function; an interrupted one does not. */
        address -= here.rule.kind != JSI_FRAME_SIGNAL;
    }
    /* What lies beyond the copy counts only if it leads to the stack's end, and does not come and go. */
    if (frames->whole && at.left_copy) frames->whole = jsi_callers_are_steady(last_copied, callers);
    if (!frames->whole) frames->depth = JSI_MIN(frames->depth, copied_depth);
}

void jsi_unwind_copy(const jsi_thread_moment *stack, jsi_frames *frames) {
    walk((walker){stack, lot_is_settled, .may_leave_copy = true}, frames);
}

static void drop_tool_frames(jsi_frames *frames) {
    uint32_t count = 0;
    while (count < frames->depth && frames->frames[count].module.is_tool) count++;
    frames->depth -= count;
    memmove(frames->frames, frames->frames + count, frames->depth * sizeof *frames->frames);
}

static __attribute__((noinline)) void walk_here(uintptr_t return_address, uintptr_t stack_low, uintptr_t stack_high,
                                                jsi_frames *frames) {
    static _Alignas(uintptr_t) uint8_t copy[FOREIGN_STACK_BYTES];
    jsi_thread_moment stack = {0};
#if defined(__x86_64__)
    __asm__ volatile("mov %%rbp, %2; lea 0(%%rip), %0; mov %%rsp, %1" : "=r"(stack.ip), "=r"(stack.sp), "=r"(stack.fp));
#else
    __asm__ volatile("mov %2, x29; adr %0, .; mov %1, sp" : "=r"(stack.ip), "=r"(stack.sp), "=r"(stack.fp));
#endif
    /* A coroutine's stack ends who knows where, so it is read through the kernel. */
    bool own_stack = stack.sp >= stack_low && stack.sp < stack_high;
    stack.bytes = own_stack ? (const uint8_t *)stack.sp : copy;
    stack.size = own_stack ? stack_high - stack.sp : jsi_copy_memory(copy, stack.sp, sizeof copy);
    dl_iterate_phdr(note_unloads, NULL);
    walk((walker){&stack, true, .first = return_address}, frames);
}

void jsi_unwind_here(uintptr_t return_address, uintptr_t stack_low, uintptr_t stack_high, jsi_frames *frames) {
    walk_here(return_address, stack_low, stack_high, frames);
    drop_tool_frames(frames);
    if (!frames->depth && return_address)
        walk((walker){&(jsi_thread_moment){.ip = return_address - 1}, .trusts_new_modules = true}, frames);
}

bool jsi_may_be_under_wrapper(uintptr_t return_address, uintptr_t stack_low, uintptr_t stack_high) {
    static jsi_frames frames;
    walk_here(return_address, stack_low, stack_high, &frames);
    return !frames.whole || jsi_has_wrapper_frame(&frames);
}
