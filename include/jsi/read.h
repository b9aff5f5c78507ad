/* Reads JSI's measurements. Link with `pkg-config --cflags --libs jsi-read`, or with jsi::read from find_package(jsi).
 *
 * Nothing here prints or ends the program: a function that fails returns null or -1, and jsi_read_error says why. One
 * thread at a time may use a run and its cursors. Times are nanoseconds since the job's start, with the hosts' clocks
 * aligned. What was not observed is -1. Texts are UTF-8, and last until the run is closed. */
#ifndef JSI_READ_H
#define JSI_READ_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Also the number in the library's file name. Within one version, functions are only added and no struct changes. */
#define JSI_READ_VERSION 1

typedef struct jsi_read_run jsi_read_run;
typedef struct jsi_read_cursor jsi_read_cursor;

typedef struct {
    const char *host;
    const char *ended; /* as in the summary: finalized, exited, aborted, signalled or unknown */
    int64_t begin_ns, end_ns;
    int32_t rank;
} jsi_read_rank;

/* A function, or an MPI call, under one chain of callers. */
typedef struct {
    const char *name;
    const char *file; /* null where unknown. For an MPI call, this and the line are where it was called */
    int32_t line;
    int32_t caller; /* a frame, or -1 */
} jsi_read_frame;

/* A rank's sums over about 100 ms, or over longer once the job is old. Every rank has them throughout. */
typedef struct {
    int64_t begin_ns, end_ns;
    int64_t mpi_ns, io_ns, cpu_ns, waiting_for_cpu_ns; /* of the main thread */
    int64_t other_threads_cpu_ns, resident_bytes;
    int32_t rank, selected;
} jsi_read_epoch;

/* The calls that ended in one epoch, at one site and after one other. Counts and bytes are exact. */
typedef struct {
    int64_t begin_ns, end_ns; /* the epoch's */
    int64_t calls, bytes, call_ns;
    int64_t before_ns; /* between the previous calls and these */
    int32_t rank, frame;
} jsi_read_call_sum;

typedef struct {
    int64_t time_ns, weight_ns; /* the time that it stands for in its window */
    double chance;              /* that a moment was traced; 0 in a window that opened because the rank was slow */
    int32_t rank, thread, frame;
    int32_t asleep;
} jsi_read_sample;

/* A traced call. */
typedef struct {
    int64_t begin_ns, end_ns;
    int64_t bytes; /* of its messages */
    int32_t rank, thread, frame;
    int32_t messages;
} jsi_read_event;

enum { JSI_READ_SENT, JSI_READ_RECEIVED };

/* One end of a point-to-point message: the call that began to send it, or finished receiving it. */
typedef struct {
    int64_t begin_ns, end_ns; /* the call's */
    int64_t bytes, communicator;
    int32_t rank, peer, tag, direction, frame, thread;
} jsi_read_message;

/* Of this thread's last failure. */
const char *jsi_read_error(void);

/* A run's folder, or the folder above it for its newest run. */
jsi_read_run *jsi_read_open(const char *path);
/* End its cursors first. */
void jsi_read_close(jsi_read_run *run);

/* Those with data, in order. */
const jsi_read_rank *jsi_read_ranks(const jsi_read_run *run, size_t *count);

/* Frames are numbered from 0 as records name them. Null past the last so far. */
const jsi_read_frame *jsi_read_frame_at(const jsi_read_run *run, int32_t frame);

/* What is lost, damaged or thinned in all that was read so far, a line for each. */
const char *jsi_read_warnings(jsi_read_run *run);

/* What `jsireport COMMAND ARGUMENTS... RUN` prints, as JSON unless the arguments have a --format. They end with null,
 * and may be null. That program makes it, in a process of its own. The caller frees the text. */
char *jsi_read_report(const jsi_read_run *run, const char *command, const char *const *arguments);

#define JSI_READ_ALL_RANKS (-1)

jsi_read_cursor *jsi_read_begin(jsi_read_run *run, int32_t rank);
void jsi_read_end(jsi_read_cursor *cursor);

/* Each fills in the next records, rank after rank, and returns how many: fewer than `most` only at the end. A cursor
 * gives one kind. Only some ranks have samples, events and messages, and only in their windows. */
ptrdiff_t jsi_read_epochs(jsi_read_cursor *cursor, jsi_read_epoch *records, size_t most);
ptrdiff_t jsi_read_call_sums(jsi_read_cursor *cursor, jsi_read_call_sum *records, size_t most);
ptrdiff_t jsi_read_samples(jsi_read_cursor *cursor, jsi_read_sample *records, size_t most);
ptrdiff_t jsi_read_events(jsi_read_cursor *cursor, jsi_read_event *records, size_t most);
ptrdiff_t jsi_read_messages(jsi_read_cursor *cursor, jsi_read_message *records, size_t most);

#ifdef __cplusplus
}
#endif
#endif
