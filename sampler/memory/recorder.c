/* Samples allocations on the program's threads, and hands the accounts' sums to the helper. */
#include "sampler/calls/regions.h"
#include "sampler/core/notes.h"
#include "sampler/core/process.h"
#include "sampler/extension.h"
#include "sampler/memory/blocks.h"
#include "sampler/memory/hooks.h"
#include "sampler/memory/modules.h"
#include "sampler/unwind/here.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

enum {
    /* A sample each 256 KiB: a leak of 100 MB is then known to within 10%. */
    USUAL_LEVEL = 18,
    COARSEST_LEVEL = 31,
};
/* Samples and events need the rest of --budget. */
static const double BUDGET_SHARE = 0.5;
/* A burst of allocations, as at a program's start, may use this much time's budget at once. */
static const double SAVED_UP_NS = 5e9;

/* Nothing waits for another lock while it has this one, but for the allocator's own. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static jsi_heap_blocks accounts;
static uint64_t recording; /* counts them, since each numbers its paths afresh */
static uint64_t origin_ns, cost_ns;
static uint8_t level, coarsest_level_in_span;
static double credit_ns;

/* ---- On the program's threads ---- */

typedef struct {
    jsi_allocating_thread *thread;
    uint64_t began_ns;
    int saved_errno;
} visit;

static visit enter(jsi_allocating_thread *thread) {
    thread->busy = true;
    return (visit){thread, jsi_now_ns(), errno};
}

static void leave(visit ending) {
    JSI_SHARED_ADD(cost_ns, jsi_now_ns() - ending.began_ns);
    errno = ending.saved_errno;
    ending.thread->busy = false;
}

static void draw_unsampled_bytes(jsi_allocating_thread *thread) {
    thread->random = jsi_hash_pair(thread->random, 0) | 1;
    thread->level = JSI_LOAD(level);
    double uniform = (double)thread->random / 0x1p64;
    thread->unsampled_bytes = thread->level ? (size_t)ldexp(-log(uniform), thread->level) + 1 : 0;
}

/* A thread's first call comes here only because nothing was drawn for it yet. */
static bool is_sampled(jsi_allocating_thread *thread, size_t size) {
    if (thread->random) return true;
    thread->random = jsi_hash_pair(jsi_now_ns(), (uint64_t)jsi_thread_id());
    draw_unsampled_bytes(thread);
    if (size >= thread->unsampled_bytes) return true;
    thread->unsampled_bytes -= size;
    return false;
}

/* A slot that has filled up stays full. */
static void count_in_filter(uintptr_t block, int change) {
    uint8_t *slot = &jsi_heap.filter[jsi_filter_slot(block)];
    if (*slot != UINT8_MAX) JSI_STORE(*slot, (uint8_t)(*slot + change));
}

static uint64_t remove_block(uintptr_t block) {
    uint64_t entry = jsi_heap_blocks_remove(&accounts, block);
    if (entry) count_in_filter(block, -1);
    return entry;
}

/* True with the lock held, unless the path belongs to an earlier recording. */
static bool find_path_and_lock(void *caller, uint32_t *path) {
    uint64_t before = JSI_ACQUIRE(recording);
    *path = jsi_path_here((uintptr_t)caller, !(jsi_whose_code(caller) & JSI_IN_LIBC));
    pthread_mutex_lock(&lock);
    if (before == recording) return true;
    pthread_mutex_unlock(&lock);
    return false;
}

/* Neither the tool's blocks count, nor those that an allocator asks of itself for a call that was already seen. */
static bool is_for_the_program(void *caller) {
    unsigned code = jsi_whose_code(caller);
    return !(code & JSI_IN_TOOL) && code != JSI_IN_ALLOCATOR && !jsi_is_tool_at_work();
}

static void allocated(jsi_allocating_thread *thread, void *block, size_t size, void *caller) {
    if (!is_sampled(thread, size)) return;
    unsigned drawn_level = thread->level;
    draw_unsampled_bytes(thread);
    if (!jsi_is_measuring() || !is_for_the_program(caller)) return;
    visit inside = enter(thread);
    uint32_t path;
    if (find_path_and_lock(caller, &path)) {
        remove_block((uintptr_t)block); /* one that was freed by a way that nothing intercepts */
        if (jsi_heap_blocks_add(&accounts, (uintptr_t)block, size, drawn_level, path, inside.began_ns - origin_ns))
            count_in_filter((uintptr_t)block, 1);
        pthread_mutex_unlock(&lock);
    }
    leave(inside);
}

static uint64_t freeing(jsi_allocating_thread *thread, void *block) {
    visit inside = enter(thread);
    pthread_mutex_lock(&lock);
    uint64_t entry = remove_block((uintptr_t)block);
    pthread_mutex_unlock(&lock);
    leave(inside);
    return entry;
}

static void restore(jsi_allocating_thread *thread, void *block, uint64_t entry) {
    visit inside = enter(thread);
    pthread_mutex_lock(&lock);
    if (jsi_heap_blocks_restore(&accounts, (uintptr_t)block, entry)) count_in_filter((uintptr_t)block, 1);
    pthread_mutex_unlock(&lock);
    leave(inside);
}

static size_t in_whole_pages(size_t size) {
    size_t page = (size_t)getpagesize();
    return (size + page - 1) / page * page;
}

