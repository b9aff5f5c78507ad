#include "sampler/helper/helper.h"

#include "base/say.h"
#include "format/writer.h"
#include "sampler/calls/marks.h"
#include "sampler/calls/peers.h"
#include "sampler/calls/regions.h"
#include "sampler/core/notes.h"
#include "sampler/core/process.h"
#include "sampler/extension.h"
#include "sampler/health/connection.h"
#include "sampler/helper/detail.h"
#include "sampler/helper/groups.h"
#include "sampler/helper/state.h"
#include "sampler/output/journal.h"
#include "sampler/output/sender.h"
#include "sampler/system/competitors.h"
#include "sampler/system/counters.h"
#include "sampler/system/probe.h"
#include "sampler/system/usage.h"
#include "sampler/unwind/rules.h"
#include "selector/straggler.h"
#include "selector/watch.h"

#include <inttypes.h>
#include <unistd.h>

/* With the writer's short wait, a kill then loses less than a second. */
static const uint64_t SAVE_EVERY_NS = 8 * JSI_EPOCH_NS;
/* While calls go untimed, none that lasts this long is missed. */
static const uint64_t PING_EVERY_NS = 10 * JSI_MS;
/* Time enough for a running thread to answer a ping. */
static const uint64_t ANSWER_NS = 2 * JSI_MS;
/* A helper that wakes this late, beyond its wait for a core, was stopped with the whole process. */
static const uint64_t HALT_NS = 2 * JSI_EPOCH_NS;
/* With no budget the helper waits this long for the writer, and the program for the helper, before detail is lost. */
static const uint64_t PATIENCE_NS = JSI_S;

typedef struct {
    jsi_assignment *assignment;
    jsi_queue queue;
    jsi_journal journal;
    jsi_sender sender;
    jsi_buffer names;
    unsigned attributes_sent;
    bool out_of_patience, has_announced, knows_gpu_driver;

    jsi_epoch epoch;
    bool halted; /* in this epoch */
    uint64_t next_epoch_ns, next_save_ns, runtimes_due_ns;
    jsi_usage usage;
    jsi_tally tally;
    jsi_budget budget;
    jsi_detail detail;
    jsi_watch watch;
    jsi_straggler straggler;
    jsi_competitors competitors;
    jsi_threads threads;
    jsi_buffer later_attributes;
    jsi_groups groups;
    jsi_progress progress;
} helper;

void jsi_helper_ask_to_end(jsi_assignment *assignment, jsi_ending ending, uint32_t code, uint64_t deadline_ns) {
    uint64_t none = 0, verdict = UINT64_C(1) << 63 | (uint64_t)ending << 32 | code;
    JSI_STORE(assignment->deadline_ns, deadline_ns);
    __atomic_compare_exchange_n(&assignment->verdict, &none, verdict, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED);
    jsi_ring_helper();
}

/* Epochs and saves fall at the same moments on all ranks. */
static uint64_t next_multiple(uint64_t after_ns, uint64_t step_ns) {
    return after_ns + step_ns - (jsi_self.origin_unix_ns + after_ns) % step_ns;
}

static jsi_folder_state folder_state(const helper *self) { return JSI_ACQUIRE(self->sender.files->state); }

static jsi_call_kind kind_of(uint32_t site) { return jsi_site_by_id(site)->kind; }

static void record_epoch(helper *self, jsi_epoch *epoch, uint64_t now_ns) {
    jsi_tally_close(&self->tally, &self->budget, epoch);
    jsi_extensions_close_epoch(epoch);
    jsi_detail_close_epoch(&self->detail, epoch);
    jsi_progress_update(&self->progress, &self->tally, &self->threads, epoch);

    uint32_t threads_before = self->threads.working;
    jsi_threads_watch(&self->threads, epoch, &self->later_attributes);
    if (self->threads.working > JSI_MAX(threads_before, 1) || now_ns >= self->runtimes_due_ns ||
        self->knows_gpu_driver != jsi_has_gpu_driver()) {
        self->knows_gpu_driver = jsi_has_gpu_driver();
        jsi_describe_runtimes(&self->later_attributes);
        self->runtimes_due_ns = 4 * now_ns;
    }

    jsi_epoch of_main;
    jsi_edge_sum step;
    const jsi_epoch *watched = jsi_epoch_of_main_thread(epoch, &step, &of_main) ? &of_main : epoch;
    jsi_verdict verdict = jsi_watch_epoch(&self->watch, watched, jsi_computing_for_ns(&self->tally, now_ns));
    if (verdict.promote && jsi_self.settings.promote) jsi_detail_promote(&self->detail, now_ns, JSI_PROMOTION_NS);
    if (jsi_self.settings.promote && jsi_self.rank_count > 1 && !(epoch->flags & JSI_EPOCH_SELECTED) &&
        now_ns >= self->detail.promoted_until_ns && jsi_straggler_epoch(&self->straggler, epoch, kind_of))
        jsi_detail_promote(&self->detail, now_ns, JSI_STRAGGLER_PROMOTION_NS);
    if (folder_state(self) == JSI_FOLDER_OPEN &&
        jsi_groups_wants_tracing(&self->groups, self->sender.files->to.folder, epoch))
        self->detail.joined = true;
    jsi_competitors_watch(&self->competitors, epoch, &self->journal.records);
    jsi_journal_add(&self->journal, epoch, verdict.departure);
}

