#include "pmpi/fatal.h"

#include "abi/mpi.h"
#include "base/linkage.h"
#include "base/text.h"
#include "sampler/recorder.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* ---- Open MPI's fatal handlers end in ompi_mpi_abort. After MPI_Abort the recording has stopped already. ---- */

static int (*open_mpi_abort)(MPI_Comm comm, int code);

static int record_and_abort(MPI_Comm comm, int code) {
    char text[MPI_MAX_ERROR_STRING] = "";
    if (jsi_is_recording() && PMPI_Error_string(code, text, &(int){0}) == MPI_SUCCESS) jsi_record_mpi_error(NULL, text);
    return open_mpi_abort(comm, code);
}

/* ---- MPICH and its derivatives compose a message that begins like this, print it, and flush. ---- */

#define FATAL_FORMAT "Fatal error in %s: "

static __thread const char *message __attribute__((tls_model("initial-exec")));

static int compose(char *into, size_t size, const char *format, va_list arguments) {
    if (strcmp(format, FATAL_FORMAT) == 0) message = into;
    return vsnprintf(into, size, format, arguments);
}

static int watched_snprintf(char *into, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = compose(into, size, format, arguments);
    va_end(arguments);
    return length;
}

static int watched_checked_snprintf(char *into, size_t size, int flags, size_t room, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)flags;
    int length = compose(into, JSI_MIN(size, room), format, arguments);
    va_end(arguments);
    return length;
}

/* The first line names the function, as internal_Send or PMPI_Send. The last has the cause, after a colon. */
static void record_message(const char *text) {
    char function[64];
    const char *name = text + strcspn(FATAL_FORMAT, "%"), *end = name + strcspn(name, ":");
    const char *underscore = memchr(name, '_', (size_t)(end - name)), *line = strrchr(end, '\n');
    if (underscore) name = underscore + 1;
    jsi_print(function, sizeof function, "MPI_%.*s", (int)(end - name), name);
    const char *cause = strstr(line ? line : end, ": ");
    jsi_record_mpi_error(function, cause ? cause + strlen(": ") : end);
}

static int watched_fflush(FILE *stream) {
    const char *text = message;
    message = NULL;
    if (text) record_message(text);
    return fflush(stream);
}

static void *watcher_for(const jsi_import *import, void *unused) {
    (void)unused;
    if (open_mpi_abort) return strcmp(import->name, "ompi_mpi_abort") == 0 ? (void *)record_and_abort : NULL;
    if (strcmp(import->name, "snprintf") == 0) return (void *)watched_snprintf;
    if (strcmp(import->name, "__snprintf_chk") == 0) return (void *)watched_checked_snprintf;
    return strcmp(import->name, "fflush") == 0 ? (void *)watched_fflush : NULL;
}

void jsi_watch_fatal_errors(void) {
    jsi_linkage mpi = jsi_linkage_at((const void *)PMPI_Comm_rank);
    open_mpi_abort = (int (*)(MPI_Comm, int))jsi_linkage_export(&mpi, "ompi_mpi_abort");
    jsi_redirect_imports_at((const void *)PMPI_Comm_rank, watcher_for, NULL);
}
