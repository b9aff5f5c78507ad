#include "sampler/recorder.h"

#include "base/linkage.h"
#include "base/say.h"
#include "base/text.h"
#include "sampler/calls/edges.h"
#include "sampler/calls/marks.h"
#include "sampler/calls/trace.h"
#include "sampler/core/notes.h"
#include "sampler/core/process.h"
#include "sampler/extension.h"
#include "sampler/files/collector.h"
#include "sampler/files/wrappers.h"
#include "sampler/health/collector.h"
#include "sampler/health/connection.h"
#include "sampler/helper/helper.h"
#include "sampler/helper/site.h"
#include "sampler/libraries/wrappers.h"
#include "sampler/named/collector.h"
#include "sampler/named/regions.h"
#include "sampler/python/merge.h"
#include "sampler/system/counters.h"
#include "sampler/system/python_layout.h"
#include "sampler/system/signals.h"
#include "sampler/unwind/rules.h"
#include "sampler/unwind/unwind.h"
#include "settings/launcher.h"
#include "settings/run_folder.h"

#include <errno.h>
#include <unistd.h>

/* A stalled file system may delay the end of the job by this much. Launchers follow SIGTERM with SIGKILL sooner. */
static const uint64_t EXIT_WAIT_NS = 3 * JSI_S, SIGNAL_WAIT_NS = JSI_S;

static jsi_assignment assignment;
static jsi_file_thread provisional_files, rank_files;
static pthread_t helper;
static bool helping, is_rank, is_stuck, provisional_is_unmade;
static jsi_ending exit_meaning = JSI_ENDED_EXITED;
static pthread_key_t first_thread_end;
static __thread bool locked_for_fork __attribute__((tls_model("initial-exec")));

static bool is_own_helper(void) { return JSI_ACQUIRE(helping) && getpid() == jsi_self.pid; }

/* Safe in a signal handler. */
static bool end_and_wait(jsi_ending ending, uint32_t code, uint64_t wait_ns) {
    uint64_t deadline_ns = jsi_now_ns() + wait_ns;
    jsi_helper_ask_to_end(&assignment, ending, code, deadline_ns);
    bool done = jsi_wait_until_set(&assignment.done, deadline_ns);
    jsi_say_waiting_lines();
    return done;
}

static void end_and_join(jsi_ending ending, uint32_t code) {
    if (!is_own_helper()) return;
    int saved_errno = errno;
    bool done = end_and_wait(ending, code, EXIT_WAIT_NS);
    if (JSI_TAKE(helping)) {
        if (done) pthread_join(helper, NULL);
        is_stuck = !done;
    }
    errno = saved_errno;
}

void jsi_stop_recording(jsi_ending ending, uint32_t code) {
    if (ending == JSI_ENDED_FINALIZED) jsi_extensions_finalizing();
    end_and_join(ending, code);
}

bool jsi_is_recording(void) { return is_own_helper(); }

void jsi_record_mpi_error(const char *function, const char *text) {
    static bool recorded;
    if (!is_own_helper() || __atomic_exchange_n(&recorded, true, __ATOMIC_ACQ_REL)) return;
    jsi_print(assignment.failed_call, sizeof assignment.failed_call, "%s", function ? function : "");
    jsi_print(assignment.error, sizeof assignment.error, "%s", text);
    end_and_join(JSI_ENDED_ABORTED, 0);
}

void jsi_record_exit_means(jsi_ending ending) { JSI_STORE(exit_meaning, ending); }

/* _exit may be called from a signal handler, so nothing is joined here. */
static void end_at_exit(int status) {
    jsi_ending ending = JSI_LOAD(exit_meaning);
    if (is_own_helper()) end_and_wait(ending, ending == JSI_ENDED_EXITED ? (uint8_t)status : 0, EXIT_WAIT_NS);
    jsi_say_waiting_lines();
}

static void end_by_signal(int number) {
    if (is_own_helper()) end_and_wait(JSI_ENDED_SIGNALLED, (uint32_t)number, SIGNAL_WAIT_NS);
}

static bool give_way(const char *reason) {
    if (!is_own_helper()) return false;
    jsi_take_note(JSI_NOTE_DATA_LOST, "the measurement ended early: %s", reason);
    end_and_join(JSI_ENDED_UNKNOWN, 0);
    return true;
}

