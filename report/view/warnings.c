#include "report/view/warnings.h"

#include "aggregate/open/health.h"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): long sentences take two lines */
/* Each `#` stands for the warning's next number, `%` for the first as a share, and `@` for its text. */
static const char *const words[JSI_WARNING_KINDS] = {
    [JSI_WARN_MORE] = "more warnings were left out",
    [JSI_WARN_TEXT] = "@",
    [JSI_WARN_FOREIGN_RANKS] = "data from a job of another size were left out",
    [JSI_WARN_REPEATED_RANKS] = "found in the files of several hosts; the fullest copy was used",
    [JSI_WARN_UNLISTED_RANKS] = "most ranks have no data, and are not listed",
    [JSI_WARN_MISSING_RANKS] = "no data: a host's files are missing, or these did not run under jsirun",
    [JSI_WARN_RANKS_NOT_IN_JOB] = "named in --ranks, but not in the job",
    [JSI_WARN_LOST_CHUNKS] = "some chunks are lost, so counts and times are too low",
    [JSI_WARN_ABORTED] = "ended in MPI_Abort or a fatal MPI error",
    [JSI_WARN_SIGNALLED] = "ended by a signal",
    [JSI_WARN_EXIT_STATUS] = "exited with a status other than 0",
    [JSI_WARN_NO_ENDING] = "no end was recorded: still running, killed, or the last data are lost",
    [JSI_WARN_NO_LAST_CHUNK] = "the last chunk is missing",
    [JSI_WARN_DAMAGED_CHUNK] = "a chunk is damaged, and was skipped",
    [JSI_WARN_MALFORMED_CHUNK] = "a chunk with a sound checksum could not be decoded, and the rest of it was skipped",
    [JSI_WARN_TIMING_THINNED] =
        "timing was thinned to stay within --budget: counts and bytes are exact, times are estimates",
    [JSI_WARN_DETAIL_THINNED] = "samples and events were thinned to stay within --budget or --max-size",
    [JSI_WARN_SAMPLES_DROPPED] = "some samples were dropped for lack of room",
    [JSI_WARN_EVENTS_DROPPED] = "some events were dropped for lack of room",
    [JSI_WARN_BINARY_ABSENT] =
        "@ is not here, so its functions have no names. Give the folder with the file that ran as --binaries",
    [JSI_WARN_BINARY_CHANGED] = "@ has changed since the run, so its functions have no names. Give the folder with the "
                                "file that ran as --binaries",
    [JSI_WARN_UNSAMPLED_COMPUTING] = "% of the computing has no samples, and is left out of the functions' times",
    [JSI_WARN_LOW_COVERAGE] = "samples cover less than half of the time, and stand for all of it",
    [JSI_WARN_UNEQUAL_RUNS] = "its times are summed over # ranks, and the other run's over #: see `jsireport scaling`",
    [JSI_WARN_HANG_WITHOUT_ALL_RANKS] = "the ranks with data stand still, but those without may be computing",
    [JSI_WARN_STALE_STATE] = "no state was kept from just before --until, so an older one is shown, or none",
    [JSI_WARN_ALLOCATIONS_CUT] = "allocations are recorded in spans: one that --from or --until cuts counts in "
                                 "proportion, and live memory is as at its end",
    [JSI_WARN_CALLING_THREADS] = "several threads communicate, and only the busiest is shown",
    [JSI_WARN_OPENMP_OFF] = "OpenMP constructs were not recorded: run jsirun with --openmp",
    [JSI_WARN_NO_CONSTRUCTS] = "no OpenMP construct was seen: the program ran none here, or its runtime has no "
                               "interface for tools, in which case jsirun said why",
    [JSI_WARN_OPENMP_OVERSUBSCRIBED] = "OpenMP threads share cores with other ranks' threads, and outnumber the cores",
    [JSI_WARN_DEVICE_UNTIMED] = "some device work was counted but not timed, so its time is an estimate",
    [JSI_WARN_DEVICE_NAMES_LOST] = "the names of some device work are lost, and that work is left out",
    [JSI_WARN_PATH_NEEDS_ALL_RANKS] =
        "--critical-path followed the path through all ranks, so it is not used with --ranks",
    [JSI_WARN_PATH_MISSED] = "the critical path was not followed over # of # messages, and may be too short",
    [JSI_WARN_PATH_INTERPOLATED] = "the critical path at --from and --until is interpolated between its saved readings",
    [JSI_WARN_PATH_ACROSS_STOPS] = "the critical path is left out, since part of the time was not measured: choose one "
                                   "region with --from and --until",
    [JSI_WARN_UNMATCHED_ENDS] =
        "messages and collectives with an end missing from the trace, whose waits are left out: #",
    [JSI_WARN_EARLY_RECEIVES] = "messages that seem to arrive before they are sent, even with the clocks aligned: #",
    [JSI_WARN_NOTHING_TRACED] =
        "no call was traced, so waiting for messages is too low where every call waits: run with jsirun --full",
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

static const char *line_of(const jsi_job *job, const jsi_warning *warning) {
    const char *line = warning->ranks.count ? jsi_sentence(job, "%s: ", RANKS(warning->ranks)) : "",
               *rest = words[warning->kind];
    double number = warning->number;
    for (size_t length; rest[length = strcspn(rest, "#%@")]; rest += length + 1) {
        jsi_cell value = rest[length] == '#' ? jsi_as_number(number) : jsi_as_share(number);
        line = jsi_sentence(job, "%s%.*s%s", line, (int)length, rest, rest[length] == '@' ? warning->text : value.text);
        number = warning->other_number;
    }
    return jsi_sentence(job, "%s%s", line, rest);
}

jsi_lines jsi_warning_lines(const jsi_job *job) {
    const jsi_warnings *warnings = jsi_job_warnings(job);
    jsi_lines lines = {0};
    JSI_EACH (warning, *warnings) JSI_APPEND(job, lines, line_of(job, warning));
    return lines;
}

jsi_lines jsi_query_warnings(const jsi_job *memory, jsi_job *const *jobs, size_t job_count) {
    jsi_lines all = {0};
    JSI_EACH (warning, memory->work->warnings) JSI_APPEND(memory, all, warning->text);
    for (size_t i = 0; i < job_count; i++) {
        jsi_lines own = jsi_warning_lines(jobs[i]);
        JSI_EACH (line, own)
            JSI_APPEND(memory, all, job_count > 1 ? jsi_sentence(jobs[i], "%s: %s", jobs[i]->folder, *line) : *line);
    }
    return all;
}
