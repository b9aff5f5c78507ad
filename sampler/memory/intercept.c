/* Stands in front of the malloc family and mmap. Every call goes on, unchanged, to the function that the program would
 * have reached, and no block is enlarged or marked, so any allocator works. */
#include "sampler/memory/intercept.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

JSI_EXPORT jsi_heap_junction jsi_heap;
__thread jsi_allocating_thread jsi_allocating __attribute__((tls_model("initial-exec")));

#define INTERCEPTED(X)                                                                                                 \
    X(malloc)                                                                                                          \
    X(calloc)                                                                                                          \
    X(realloc) X(posix_memalign) X(aligned_alloc) X(memalign) X(valloc) X(pvalloc) X(mmap) X(munmap) X(mremap) X(free)

#define DECLARE(name) __typeof__(name) *next_##name;
static struct { INTERCEPTED(DECLARE) } real;

static jsi_allocating_thread *calling_thread(void) { return &jsi_allocating; }

/* False for a call from within dlsym, which copes with being refused memory. `free` is found last. */
static bool find_real_functions(void) {
    if (JSI_LIKELY(JSI_ACQUIRE(real.next_free))) return true;
    if (jsi_allocating.busy) return false;
    jsi_allocating.busy = true;
#define FIND(name) JSI_RELEASE(real.next_##name, (__typeof__(real.next_##name))dlsym(RTLD_NEXT, #name));
    INTERCEPTED(FIND)
    JSI_STORE(jsi_heap.next_malloc, (void *)real.next_malloc);
    JSI_STORE(jsi_heap.calling_thread, calling_thread);
    jsi_allocating.busy = false;
    return true;
}

__attribute__((constructor)) static void find_early(void) { find_real_functions(); }

bool jsi_is_allocators_own(void *function) {
    Dl_info its, allocator;
    return find_real_functions() && dladdr(function, &its) && dladdr(jsi_heap.next_malloc, &allocator) &&
           its.dli_fbase == allocator.dli_fbase;
}

static const jsi_heap_hooks *recorder(void) { return jsi_allocating.busy ? NULL : JSI_ACQUIRE(jsi_heap.hooks); }

void *jsi_offer_block(void *block, size_t size, void *caller) {
    const jsi_heap_hooks *hooks = recorder();
    if (hooks && block) hooks->allocated(&jsi_allocating, block, size, caller);
    return block;
}

uint64_t jsi_withdraw_block(void *block) {
    const jsi_heap_hooks *hooks = recorder();
    return hooks && block ? hooks->freeing(&jsi_allocating, block) : 0;
}

/* ---- Blocks. A thread has bytes to spend only after a slow call, so the fast path finds its function. ---- */

static __attribute__((noinline)) void *malloc_slowly(size_t size, void *caller) {
    return find_real_functions() ? jsi_offer_block(real.next_malloc(size), size, caller) : NULL;
}

JSI_EXPORT void *malloc(size_t size) {
    return jsi_goes_unsampled(size) ? real.next_malloc(size) : malloc_slowly(size, JSI_CALLER);
}

static __attribute__((noinline)) void free_slowly(void *block) {
    if (!find_real_functions()) return;
    jsi_withdraw_block(block);
    real.next_free(block);
}

JSI_EXPORT void free(void *block) {
    __typeof__(free) *next = JSI_LOAD(real.next_free);
    if (jsi_may_be_sampled(block) || JSI_UNLIKELY(!next))
        free_slowly(block);
    else
        next(block);
}

#define ALLOCATE(size, call)                                                                                           \
    (jsi_goes_unsampled(size) ? (call) : find_real_functions() ? jsi_offer_block(call, size, JSI_CALLER) : NULL)

JSI_EXPORT void *calloc(size_t count, size_t size) { return ALLOCATE(count * size, real.next_calloc(count, size)); }
JSI_EXPORT void *memalign(size_t unit, size_t size) { return ALLOCATE(size, real.next_memalign(unit, size)); }
JSI_EXPORT void *aligned_alloc(size_t unit, size_t size) { return ALLOCATE(size, real.next_aligned_alloc(unit, size)); }
JSI_EXPORT void *valloc(size_t size) { return ALLOCATE(size, real.next_valloc(size)); }
JSI_EXPORT void *pvalloc(size_t size) { return ALLOCATE(size, real.next_pvalloc(size)); }

JSI_EXPORT int posix_memalign(void **block, size_t unit, size_t size) {
    if (jsi_goes_unsampled(size)) return real.next_posix_memalign(block, unit, size);
    int failure = find_real_functions() ? real.next_posix_memalign(block, unit, size) : ENOMEM;
    if (!failure) jsi_offer_block(*block, size, JSI_CALLER);
    return failure;
}

/* The old block is withdrawn first: once it is free, another thread may be given its address. */
JSI_EXPORT void *realloc(void *old, size_t size) {
    uint64_t entry = jsi_may_be_sampled(old) ? jsi_withdraw_block(old) : 0;
    void *block = ALLOCATE(size, real.next_realloc(old, size));
    const jsi_heap_hooks *hooks = entry && size && !block ? recorder() : NULL;
    if (hooks) hooks->restore(&jsi_allocating, old, entry);
    return block;
}

/* ---- Mappings. An allocator may map memory before anything else has run, and must not be led into dlsym. ---- */

JSI_EXPORT void *mmap(void *wish, size_t size, int protection, int flags, int file, off_t offset) {
    const jsi_heap_hooks *hooks = recorder();
    void *start = JSI_ACQUIRE(real.next_mmap)
                      ? real.next_mmap(wish, size, protection, flags, file, offset)
                      : (void *)syscall(SYS_mmap, wish, size, (long)protection, (long)flags, (long)file, offset);
    if (!hooks || start == MAP_FAILED) return start;
    if (flags & MAP_FIXED) hooks->unmapping(&jsi_allocating, start, size, JSI_CALLER);
    if (flags & MAP_ANONYMOUS && protection != PROT_NONE) hooks->mapped(&jsi_allocating, start, size, JSI_CALLER);
    return start;
}

JSI_EXPORT __typeof__(mmap64) mmap64 __attribute__((alias("mmap")));

JSI_EXPORT int munmap(void *start, size_t size) {
    const jsi_heap_hooks *hooks = recorder();
    if (hooks) hooks->unmapping(&jsi_allocating, start, size, JSI_CALLER);
    return JSI_ACQUIRE(real.next_munmap) ? real.next_munmap(start, size) : (int)syscall(SYS_munmap, start, size);
}

JSI_EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    void *wish = flags & ~MREMAP_MAYMOVE ? va_arg(rest, void *) : NULL;
    va_end(rest);
    const jsi_heap_hooks *hooks = recorder();
    void *start = JSI_ACQUIRE(real.next_mremap) ? real.next_mremap(old, old_size, size, flags, wish)
                                                : (void *)syscall(SYS_mremap, old, old_size, size, (long)flags, wish);
    if (hooks && start != MAP_FAILED && hooks->unmapping(&jsi_allocating, old, old_size, JSI_CALLER))
        hooks->mapped(&jsi_allocating, start, size, JSI_CALLER);
    return start;
}
