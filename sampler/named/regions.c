#include "sampler/named/regions.h"

#include "base/text.h"
#include "format/files.h"
#include "sampler/calls/calls.h"
#include "sampler/calls/regions.h"
#include "sampler/core/process.h"

#include <errno.h>
#include <pthread.h>

/* Beyond this many, names that differ only in their numbers are taken together. */
enum { UNFOLDED_REGIONS = JSI_MAX_REGIONS * 3 / 4 };

jsi_named_region jsi_named_regions[1 << JSI_REGION_BITS];
jsi_region_thread *jsi_region_threads[JSI_MAX_REGION_THREADS];
uint32_t jsi_named_region_count;
jsi_region_troubles jsi_region_trouble;

static pthread_key_t thread_end;
static bool has_thread_end;
static __thread struct {
    jsi_region_thread *thread;
    bool was_refused;
} own __attribute__((tls_model("initial-exec")));

/* Of a name that is too long: between characters, and with room for a mark. */
static int cut_length(const char *name) {
    int length = (int)strnlen(name, sizeof jsi_named_regions->name - sizeof "...12345678");
    while (length && (name[length] & 0xc0) == 0x80) length--;
    return length;
}

static uint32_t find_or_add(uint32_t parent, const char *name, uint64_t name_key, uint32_t most_regions) {
    uint64_t key = (name_key + 2 * (uint64_t)parent) | 1;
    for (uint32_t tries = 0; tries < JSI_COUNT(jsi_named_regions); tries++) {
        uint32_t at = (jsi_slot(key, JSI_REGION_BITS) + tries) % JSI_COUNT(jsi_named_regions);
        jsi_named_region *region = &jsi_named_regions[at];
        uint64_t holder = JSI_LOAD(region->key);
        if (JSI_LIKELY(holder == key)) return at;
        if (holder || !at) continue;
        if (JSI_LOAD(jsi_named_region_count) >= most_regions) return 0;
        if (!__atomic_compare_exchange_n(&region->key, &holder, key, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
            if (holder == key) return at;
            continue;
        }
        JSI_SHARED_ADD(jsi_named_region_count, 1);
        region->parent = parent;
        if (!jsi_print(region->name, sizeof region->name, "%s", name))
            jsi_print(region->name, sizeof region->name, "%.*s...%08x", cut_length(name), name, (unsigned)name_key);
        JSI_RELEASE(region->is_ready, true);
        return at;
    }
    return 0;
}

/* Out of line, for its buffer. */
static __attribute__((noinline)) uint32_t find_folded(uint32_t parent, const char *name) {
    static const char others[] = "(other regions)";
    char folded[sizeof jsi_named_regions->name];
    JSI_STORE(jsi_region_trouble.has_too_many_names, true);
    jsi_print(folded, sizeof folded, "%s", name);
    jsi_fold_numbers(folded);
    uint32_t region = find_or_add(parent, folded, jsi_hash_text(folded, 0), JSI_MAX_REGIONS - 1);
    if (region || strcmp(jsi_named_regions[parent].name, others) == 0) return region ? region : parent;
    return find_or_add(parent, others, jsi_hash_text(others, 0), UINT32_MAX);
}

static void change_to(jsi_region_thread *thread, uint32_t region, uint64_t ticks) {
    thread->calls.region = region;
    JSI_STORE(thread->history[thread->changes % JSI_REGION_HISTORY], ticks << JSI_REGION_BITS | region);
    JSI_RELEASE(thread->changes, thread->changes + 1);
}

static void leave_down_to(jsi_region_thread *thread, uint32_t depth) {
    uint64_t ticks = jsi_ticks();
    for (uint32_t at = thread->depth; at-- > depth;)
        if (!thread->open[at].is_repeat)
            JSI_ADD(thread->sums[thread->open[at].region].clock, 2 * jsi_measured_ticks(ticks) - 1);
    JSI_STORE(thread->depth, depth);
    change_to(thread, depth ? thread->open[depth - 1].region : 0, ticks);
}

static void release_thread(void *argument) {
    jsi_region_thread *thread = argument;
    JSI_STORE(thread->depth, JSI_MIN(thread->depth, JSI_MAX_REGION_DEPTH));
    leave_down_to(thread, 0);
    own.thread = NULL;
    jsi_locals.region_calls = NULL;
    JSI_RELEASE(thread->id, 0);
}

static void prepare(void) {
    jsi_clock_choose();
    has_thread_end = pthread_key_create(&thread_end, release_thread) == 0;
}

static jsi_region_thread *claim_place(jsi_region_thread **place) {
    jsi_region_thread *thread = JSI_ACQUIRE(*place);
    if (thread) return __sync_bool_compare_and_swap(&thread->id, 0, jsi_thread_id()) ? thread : NULL;
    if (!(thread = calloc(1, sizeof *thread))) return NULL;
    thread->id = jsi_thread_id();
    if (__sync_bool_compare_and_swap(place, NULL, thread)) return thread;
    free(thread);
    return NULL;
}

static __attribute__((noinline)) jsi_region_thread *adopt_thread(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (own.was_refused) return NULL;
    int saved_errno = errno;
    pthread_once(&once, prepare);
    for (size_t i = 0; !own.thread && i < JSI_MAX_REGION_THREADS; i++) own.thread = claim_place(&jsi_region_threads[i]);
    if (own.thread) {
        if (has_thread_end) pthread_setspecific(thread_end, own.thread);
        jsi_locals.region_calls = &own.thread->calls;
        JSI_STORE(jsi_locals.thread->short_cycles, 0);
    } else {
        JSI_STORE(jsi_region_trouble.has_too_many_threads, own.was_refused = true);
    }
    errno = saved_errno;
    return own.thread;
}

void jsi_enter_region(const char *name) {
    jsi_region_thread *thread = JSI_LIKELY(own.thread) ? own.thread : adopt_thread();
    if (!thread) return;
    if (!name) name = "(no name)";
    uint32_t depth = thread->depth, parent = thread->calls.region;
    if (depth >= JSI_MAX_REGION_DEPTH) {
        JSI_STORE(jsi_region_trouble.is_unbalanced, true);
        JSI_STORE(thread->depth, depth + (depth < UINT32_MAX));
        return;
    }
    uint64_t name_key = jsi_hash_text(name, 0), ticks = jsi_ticks();
    bool recurses = depth && thread->open[depth - 1].name_key == name_key;
    uint32_t region = recurses ? parent : find_or_add(parent, name, name_key, UNFOLDED_REGIONS);
    if (JSI_UNLIKELY(!region)) region = find_folded(parent, name);
    jsi_region_sums *sums = &thread->sums[region];
    jsi_open_region *open = &thread->open[depth];
    open->name_key = name_key;
    open->is_repeat = sums->clock & 1;
    JSI_STORE(open->began_ticks, ticks);
    JSI_STORE(open->region, region);
    JSI_RELEASE(thread->depth, depth + 1);
    JSI_ADD(sums->count, jsi_ticks_are_measured());
    if (!open->is_repeat) JSI_ADD(sums->clock, 1 - 2 * jsi_measured_ticks(ticks));
    change_to(thread, region, ticks);
}

void jsi_leave_region(const char *name) {
    jsi_region_thread *thread = own.thread;
    uint32_t depth = thread ? thread->depth : 0;
    if (depth > JSI_MAX_REGION_DEPTH) {
        JSI_STORE(thread->depth, depth - 1);
        return;
    }
    if (depth && name)
        for (uint64_t name_key = jsi_hash_text(name, 0); depth && thread->open[depth - 1].name_key != name_key;)
            depth--;
    if ((!depth || depth != thread->depth) && !own.was_refused) JSI_STORE(jsi_region_trouble.is_unbalanced, true);
    if (depth) leave_down_to(thread, depth - 1);
}
