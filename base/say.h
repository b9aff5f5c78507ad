/* The one way in which JSI speaks in a job. A line goes only to the stderr with which the process started, never to a
 * file that has taken its place, and it neither blocks nor raises a signal. These are exported so that all of JSI's
 * libraries in a process share the preloaded one's. */
#pragma once

#include "base/basics.h"

/* Call it before the program can have replaced its stderr. Only the first call counts. */
JSI_EXPORT void jsi_remember_stderr(void);

/* For a job that did not ask to be measured: nothing is said from now on. */
JSI_EXPORT void jsi_keep_silent(void);

/* One line, in one write, past the program's stdio. It keeps errno. */
JSI_EXPORT __attribute__((format(printf, 1, 2))) void jsi_say(const char *format, ...);

/* For a thread that has left the program's descriptors. It opens stderr anew for each line, since a copy that it kept
 * would keep a pipe from reaching its end. That cannot be done to a file or a socket, and the line then waits. */
JSI_EXPORT void jsi_say_through_proc(void);

/* Before fclose(stderr), which many programs call as they exit. Where that is a plain file, whose end nobody waits for,
 * a copy is kept for the lines that are still to come. It keeps errno. */
JSI_EXPORT void jsi_stderr_is_closing(void);

/* Says the lines that are waiting. Safe in a signal handler. */
JSI_EXPORT void jsi_say_waiting_lines(void);