/* An allocator maps memory while it holds its own locks, and its blocks are counted anyway. */
static bool is_programs_mapping(void *start, void *caller) {
    return !(jsi_whose_code(caller) & (JSI_IN_ALLOCATOR | JSI_IN_TOOL)) && !jsi_is_tool_at_work() &&
           in_whole_pages((uintptr_t)start) == (uintptr_t)start;
}

static void mapped(jsi_allocating_thread *thread, void *start, size_t size, void *caller) {
    if (!jsi_is_measuring() || !is_programs_mapping(start, caller)) return;
    visit inside = enter(thread);
    uint32_t path;
    if (find_path_and_lock(caller, &path)) {
        jsi_heap_blocks_map(&accounts, (uintptr_t)start, in_whole_pages(size), path, inside.began_ns - origin_ns);
        pthread_mutex_unlock(&lock);
    }
    leave(inside);
}

static bool unmapping(jsi_allocating_thread *thread, void *start, size_t size, void *caller) {
    if (!is_programs_mapping(start, caller)) return false;
    visit inside = enter(thread);
    pthread_mutex_lock(&lock);
    bool any = jsi_heap_blocks_unmap(&accounts, (uintptr_t)start, in_whole_pages(size));
    pthread_mutex_unlock(&lock);
    leave(inside);
    return any;
}

static const jsi_heap_hooks hooks = {allocated, freeing, restore, mapped, unmapping};

/* ---- On the helper ---- */

/* The accounts' own memory must not lead back to them. */
static void lock_accounts(void) {
    jsi_heap.calling_thread()->busy = true;
    pthread_mutex_lock(&lock);
}

static void unlock_accounts(void) {
    pthread_mutex_unlock(&lock);
    jsi_heap.calling_thread()->busy = false;
}

static void begin(void) {
    if (!jsi_survey_modules())
        jsi_take_note(jsi_self.rank == 0 ? JSI_NOTE_ALOUD : 0,
                      "the program has a malloc linked into it, whose blocks --memory cannot see; link that allocator "
                      "as a shared library");
    lock_accounts();
    if (accounts.blocks.entries) memset(jsi_heap.filter, 0, sizeof jsi_heap.filter);
    jsi_heap_blocks_free(&accounts);
    JSI_RELEASE(recording, recording + 1);
    origin_ns = jsi_self.origin_ns;
    JSI_STORE(level, coarsest_level_in_span = jsi_self.settings.full ? 0 : USUAL_LEVEL);
    credit_ns = BUDGET_SHARE * jsi_self.settings.budget * SAVED_UP_NS;
    JSI_STORE(cost_ns, 0);
    unlock_accounts();
    JSI_RELEASE(jsi_heap.hooks, &hooks);
}

/* Each level halves the number of samples, once the gaps between them are longer than the blocks. */
static void keep_to_budget(double spent_ns, double length_ns) {
    double share = BUDGET_SHARE * jsi_self.settings.budget, allowed_ns = share * length_ns;
    credit_ns = JSI_MIN(credit_ns + allowed_ns - spent_ns, share * SAVED_UP_NS);
    double wanted = level;
    if (credit_ns < 0 && spent_ns > allowed_ns / 2) wanted += ceil(log2(2 * spent_ns / allowed_ns));
    if (credit_ns > 0 && spent_ns < allowed_ns / 2) wanted--;
    JSI_STORE(level, (uint8_t)jsi_clamp(wanted, USUAL_LEVEL, COARSEST_LEVEL));
    coarsest_level_in_span = JSI_MAX(coarsest_level_in_span, level);
}

static void close_epoch(jsi_epoch *epoch) {
    uint64_t spent_ns = JSI_TAKE(cost_ns);
    epoch->metrics[JSI_TOOL_NS] += spent_ns;
    if (level && jsi_self.settings.budget > 0)
        keep_to_budget((double)spent_ns, (double)JSI_MAX(epoch->end_ns - epoch->begin_ns, 1));
}

static void summarise(jsi_buffer *out, uint64_t begin_ns, uint64_t end_ns, bool consume) {
    static jsi_heap_record summary;
    summary.begin_ns = begin_ns;
    summary.end_ns = end_ns;
    summary.level = coarsest_level_in_span;
    if (consume) coarsest_level_in_span = level;
    lock_accounts();
    jsi_heap_blocks_summarise(&accounts, &summary, consume);
    if (accounts.out_of_accounts)
        jsi_take_note(0, "the table of allocation sites filled up; further sites are shown as (unknown)");
    if (accounts.out_of_room)
        jsi_take_note(JSI_NOTE_DATA_LOST,
                      "there were too many blocks to follow, and some are missing from live memory");
    unlock_accounts();
    if (summary.sites.count) jsi_write_heap(out, &summary);
}

static void end(void) { JSI_RELEASE(jsi_heap.hooks, NULL); }

static void resume_in_child(void) {
    end();
    unlock_accounts();
}

__attribute__((constructor)) static void join_recorder(void) {
    static const jsi_extension extension = {
        .begin = begin, .close_epoch = close_epoch, .summarise = summarise, .end = end};
    jsi_survey_modules();
    pthread_atfork(lock_accounts, unlock_accounts, resume_in_child);
    jsi_add_extension(&extension);
}
