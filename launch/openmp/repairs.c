/* What needs no repair goes on as a tail call, since the runtime knows a construct by its return address. */
#include "launch/openmp/repairs.h"

#include "base/basics.h"
#include "base/linkage.h"

#include <dlfcn.h>
#include <string.h>

/* ---- A loop that counts an unsigned 64-bit variable down is skipped. With the same bits as signed ones it runs. ----
 */

#define ORDERABLE(X, prefix) X(prefix##static) X(prefix##dynamic) X(prefix##guided) X(prefix##runtime)
#define NONMONOTONIC(X) X(nonmonotonic_dynamic) X(nonmonotonic_guided) X(nonmonotonic_runtime)
#define SCHEDULES(X) ORDERABLE(X, ) ORDERABLE(X, ordered_) NONMONOTONIC(X) X(maybe_nonmonotonic_runtime)

/* After the step come at most three words, which are passed on unread. */
#define LOOP uint64_t first, uint64_t end, uint64_t step, void *fourth, void *fifth, void *sixth
#define PASS_LOOP first, end, step, fourth, fifth, sixth

#define DEFINE_LOOP(schedule)                                                                                          \
    static bool (*unsigned_##schedule)(bool upward, LOOP), (*signed_##schedule)(LOOP);                                 \
    static bool start_##schedule(bool upward, LOOP) {                                                                  \
        return upward ? unsigned_##schedule(upward, PASS_LOOP) : signed_##schedule(PASS_LOOP);                         \
    }
SCHEDULES(DEFINE_LOOP)

/* ---- A task whose `if` is false gets no copy of its arrays and C++ objects, and reads others' in their place. ---- */

#define TASK                                                                                                           \
    void (*run)(void *), void *data, void (*copy)(void *, void *), long size, long alignment, bool deferred,           \
        unsigned flags, void **dependences, int priority, void *event
#define PASS_TASK run, data, copy, size, alignment, deferred, flags, dependences, priority, event

static void (*next_task)(TASK);

static __attribute__((noinline)) void run_on_copy(TASK) {
    char room[size + alignment];
    void *original = data;
    data = room + -(uintptr_t)room % (uintptr_t)alignment;
    copy(data, original);
    copy = NULL;
    next_task(PASS_TASK);
}

/* It can also hang where tied and untied tasks wait for each other. gcc's runtime ties them all, as OpenMP allows. */
static void start_task(TASK) {
    const unsigned untied = 1;
    flags &= ~untied;
    (copy && !deferred ? run_on_copy : next_task)(PASS_TASK);
}

/* ---- Putting them in place ---- */

void *jsi_repaired_gomp_call(const jsi_import *import, void *unused) {
    const char *name = import->name;
    (void)unused;
#define MATCH_LOOP(schedule)                                                                                           \
    if (signed_##schedule && strcmp(name, "GOMP_loop_ull_" #schedule "_start") == 0) return (void *)start_##schedule;
    SCHEDULES(MATCH_LOOP)
    return strcmp(name, "GOMP_task") == 0 ? (void *)start_task : NULL;
}

void jsi_repair_gomp_calls(void) {
#define FIND_LOOP(schedule)                                                                                            \
    unsigned_##schedule = dlsym(RTLD_NEXT, "GOMP_loop_ull_" #schedule "_start");                                       \
    signed_##schedule = dlsym(RTLD_NEXT, "GOMP_loop_" #schedule "_start");
    SCHEDULES(FIND_LOOP)
    next_task = dlsym(RTLD_NEXT, "GOMP_task");
    dlerror();
    jsi_redirect_imports_at(NULL, jsi_repaired_gomp_call, NULL);
}
