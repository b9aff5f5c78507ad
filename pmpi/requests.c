#include "pmpi/requests.h"

#include "base/map.h"
#include "pmpi/lock.h"
#include "sampler/core/notes.h"

#include <errno.h>

jsi_request jsi_requests[1 << JSI_REQUEST_BITS];
uint32_t jsi_requests_in_doubt;

static jsi_map kept;

jsi_request *jsi_claim_request(uint64_t key) {
    jsi_request *entry = jsi_find_request(key);
    if (!entry) {
        jsi_lock_tables();
        /* An empty place, or else a finished request's, or else the first. */
        for (unsigned step = 0; step < JSI_MAX_PROBES && (!entry || JSI_LOAD(entry->key)); step++) {
            jsi_request *other = jsi_probe_requests(key, step);
            if (!entry || !JSI_LOAD(other->key) || (JSI_LOAD(entry->kind) && !JSI_LOAD(other->kind))) entry = other;
        }
        JSI_STORE(entry->key, key);
        jsi_unlock_tables();
    }
    jsi_settle_request(entry);
    return entry;
}

jsi_request jsi_peek_request(uint64_t key) {
    const jsi_request *entry = jsi_find_request(key);
    if (!entry) return (jsi_request){.key = key};
    return (jsi_request){.key = key,
                         .peer = JSI_LOAD(entry->peer),
                         .bytes = JSI_LOAD(entry->bytes),
                         .handle = JSI_LOAD(entry->handle),
                         .id = JSI_LOAD(entry->id),
                         .number = JSI_LOAD(entry->number),
                         .world_rank = JSI_LOAD(entry->world_rank),
                         .tag = JSI_LOAD(entry->tag),
                         .kind = JSI_LOAD(entry->kind),
                         .in_doubt = JSI_LOAD(entry->in_doubt)};
}

jsi_request jsi_take_request(uint64_t key) {
    jsi_request taken = jsi_peek_request(key), *entry = jsi_find_request(key);
    if (entry) jsi_settle_request(entry);
    return taken;
}

void jsi_forget_request(const MPI_Request *request) { jsi_take_request(jsi_request_key(*request)); }

void jsi_doubt_request(const MPI_Request *request) {
    jsi_request *entry = request ? jsi_find_request(jsi_request_key(*request)) : NULL;
    if (entry && !__atomic_exchange_n(&entry->in_doubt, true, __ATOMIC_RELAXED))
        JSI_SHARED_ADD(jsi_requests_in_doubt, 1);
}

jsi_request *jsi_kept_request(MPI_Request handle) {
    jsi_lock_tables();
    jsi_request *found = (jsi_request *)jsi_map_get(&kept, jsi_request_key(handle));
    jsi_unlock_tables();
    return found;
}

void jsi_keep_request(MPI_Request handle, jsi_request value) {
    int saved_errno = errno;
    jsi_forget_request(&handle);
    jsi_request *copy = jsi_kept_request(handle);
    if (!copy) copy = malloc(sizeof *copy);
    jsi_lock_tables();
    if (copy && jsi_map_put(&kept, jsi_request_key(handle), (uintptr_t)copy))
        *copy = value;
    else
        jsi_take_note(JSI_NOTE_DATA_LOST, "memory ran out, and some persistent messages were not counted");
    jsi_unlock_tables();
    errno = saved_errno;
}

/* The caller frees it. */
static jsi_request *take_kept(uint64_t key) {
    jsi_take_request(key);
    jsi_lock_tables();
    jsi_request *found = (jsi_request *)jsi_map_get(&kept, key);
    jsi_map_remove(&kept, key);
    jsi_unlock_tables();
    return found;
}

void jsi_move_request(uint64_t old_key, MPI_Request handle) {
    jsi_request *old = take_kept(old_key);
    if (old) jsi_keep_request(handle, *old);
    free(old);
}

void jsi_free_request(const MPI_Request *request) {
    if (request) free(take_kept(jsi_request_key(*request)));
}