/* A process lives until its last thread ends, and that must not be ours. */
static void first_thread_ends(void *unused) {
    (void)unused;
    give_way("the first thread called pthread_exit");
}

/* A serial recording that has come to count collectives is there to stay. */
static bool has_become_rank(void) { return is_rank || jsi_edges_are_counted(); }

void jsi_withdraw_serial(void) {
    if (has_become_rank() || !is_own_helper()) return;
    JSI_STORE(assignment.discard, true);
    end_and_join(JSI_ENDED_UNKNOWN, 0);
}

/* The helper holds the loader's lock only inside the names' lock, so a child inherits neither. */
static void prepare_to_fork(void) { locked_for_fork = jsi_names_lock_for_program(); }

static void resume_after_fork(void) {
    if (locked_for_fork) jsi_names_unlock();
}

static void resume_in_child(void) {
    jsi_trace_abandon();
    resume_after_fork();
}

static void prepare_once(void) {
    static bool prepared;
    if (!prepared) {
        pthread_atfork(prepare_to_fork, resume_after_fork, resume_in_child);
        pthread_key_create(&first_thread_end, first_thread_ends);
        jsi_add_extension(&jsi_files_extension);
        jsi_add_extension(&jsi_device_waits_extension);
        jsi_add_extension(&jsi_health_extension);
        jsi_add_extension(&jsi_named_regions_extension);
        prepared = true;
    }
    if (jsi_thread_id() == getpid()) pthread_setspecific(first_thread_end, &prepared);
    jsi_signals_watch_endings(end_by_signal);
}

static void copy_variable(const char *name, char *into, size_t size) {
    const char *value = getenv(name);
    jsi_print(into, size, "%s", value ? value : "");
}

/* Runs on the program's thread, the only one that may safely read the environment. */
static bool take_settings(uint32_t rank, uint32_t rank_count) {
    jsi_given given[JSI_OPTION_COUNT] = {0};
    jsi_error error;
    jsi_given_from_variables(given);
    jsi_settings_free(&jsi_self.settings);
    jsi_self = (jsi_process){.rank = rank, .rank_count = rank_count, .pid = getpid(), .main_thread = jsi_thread_id()};
    if (jsi_variable(JSI_SITE_VARIABLE)[0] && !jsi_take_site_settings(given)) return false;
    if (!jsi_settings_parse(given, &jsi_self.settings, &error)) {
        if (rank == 0) jsi_say("warning: %s. The program goes on unmeasured", error.text);
        return false;
    }
    free(assignment.attributes.items);
    assignment = (jsi_assignment){0};
    jsi_describe_options(given, &assignment.attributes);
    copy_variable(JSI_TRIGGER_VARIABLE, assignment.trigger, sizeof assignment.trigger);
    copy_variable(JSI_SERIAL_VARIABLE, jsi_self.job_mark, sizeof jsi_self.job_mark);
    jsi_self.launcher = jsi_launcher_name();
    jsi_print(jsi_self.job_id, sizeof jsi_self.job_id, "%s", jsi_scheduler_job());
    jsi_print(jsi_self.partition, sizeof jsi_self.partition, "%s", jsi_scheduler_partition());
    jsi_counters_configure(getenv(JSI_EVENTS_VARIABLE));
    jsi_forget_notes();
    jsi_find_python_layout();
    jsi_note_main_python_thread();
    if (!jsi_names_lock_for_program()) return false;
    jsi_forget_names();
    jsi_forget_python_frames();
    jsi_unwind_reset();
    jsi_names_unlock();
    return true;
}

static void wrap_present_modules(void) {
    jsi_wrap_file_calls();
    jsi_wrap_library_calls();
}