static void close_epoch(helper *self, uint64_t now_ns) {
    jsi_epoch *epoch = &self->epoch;
    *epoch = (jsi_epoch){.begin_ns = epoch->end_ns, .end_ns = now_ns, .edges = epoch->edges};
    epoch->edges.count = 0;
    if (self->halted) epoch->flags |= JSI_EPOCH_HALTED;
    self->halted = false;
    jsi_usage_read(&self->usage, epoch);
    jsi_counters_read(epoch);
    jsi_probe_collect(epoch);
    jsi_collect_marks(&self->journal.records);
    /* A region's last events are counted now, since the next epoch may have no measured time. */
    if (!jsi_is_measuring()) jsi_detail_tend(&self->detail, now_ns);
    if (jsi_regions_trim(epoch)) record_epoch(self, epoch, now_ns);
    epoch->end_ns = now_ns;
    self->next_epoch_ns = next_multiple(now_ns + JSI_EPOCH_NS / 10, JSI_EPOCH_NS);
}

/* Attributes go twice, so that one damaged chunk does not leave the rank without a host or settings. */
static void post_names(helper *self, uint64_t now_ns) {
    jsi_buffer *attributes = &self->assignment->attributes;
    jsi_buffer_clear(&self->names);
    if (self->attributes_sent++ < 2) jsi_put_bytes(&self->names, attributes->items, attributes->count);
    jsi_put_bytes(&self->names, self->later_attributes.items, self->later_attributes.count);
    if (self->attributes_sent >= 2) jsi_buffer_clear(&self->later_attributes);
    jsi_detail_describe(&self->detail, &self->names);
    jsi_names_lock();
    jsi_collect_names(&self->names);
    jsi_names_unlock();
    jsi_queue_add_records(&self->queue, JSI_CHUNK_NAMES, &self->names, now_ns);
}

static void announce_run(helper *self) {
    if (!self->has_announced)
        jsi_announce_run(self->sender.files->to.folder, self->assignment->serial ? "traced" : "tracing");
    self->has_announced = true;
}

static void deliver(helper *self) {
    if (folder_state(self) == JSI_FOLDER_GONE) jsi_queue_remove(&self->queue, self->queue.chunks.count);
    if (folder_state(self) != JSI_FOLDER_OPEN) return;
    if (!self->assignment->serial) announce_run(self);
    bool waits = jsi_self.settings.budget == 0 && !self->out_of_patience;
    self->out_of_patience =
        !jsi_sender_deliver(&self->sender, JSI_DETAIL_BACKLOG_BYTES - 1, waits ? jsi_now_ns() + PATIENCE_NS : 0);
}

/* A job that may yet turn out too short writes nothing, as long as there is room to wait. */
static void settle_if_long_enough(helper *self, uint64_t now_ns) {
    self->queue.is_held &= now_ns < jsi_self.min_length_ns && self->queue.chunks.count < JSI_DETAIL_BACKLOG_BYTES / 2;
    if (!self->queue.is_held) jsi_file_thread_settle(self->sender.files);
}

static void post_detail(helper *self, uint64_t now_ns) {
    jsi_buffer *payload = jsi_detail_take(&self->detail, now_ns);
    post_names(self, now_ns);
    if (payload->count && !jsi_queue_add(&self->queue, JSI_CHUNK_DETAIL, payload, now_ns, false))
        jsi_take_note(JSI_NOTE_DATA_LOST, "writing fell behind, and some samples and events were dropped");
    jsi_buffer_clear(payload);
    jsi_detail_mind_size(&self->detail, self->queue.logged_bytes, now_ns);
    settle_if_long_enough(self, now_ns);
}

static void summarise_span(jsi_buffer *out, uint64_t begin_ns, uint64_t end_ns, bool consume) {
    jsi_summarise_traffic(out, begin_ns, end_ns, consume);
    jsi_extensions_summarise(out, begin_ns, end_ns, consume);
}

