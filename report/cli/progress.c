#include "report/cli/progress.h"

#include "base/clock.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

/* Shorter work is over before anyone wonders. */
static const uint64_t PATIENCE_NS = 2 * JSI_S, REDRAW_NS = 100 * JSI_MS;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t stopped = PTHREAD_COND_INITIALIZER;
static pthread_t painter;
static bool running;
static const char *current_title;
static double current_share;

static void draw(void) {
    static const char bar[] = "##############################";
    int width = (int)sizeof bar - 1;
    fprintf(stderr, "\r%s [%-*.*s] %3.0f%%\033[K", current_title, width, (int)(current_share * width), bar,
            100 * current_share);
}

/* False once the bar is stopped. */
static bool rest(uint64_t ns) {
    struct timespec deadline = jsi_timespec(jsi_clock_ns(CLOCK_REALTIME) + ns);
    while (running && pthread_cond_timedwait(&stopped, &lock, &deadline) == 0) {
    }
    return running;
}

static void *paint(void *unused) {
    bool shown = false;
    pthread_mutex_lock(&lock);
    for (; rest(shown ? REDRAW_NS : PATIENCE_NS); shown = true) draw();
    pthread_mutex_unlock(&lock);
    if (shown) fputs("\r\033[K", stderr);
    return unused;
}

void jsi_progress_bar_start(void) {
    jsi_show_progress("Opening", 0);
    pthread_mutex_lock(&lock);
    running = isatty(STDERR_FILENO) && pthread_create(&painter, NULL, paint, NULL) == 0;
    pthread_mutex_unlock(&lock);
}

void jsi_show_progress(const char *title, double share_done) {
    pthread_mutex_lock(&lock);
    current_title = title;
    current_share = share_done;
    pthread_mutex_unlock(&lock);
}

void jsi_progress_bar_stop(void) {
    pthread_mutex_lock(&lock);
    bool was_running = running;
    running = false;
    pthread_cond_signal(&stopped);
    pthread_mutex_unlock(&lock);
    if (was_running) pthread_join(painter, NULL);
}
