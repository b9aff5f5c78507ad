/* A progress bar on stderr, where that is a terminal and the program has run for a while. For the main thread. */
#pragma once

/* A jsi_team's `progress`. A share of 1 removes the bar. */
void jsi_show_progress(const char *title, double share_done);
