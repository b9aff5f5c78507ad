#include "report/progress.h"

#include "base/clock.h"

#include <stdio.h>
#include <unistd.h>

/* Shorter work is over before anyone wonders. */
static const uint64_t PATIENCE_NS = 2 * JSI_S, REDRAW_NS = 100 * JSI_MS;

void jsi_show_progress(const char *title, double share_done) {
    static const char bar[] = "##############################";
    static uint64_t next_ns;
    static bool shown;
    uint64_t now_ns = jsi_now_ns();
    if (!next_ns) next_ns = isatty(STDERR_FILENO) ? now_ns + PATIENCE_NS : UINT64_MAX;
    if (share_done >= 1) {
        if (shown) fputs("\r\033[K", stderr);
        shown = false;
    } else if (now_ns >= next_ns) {
        int width = (int)sizeof bar - 1;
        fprintf(stderr, "\r%s [%-*.*s] %2.0f%%\033[K", title, width, (int)(share_done * width), bar, 100 * share_done);
        shown = true;
        next_ns = now_ns + REDRAW_NS;
    }
}