static void save(helper *self, uint64_t now_ns, uint64_t verdict) {
    jsi_state state = {
        .time_ns = now_ns, .ending = (jsi_ending)(verdict >> 32 & 0xff), .ending_code = (uint32_t)verdict};
    jsi_progress_describe(&self->progress, &self->tally, &self->detail.sampling, &state);
    post_detail(self, now_ns);
    jsi_collect_notes(&self->journal.records);
    jsi_journal_save(&self->journal, summarise_span, &state, verdict != 0);
    self->next_save_ns = next_multiple(now_ns, SAVE_EVERY_NS);
    jsi_usage_take_own_delay(&self->usage); /* so that old waits excuse no later halt */
}

static bool was_withdrawn(const helper *self) {
    return JSI_LOAD(self->assignment->discard) || (self->assignment->serial && folder_state(self) == JSI_FOLDER_GONE);
}

/* An epoch ends where the helper begins or ends a rest, so that the OS' metrics for a long region are its own. */
static void follow_regions(helper *self, uint64_t now_ns) {
    if (jsi_regions_rest(now_ns)) {
        jsi_detail_rest(&self->detail, JSI_MIN(jsi_region_ended_ns(), now_ns));
        close_epoch(self, now_ns);
    }
    if (!jsi_regions_wake_up()) return;
    jsi_detail_resume(&self->detail, now_ns);
    close_epoch(self, jsi_read_time_ns());
    jsi_regions_awake();
}

/* A process that was stopped in an untimed call has not booked that time yet, and it would land in later epochs. */
static void catch_up_after_a_stop(helper *self) {
    uint64_t now_ns = jsi_read_time_ns();
    if (!self->tally.thinning || now_ns < self->next_epoch_ns + JSI_EPOCH_NS) return;
    jsi_ping_threads(&self->tally);
    jsi_sleep_until(now_ns + ANSWER_NS);
}

/* Returns when to come again, or 0 for never. */
static uint64_t do_round(helper *self) {
    catch_up_after_a_stop(self);
    jsi_extensions_welcome();
    follow_regions(self, jsi_read_time_ns());
    uint64_t now_ns = jsi_read_time_ns();
    if (now_ns >= self->next_epoch_ns) close_epoch(self, now_ns);
    uint64_t wake_ns = jsi_detail_tend(&self->detail, now_ns);
    if (self->epoch.end_ns >= self->next_save_ns) {
        if (was_withdrawn(self)) return 0;
        save(self, jsi_read_time_ns(), 0);
    } else if (jsi_detail_is_full(&self->detail)) {
        post_detail(self, jsi_read_time_ns());
    }
    deliver(self);
    if (self->sender.requested_ms) {
        jsi_detail_trace_for(&self->detail, now_ns, JSI_TAKE(self->sender.requested_ms) * JSI_MS);
        wake_ns = now_ns;
    }
    jsi_ping_threads(&self->tally);
    if (self->tally.thinning || (folder_state(self) == JSI_FOLDER_OPEN && jsi_sender_is_behind(&self->sender)))
        wake_ns = JSI_MIN(wake_ns, now_ns + PING_EVERY_NS);
    return JSI_MIN(wake_ns, self->next_epoch_ns);
}

static void rest_until(helper *self, uint64_t wake_ns) {
    uint64_t due_ns = JSI_MAX(wake_ns, jsi_read_time_ns());
    jsi_sleep_until(wake_ns);
    uint64_t late_ns = jsi_minus_or_zero(jsi_read_time_ns(), due_ns);
    if (late_ns > HALT_NS) self->halted |= late_ns > HALT_NS + jsi_usage_take_own_delay(&self->usage);
}

static void describe_error(helper *self, uint64_t now_ns) {
    const jsi_assignment *assignment = self->assignment;
    if (!assignment->error[0]) return;
    jsi_buffer_clear(&self->names);
    jsi_write_attribute(&self->names, JSI_KEY_ERROR, assignment->error);
    if (assignment->failed_call[0]) jsi_write_attribute(&self->names, JSI_KEY_FAILED_CALL, assignment->failed_call);
    jsi_queue_add_records(&self->queue, JSI_CHUNK_NAMES, &self->names, now_ns);
}

/* The file thread looks only now and then, and a launcher ends just after its ranks have removed its folder. */
static bool is_still_wanted(const helper *self) {
    const jsi_destination *to = &self->sender.files->to;
    return !self->assignment->serial || to->provisional_is_unmade || access(to->wanted, F_OK) == 0;
}

/* Other ranks may have lasted just long enough, or have had no room to wait. */
static bool is_too_short(helper *self, uint64_t now_ns) {
    if (now_ns >= JSI_MIN(jsi_self.min_length_ns / 2, JSI_S) && self->queue.is_held &&
        access(self->sender.files->to.wanted, F_OK) == 0)
        self->queue.is_held = false;
    return self->queue.is_held && now_ns < jsi_self.min_length_ns;
}