static bool start_threads(jsi_file_thread *files) {
    prepare_once();
    jsi_rules_allocate();
    jsi_clock_choose();
    jsi_while_nothing_loads(wrap_present_modules);
    jsi_look_for_gpu_driver(0);
    jsi_start_clock();
    assignment.files = files;
    copy_variable(JSI_SERIAL_VARIABLE, files->to.provisional, sizeof files->to.provisional);
    files->to.provisional_is_unmade = provisional_is_unmade;
    copy_variable(JSI_REPORT_VARIABLE, files->report_list, sizeof files->report_list);
    files->to.rank = (jsi_chunk_header){
        .rank = jsi_self.rank, .rank_count = jsi_self.rank_count, .origin_unix_ns = jsi_self.origin_unix_ns};
    if (!jsi_file_thread_start(files) || !jsi_start_thread(&helper, jsi_helper_run, &assignment)) {
        jsi_file_thread_stop(files, false, 0);
        jsi_say("warning: cannot start a thread. The program goes on unmeasured");
        return false;
    }
    JSI_RELEASE(helping, true);
    /* The program must not close a descriptor that the threads still share. A helper that is late catches up. */
    jsi_wait_until_set(&assignment.ready, jsi_now_ns() + EXIT_WAIT_NS);
    return !JSI_ACQUIRE(assignment.done);
}

static void record_serial(bool folder_is_unmade) {
    provisional_is_unmade = folder_is_unmade;
    uint32_t rank, rank_count;
    int saved_errno = errno;
    jsi_launcher_rank(&rank, &rank_count);
    if (take_settings(rank, rank_count)) {
        assignment.serial = true;
        copy_variable(JSI_SERIAL_VARIABLE, provisional_files.to.wanted, sizeof provisional_files.to.wanted);
        start_threads(&provisional_files);
    }
    errno = saved_errno;
}

void jsi_record_rank(uint32_t rank, uint32_t rank_count, const char *mpi, const jsi_wrappers *wrappers) {
    jsi_withdraw_serial();
    if (jsi_edges_are_counted()) jsi_edges_start(wrappers);
    if (has_become_rank()) return;
    is_rank = true;
    int saved_errno = errno;
    if (is_stuck) {
        jsi_say("warning: rank %u goes on unmeasured, because the recorder is held up", rank);
    } else if (rank_count > JSI_MAX_RANKS) {
        if (rank == 0) jsi_say("warning: a job of %u ranks is too large. The program goes on unmeasured", rank_count);
    } else if (take_settings(rank, rank_count)) {
        jsi_print(assignment.mpi, sizeof assignment.mpi, "%.*s", (int)strcspn(mpi, "\n,"), mpi);
        jsi_self.is_worker = !wrappers;
        if (jsi_self.is_worker && strtol(jsi_variable("GROUP_WORLD_SIZE"), NULL, 10) > 1)
            jsi_print(rank_files.to.host_place, sizeof rank_files.to.host_place, "%ld",
                      strtol(jsi_variable("GROUP_RANK"), NULL, 10));
        char *out = jsi_self.settings.out, absolute[PATH_MAX];
        if (jsi_absolute_folder(out, absolute)) out = absolute;
        if (jsi_self.is_in_store)
            jsi_print(out + strlen(out), PATH_MAX - strlen(out), "/" JSI_USER_PREFIX "%u", geteuid());
        if (!jsi_run_folder(out, rank_count, false, rank_files.to.wanted) && rank_count > 1)
            jsi_take_note(rank == 0 ? JSI_NOTE_ALOUD : 0,
                          "the launcher names no job, so each host writes a run of its own; set " JSI_JOB_VARIABLE
                          " to a name that is new for each job");
        if (start_threads(&rank_files)) {
            jsi_edges_start(wrappers);
            if (wrappers) jsi_set_mark(0);
        }
    }
    errno = saved_errno;
}

static bool record_worker(void) {
    uint32_t rank, rank_count;
    jsi_launcher_rank(&rank, &rank_count);
    jsi_record_rank(rank, rank_count, "", NULL);
    return jsi_is_recording();
}

static uintptr_t *hidden_caller(void) { return &jsi_locals.hidden_caller; }

/* A worker's recording begins before its Python does, which then imports something. */
static void wrap_new_modules(size_t first_new) {
    if (jsi_thread_id() == jsi_self.main_thread) jsi_note_main_python_thread();
    jsi_wrap_file_calls_from(first_new);
    jsi_wrap_library_calls_from(first_new);
    jsi_look_for_gpu_driver(first_new);
}

JSI_EXPORT const jsi_recorder_entries jsi_recorder = {
    record_serial,     record_worker, jsi_withdraw_serial, end_at_exit,      give_way,
    jsi_signal_action, hidden_caller, wrap_new_modules,    jsi_enter_region, jsi_leave_region};
