/* A progress bar on stderr, where that is a terminal and the work takes more than two seconds. A thread of its own
 * draws it, so that it also appears during one long task. */
#pragma once

void jsi_progress_bar_start(void);

/* For the workers' `progress`. The title must last until the bar is stopped. */
void jsi_show_progress(const char *title, double share_done);

/* Erases the bar. Call it before printing anything; a second call does nothing. */
void jsi_progress_bar_stop(void);