static void finish(helper *self) {
    jsi_assignment *assignment = self->assignment;
    jsi_extensions_welcome();
    jsi_extensions_end();
    jsi_regions_end();
    uint64_t now_ns = jsi_read_time_ns();
    jsi_detail_end(&self->detail, now_ns);
    if (is_too_short(self, now_ns)) return;
    self->usage.is_ending = true;
    close_epoch(self, now_ns);
    describe_error(self, now_ns);
    if (assignment->serial && is_still_wanted(self)) jsi_note_unmeasured_children();
    save(self, now_ns, JSI_ACQUIRE(assignment->verdict));
    const uint64_t margin_ns = 100 * JSI_MS, deadline_ns = JSI_LOAD(assignment->deadline_ns) - margin_ns;
    bool in_time = jsi_wait_until_set(&assignment->files->state, deadline_ns);
    if (in_time && (folder_state(self) != JSI_FOLDER_OPEN || !is_still_wanted(self))) return;
    if (in_time) announce_run(self);
    if (!in_time || !jsi_sender_deliver(&self->sender, 0, deadline_ns))
        jsi_say("warning: the end of rank %" PRIu32 " could not be written to %s in time", jsi_self.rank,
                in_time ? assignment->files->to.folder : assignment->files->to.wanted);
}

static void begin(helper *self, jsi_assignment *assignment) {
    *self = (helper){.assignment = assignment, .budget = jsi_budget_start(jsi_self.settings.budget)};
    self->queue.header = assignment->files->to.rank;
    self->queue.is_held = true;
    self->straggler.has_slow_calls = jsi_self.is_worker;
    self->progress.asleep_in_calls = jsi_self.is_worker; /* until a look shows otherwise */
    self->journal = (jsi_journal){.queue = &self->queue, .max_size_bytes = jsi_self.settings.max_size_bytes};
    self->sender = (jsi_sender){.queue = &self->queue, .files = assignment->files};
    self->next_epoch_ns = next_multiple(JSI_EPOCH_NS / 10, JSI_EPOCH_NS);
    /* A rank saves its first epoch at once, so that an early kill leaves a run that opens. */
    self->next_save_ns = assignment->serial ? next_multiple(SAVE_EVERY_NS / 4, SAVE_EVERY_NS) : 1;
    jsi_rules_prepare();
    jsi_usage_open(&self->usage);
    jsi_counters_open();
    jsi_regions_begin();
    jsi_extensions_begin();
    jsi_detail_begin(&self->detail, &self->budget, assignment->trigger, !assignment->serial);
}

/* What the program need not wait for. */
static void settle_in(helper *self) {
    jsi_assignment *assignment = self->assignment;
    if (!assignment->serial) settle_if_long_enough(self, 0);
    jsi_cgroup_open(&self->usage.cgroup);
    jsi_describe_process(assignment->mpi[0] ? assignment->mpi : NULL, &self->usage.cgroup, &assignment->attributes);
    jsi_detail_tend(&self->detail, jsi_read_time_ns());
}

static void clean_up(helper *self) {
    jsi_regions_awake();
    jsi_detail_free(&self->detail);
    jsi_counters_close();
    jsi_usage_close(&self->usage);
    jsi_sender_disconnect(&self->sender);
    jsi_journal_free(&self->journal);
    jsi_queue_free(&self->queue);
    jsi_tally_free(&self->tally);
    jsi_watch_free(&self->watch);
    jsi_threads_free(&self->threads);
    free(self->later_attributes.items);
    free(self->names.items);
    free(self->epoch.edges.items);
}

static void signal_program(uint32_t *word) {
    JSI_RELEASE(*word, 1);
    jsi_wake_all(word);
}

void *jsi_helper_run(void *argument) {
    static helper self; /* too large for the stack */
    jsi_assignment *assignment = argument;
    JSI_STORE(jsi_self.own_threads[0], jsi_thread_id());
    pthread_setname_np(pthread_self(), "jsi-helper");
    if (jsi_leave_program_files() && jsi_wait_until_set(&assignment->files->ready, UINT64_MAX) &&
        assignment->files->has_own_files) {
        begin(&self, assignment);
        signal_program(&assignment->ready);
        settle_in(&self);
        for (uint64_t wake_ns; !JSI_ACQUIRE(assignment->verdict) && (wake_ns = do_round(&self));)
            rest_until(&self, wake_ns);
        if (was_withdrawn(&self))
            jsi_extensions_end();
        else
            finish(&self);
        clean_up(&self);
    } else if (jsi_self.rank == 0) {
        jsi_say("warning: this system allows neither close_range nor unshare, so the recorder's files would not be "
                "safe from the program. The program goes on unmeasured");
    }
    /* A rank's recording begins without waiting for the provisional one's files. */
    bool discard = JSI_LOAD(assignment->discard);
    jsi_file_thread_stop(assignment->files, discard, discard ? 0 : jsi_now_ns() + JSI_S / 2);
    signal_program(&assignment->done);
    signal_program(&assignment->ready);
    return NULL;
}
