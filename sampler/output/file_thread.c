#include "sampler/output/file_thread.h"

#include "base/say.h"
#include "base/text.h"
#include "sampler/core/process.h"
#include "sampler/output/host_writer.h"
#include "sampler/system/usage.h"
#include "settings/launcher.h"
#include "settings/run_folder.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

enum { SETTLE = 1, LISTEN = 2, STOP = 4, DISCARD = 8 };

static const uint64_t CHECK_EVERY_NS = JSI_S;

static void publish(uint32_t *word, uint32_t value) {
    JSI_RELEASE(*word, value);
    jsi_wake_all(word);
}

static void list_for_report(const jsi_file_thread *self) {
    char link[PATH_MAX];
    if (self->report_list[0] &&
        jsi_print(link, sizeof link, "%s/%s", self->report_list, jsi_base_name(self->to.folder)))
        (void)!symlink(self->to.folder, link);
}

static bool settle(jsi_file_thread *self) {
    bool made = jsi_settle(&self->to);
    if (made && !self->to.took_anothers_word) list_for_report(self);
    return made;
}

/* A provisional run's folder goes when a descendant calls MPI_Init. Any other was deleted by mistake, which one rank
 * tells. Returns when to look again. */
static uint64_t check_folder(jsi_file_thread *self) {
    if (self->state != JSI_FOLDER_OPEN || jsi_self.is_in_store ||
        (self->to.rank.rank != 0 && !jsi_is_provisional(&self->to)))
        return UINT64_MAX;
    if (jsi_now_ns() < self->check_at_ns) return self->check_at_ns;
    if (access(self->to.folder, F_OK) != 0 && (errno == ENOENT || errno == ESTALE)) {
        if (!jsi_is_provisional(&self->to))
            jsi_say("warning: %s has been deleted. The program goes on, but its measurement is lost", self->to.folder);
        publish(&self->state, JSI_FOLDER_GONE);
    }
    return self->check_at_ns = jsi_now_ns() + CHECK_EVERY_NS;
}

/* The last rank keeps symbols too, as it may run another program. */
static uint64_t do_chores(jsi_file_thread *self) {
    uint64_t wake_ns = check_folder(self);
    bool keeps = jsi_self.settings.keep_symbols &&
                 (self->to.rank.rank == 0 || self->to.rank.rank + 1 == self->to.rank.rank_count);
    if (!keeps || self->state != JSI_FOLDER_OPEN) return wake_ns;
    uint64_t step_ns = jsi_keeper_step(&self->keeper, self->to.folder);
    jsi_usage_of_writer_changed();
    return JSI_MIN(wake_ns, step_ns);
}

static bool keeps_writing(void *argument, uint64_t *wake_ns) {
    jsi_file_thread *self = argument;
    *wake_ns = do_chores(self);
    return !(JSI_ACQUIRE(self->requests) & STOP);
}

static void write_for_host(jsi_file_thread *self) {
    int listener = jsi_local_socket();
    bool listens = bind(listener, (const struct sockaddr *)&self->address, sizeof self->address) == 0 &&
                   listen(listener, SOMAXCONN) == 0;
    JSI_STORE(self->is_writing, listens);
    __atomic_fetch_and(&self->requests, ~(uint32_t)LISTEN, __ATOMIC_ACQ_REL);
    jsi_wake_all(&self->requests);
    if (listens)
        jsi_write_for_host(listener, self->to.stem, keeps_writing, self);
    else
        close(listener);
    JSI_STORE(self->is_writing, false);
}

static void serve(jsi_file_thread *self) {
    uint32_t requests;
    while (!((requests = JSI_ACQUIRE(self->requests)) & STOP)) {
        if (requests & SETTLE && self->state == JSI_FOLDER_UNSETTLED) {
            self->check_at_ns = jsi_now_ns() + CHECK_EVERY_NS;
            publish(&self->state, settle(self) ? JSI_FOLDER_OPEN : JSI_FOLDER_GONE);
            jsi_ring_helper();
        } else if (requests & LISTEN) {
            write_for_host(self);
        } else {
            jsi_wait_while(&self->requests, requests, do_chores(self));
        }
    }
    jsi_keeper_stop(&self->keeper);
    self->check_at_ns = 0;
    if (!(requests & DISCARD))
        check_folder(self);
    else if (self->state != JSI_FOLDER_UNSETTLED || !self->to.provisional_is_unmade)
        jsi_remove_serial_run(self->to.provisional);
}

static void *run(void *argument) {
    jsi_file_thread *self = argument;
    JSI_STORE(jsi_self.own_threads[1], jsi_thread_id());
    pthread_setname_np(pthread_self(), "jsi-writer");
    self->has_own_files = jsi_leave_program_files();
    publish(&self->ready, 1);
    if (self->has_own_files) serve(self);
    publish(&self->done, 1);
    return NULL;
}

bool jsi_file_thread_start(jsi_file_thread *thread) {
    pthread_t started;
    return jsi_start_thread(&started, run, thread) && pthread_detach(started) == 0;
}

static void request(jsi_file_thread *thread, uint32_t what) {
    if (~__atomic_fetch_or(&thread->requests, what, __ATOMIC_ACQ_REL) & what) jsi_wake_all(&thread->requests);
}

void jsi_file_thread_settle(jsi_file_thread *thread) { request(thread, SETTLE); }

/* The answer comes at once, unless the thread is stuck in looking at the folder. */
void jsi_file_thread_listen(jsi_file_thread *thread, const struct sockaddr_un *address) {
    const uint64_t deadline_ns = jsi_now_ns() + 20 * JSI_MS;
    if (JSI_ACQUIRE(thread->requests) & LISTEN || JSI_LOAD(thread->is_writing)) return;
    thread->address = *address;
    request(thread, LISTEN);
    for (uint32_t now; (now = JSI_ACQUIRE(thread->requests)) & LISTEN && jsi_now_ns() < deadline_ns;)
        jsi_wait_while(&thread->requests, now, deadline_ns);
}

void jsi_file_thread_stop(jsi_file_thread *thread, bool discard, uint64_t deadline_ns) {
    request(thread, STOP | (discard ? DISCARD : 0));
    /* A writer sleeps on its sockets. */
    if (JSI_LOAD(thread->is_writing)) {
        int bell = jsi_local_socket();
        (void)!connect(bell, (const struct sockaddr *)&thread->address, sizeof thread->address);
        close(bell);
    }
    jsi_wait_until_set(&thread->done, deadline_ns);
}
