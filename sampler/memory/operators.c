/* Stands in front of C++'s new and delete. The usual ones call malloc and free, and are counted there. Allocators such
 * as jemalloc bring their own, which do not, and those are counted here. */
#include "sampler/memory/intercept.h"

#include <dlfcn.h>
#include <stdlib.h>

/* By their mangled names. After the size or the block come at most two words, which are passed on unread. */
/* clang-format off */
#define NEWS(X) \
    X(_Znwm) X(_Znam) X(_ZnwmRKSt9nothrow_t) X(_ZnamRKSt9nothrow_t) X(_ZnwmSt11align_val_t) \
    X(_ZnamSt11align_val_t) X(_ZnwmSt11align_val_tRKSt9nothrow_t) X(_ZnamSt11align_val_tRKSt9nothrow_t)
#define DELETES(X) \
    X(_ZdlPv) X(_ZdaPv) X(_ZdlPvm) X(_ZdaPvm) X(_ZdlPvRKSt9nothrow_t) X(_ZdaPvRKSt9nothrow_t) \
    X(_ZdlPvSt11align_val_t) X(_ZdaPvSt11align_val_t) X(_ZdlPvmSt11align_val_t) X(_ZdaPvmSt11align_val_t) \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t) X(_ZdaPvSt11align_val_tRKSt9nothrow_t)
/* clang-format on */

typedef void *new_operator(size_t, uintptr_t, uintptr_t);
typedef void delete_operator(void *, uintptr_t, uintptr_t);

typedef struct {
    void *next;
    bool counted_here;
} real_operator;

static void *library_of(void *address) {
    Dl_info module;
    return dladdr(address, &module) ? dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

/* Python, for one, loads C++ in local scope. The first such caller's operators then serve all, so that they match. */
static void *find_in_local_scope(const char *name, void *caller) {
    static void *first;
    void *found = JSI_ACQUIRE(first) ? dlsym(first, name) : NULL;
    if (found) return found;
    void *const candidates[] = {library_of(caller), dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD),
                                dlopen("libc++abi.so.1", RTLD_LAZY | RTLD_NOLOAD)};
    for (size_t i = 0; i < JSI_COUNT(candidates) && !found; i++) {
        found = candidates[i] ? dlsym(candidates[i], name) : NULL;
        if (found == dlsym(RTLD_DEFAULT, name)) found = NULL;
        if (found && !JSI_ACQUIRE(first)) JSI_RELEASE(first, candidates[i]);
    }
    return found;
}

/* For a caller whose C++ library cannot be found: a tail call hides who the caller is. */
static void *plain_new(size_t size, uintptr_t second, uintptr_t third) {
    const uintptr_t largest_alignment = 1 << 16;
    void *block = NULL;
    (void)third;
    bool could_be_alignment = second > sizeof block && second <= largest_alignment && !(second & (second - 1));
    return posix_memalign(&block, JSI_MAX(could_be_alignment ? second : 0, _Alignof(max_align_t)), size) ? NULL : block;
}

static void plain_delete(void *block, uintptr_t second, uintptr_t third) {
    (void)second, (void)third;
    free(block);
}

static __attribute__((noinline)) void find(real_operator *wanted, const char *name, void *last_resort, void *caller) {
    void *next = dlsym(RTLD_NEXT, name);
    if (!next) {
        next = find_in_local_scope(name, caller);
        dlerror(); /* what was not found here is none of the program's business */
    }
    JSI_STORE(wanted->counted_here, next && jsi_is_allocators_own(next));
    JSI_RELEASE(wanted->next, next ? next : last_resort);
}

#define DEFINE_NEW(name)                                                                                               \
    JSI_EXPORT void *name(size_t size, uintptr_t second, uintptr_t third) {                                            \
        static real_operator real;                                                                                     \
        if (JSI_UNLIKELY(!JSI_ACQUIRE(real.next))) find(&real, #name, (void *)plain_new, JSI_CALLER);                  \
        new_operator *next = (new_operator *)real.next;                                                                \
        if (!real.counted_here || jsi_goes_unsampled(size)) return next(size, second, third);                          \
        return jsi_offer_block(next(size, second, third), size, JSI_CALLER);                                           \
    }

#define DEFINE_DELETE(name)                                                                                            \
    JSI_EXPORT void name(void *block, uintptr_t second, uintptr_t third) {                                             \
        static real_operator real;                                                                                     \
        if (JSI_UNLIKELY(!JSI_ACQUIRE(real.next))) find(&real, #name, (void *)plain_delete, JSI_CALLER);               \
        if (real.counted_here && jsi_may_be_sampled(block)) jsi_withdraw_block(block);                                 \
        ((delete_operator *)real.next)(block, second, third);                                                          \
    }

NEWS(DEFINE_NEW)
DELETES(DEFINE_DELETE)
