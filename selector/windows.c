#include "selector/windows.h"

#include "base/hash.h"

/* The jitter keeps windows from locking onto a period of the program's own. */
static jsi_window window_of(const jsi_settings *settings, uint64_t interval) {
    uint64_t jitter_ns = jsi_hash_pair(settings->seed, interval) % (settings->interval_ns - settings->window_ns + 1);
    uint64_t open_ns = interval * settings->interval_ns + jitter_ns;
    return (jsi_window){open_ns, open_ns + settings->window_ns, interval, settings->interval_ns};
}

jsi_window jsi_window_at(const jsi_settings *settings, uint64_t start_ns, uint64_t now_ns) {
    uint64_t every_ns = settings->interval_ns, first_end_ns = start_ns + every_ns;
    if (now_ns < first_end_ns) return (jsi_window){start_ns, first_end_ns, start_ns / every_ns, every_ns};
    jsi_window window = window_of(settings, now_ns / every_ns);
    if (now_ns >= window.close_ns) return window_of(settings, window.interval + 1);
    if (window.open_ns < first_end_ns) {
        double kept = (double)(window.close_ns - first_end_ns) / (double)settings->window_ns;
        window.open_ns = first_end_ns;
        window.stands_for_ns = (uint64_t)(kept * (double)every_ns);
    }
    return window;
}
