#include "pmpi/freed.h"

#include "base/map.h"
#include "pmpi/lock.h"
#include "sampler/calls/calls.h"
#include "sampler/calls/edges.h"

#include <errno.h>
#include <pthread.h>

/* A handle is forgotten once so many others have been freed and not given out again. */
enum { REMEMBERED_HANDLES = 1000 };
/* A callback may free a handle under a lock of MPI's own, for which a holder is waiting. */
static const uint64_t PATIENCE_NS = 200 * JSI_MS;

static pthread_rwlock_t holders = PTHREAD_RWLOCK_INITIALIZER;
static jsi_map newer, older; /* the numbers, from 1 */

static bool others_may_be_calling(void) {
    const jsi_thread *first = jsi_first_thread();
    return jsi_threads_call_at_once && first && (first->next || first != jsi_locals.thread);
}

void jsi_leave_behind(uintptr_t handle, uint64_t number) {
    if (!others_may_be_calling()) return;
    int saved_errno = errno;
    jsi_lock_tables();
    if (newer.count == REMEMBERED_HANDLES) {
        jsi_map_free(&older);
        older = newer;
        newer = (jsi_map){0};
    }
    jsi_map_put(&newer, handle, number + 1);
    jsi_unlock_tables();
    struct timespec deadline = jsi_timespec(jsi_clock_ns(CLOCK_REALTIME) + PATIENCE_NS);
    if (pthread_rwlock_timedwrlock(&holders, &deadline) == 0) pthread_rwlock_unlock(&holders);
    errno = saved_errno;
}

void jsi_handle_is_new(uintptr_t handle) {
    jsi_lock_tables();
    jsi_map_remove(&newer, handle);
    jsi_map_remove(&older, handle);
    jsi_unlock_tables();
}

void jsi_hold_handles(void) {
    if (jsi_threads_call_at_once) pthread_rwlock_rdlock(&holders);
}

void jsi_release_handles(void) {
    if (jsi_threads_call_at_once) pthread_rwlock_unlock(&holders);
}

bool jsi_was_left_behind(uintptr_t handle, uint64_t *number) {
    jsi_lock_tables();
    uint64_t found = jsi_map_get(&newer, handle);
    if (!found) found = jsi_map_get(&older, handle);
    jsi_unlock_tables();
    if (found) *number = found - 1;
    return found;
}

static uint64_t ask_size(MPI_Datatype type) {
    MPI_Count size = 0;
    return type != MPI_DATATYPE_NULL && PMPI_Type_size_x(type, &size) == MPI_SUCCESS && size > 0 ? (uint64_t)size : 0;
}

bool jsi_size_of_type(MPI_Datatype type, uint64_t *size_bytes) {
    jsi_hold_handles();
    bool exists = !jsi_was_left_behind((uintptr_t)type, size_bytes);
    if (exists) *size_bytes = ask_size(type);
    jsi_release_handles();
    return exists;
}

void jsi_freeing_type(const MPI_Datatype *type) {
    if (type && others_may_be_calling()) jsi_leave_behind((uintptr_t)*type, ask_size(*type));
}

void jsi_type_made(const MPI_Datatype *type) { jsi_handle_is_new((uintptr_t)*type); }
