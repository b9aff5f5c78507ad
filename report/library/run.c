#include "report/library/run.h"

#include "aggregate/open/open.h"
#include "aggregate/symbols/shown.h"
#include "report/view/warnings.h"

_Thread_local jsi_error jsi_read_failure;
_Thread_local jmp_buf jsi_read_escape;

static void escape(void) { longjmp(jsi_read_escape, 1); }

__attribute__((constructor)) static void catch_shortages(void) { jsi_on_memory_shortage = escape; }

void jsi_read_is_short(jsi_read_run *run) {
    run->is_broken = true;
    jsi_fail(&jsi_read_failure, "out of memory");
}

const char *jsi_read_error(void) { return jsi_read_failure.text; }

static bool open_job(jsi_read_run *run, const char *path) {
    JSI_READ_RETURN_IF_SHORT(run, false);
    run->scope.leaves_no_index = true;
    run->workers = jsi_workers_of_threads(1);
    /* Files are opened as they are needed, and the caller may have changed its folder by then. */
    char *absolute = realpath(path, NULL);
    const jsi_job *job = run->job =
        jsi_job_open(absolute ? absolute : path, &run->scope, &run->workers, &jsi_read_failure);
    free(absolute);
    if (!job) return false;
    JSI_EACH (rank, job->ranks)
        JSI_APPEND(job, run->ranks,
                   (jsi_read_rank){jsi_host_name(job, rank), jsi_ending_name(rank->ending), (int64_t)rank->start_ns,
                                   (int64_t)rank->end_ns, (int32_t)rank->rank});
    return true;
}

jsi_read_run *jsi_read_open(const char *path) {
    jsi_read_run *run = path ? calloc(1, sizeof *run) : NULL;
    if (!run) jsi_fail(&jsi_read_failure, path ? "out of memory" : "no measurement was named");
    if (!run || open_job(run, path)) return run;
    free(run);
    return NULL;
}

void jsi_read_close(jsi_read_run *run) {
    if (!run) return;
    if (!run->is_broken) jsi_job_close(run->job);
    jsi_map_free(&run->frame_numbers);
    free(run);
}

const jsi_read_rank *jsi_read_ranks(const jsi_read_run *run, size_t *count) {
    *count = run->ranks.count;
    return run->ranks.items;
}

int32_t jsi_read_number_stack(jsi_read_run *run, uint64_t path_key, uint32_t sample_flags, const char *call) {
    jsi_shown_stack shown;
    jsi_show_stack(run->job, path_key, sample_flags, &shown);
    if (call)
        shown.frames[shown.count - 1] = (jsi_shown_function){call, JSI_CODE_MPI, jsi_program_frame(run->job, path_key)};
    int32_t number = -1;
    for (const jsi_shown_function *each = shown.frames; each < shown.frames + shown.count; each++) {
        jsi_read_frame frame = {each->name, each->frame ? each->frame->file : NULL, -1, number};
        if (frame.file) frame.line = each->frame->line;
        uint64_t key = jsi_hash_text(
            frame.name, jsi_hash_text(frame.file ? frame.file : "", (uint64_t)number << 32 | (uint32_t)frame.line));
        if (!jsi_map_get(&run->frame_numbers, key)) {
            JSI_APPEND(run->job, run->frames, memcpy(JSI_RESULT(run->job, jsi_read_frame), &frame, sizeof frame));
            jsi_need(jsi_map_put(&run->frame_numbers, key, run->frames.count));
        }
        number = (int32_t)jsi_map_get(&run->frame_numbers, key) - 1;
    }
    return number;
}

const jsi_read_frame *jsi_read_frame_at(const jsi_read_run *run, int32_t frame) {
    return !run->is_broken && frame >= 0 && (size_t)frame < run->frames.count ? run->frames.items[frame] : NULL;
}

static const char *join_warnings(const jsi_job *job) {
    jsi_lines lines = jsi_warning_lines(job);
    size_t size = 1;
    JSI_EACH (line, lines) size += strlen(*line) + 1;
    char *all = jsi_keep(job, JSI_NEW(char, size)), *end = all;
    JSI_EACH (line, lines) end = stpcpy(stpcpy(end, *line), "\n");
    return all;
}

const char *jsi_read_warnings(jsi_read_run *run) {
    JSI_READ_RETURN_IF_SHORT(run, NULL);
    return join_warnings(run->job);
}
