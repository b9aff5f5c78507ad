#include "aggregate/map/weights.h"

#include <math.h>

/* Less than this can be missing because samples fall on the kernel's ticks. */
static const double MIN_MISSING_NS = 10 * JSI_MS;

jsi_weighed_windows jsi_start_weighing(jsi_stream *stream) {
    jsi_weighed_windows windows = {.stream = stream};
    jsi_stream_rewind(stream, JSI_WANT(EPOCH));
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        const jsi_epoch *epoch = &record->epoch;
        double length_ns = fmax((double)(epoch->end_ns - epoch->begin_ns), 1);
        JSI_PUSH(windows.epochs, (jsi_epoch_share){{epoch->begin_ns, epoch->end_ns},
                                                   fmin((double)epoch->metrics[JSI_MPI_NS] / length_ns, 1)});
    }
    jsi_stream_rewind(stream, JSI_WANT(WINDOW) | JSI_WANT(SAMPLE));
    windows.next = jsi_stream_next(stream);
    return windows;
}

static double mpi_ns_in_window(jsi_weighed_windows *windows) {
    const jsi_window_record *window = &windows->window;
    const jsi_epoch_share *epochs = windows->epochs.items;
    double mpi_ns = 0;
    while (windows->first_epoch < windows->epochs.count &&
           epochs[windows->first_epoch].span.until_ns <= window->begin_ns)
        windows->first_epoch++;
    for (size_t i = windows->first_epoch; i < windows->epochs.count && epochs[i].span.from_ns < window->end_ns; i++)
        mpi_ns += epochs[i].mpi_share * jsi_overlap((double)epochs[i].span.from_ns, (double)epochs[i].span.until_ns,
                                                    (double)window->begin_ns, (double)window->end_ns);
    return mpi_ns;
}

static bool has_flags(const jsi_sample *sample, uint32_t flags) {
    return (sample->flags & (JSI_SAMPLE_MAIN | JSI_SAMPLE_IN_MPI)) == flags;
}

static double sampled_ns(const jsi_weighed_windows *windows, uint32_t flags) {
    double sum_ns = 0;
    JSI_EACH (sample, windows->samples) sum_ns += has_flags(sample, flags) ? (double)sample->weight_ns : 0;
    return sum_ns;
}

static void spread(jsi_weighed_windows *windows, uint32_t flags, double added_ns) {
    double sum_ns = sampled_ns(windows, flags);
    uint64_t middle_ns = windows->window.begin_ns + (windows->window.end_ns - windows->window.begin_ns) / 2;
    if (sum_ns > 0) {
        JSI_EACH (sample, windows->samples)
            if (has_flags(sample, flags))
                sample->weight_ns += (uint64_t)((double)sample->weight_ns * added_ns / sum_ns);
    } else if (added_ns >= MIN_MISSING_NS) {
        JSI_PUSH(windows->samples, (jsi_sample){middle_ns, (uint64_t)added_ns, .path = JSI_PATH_WHOLE, .flags = flags});
    }
}

static void add_missing_time(jsi_weighed_windows *windows) {
    const uint32_t outside = JSI_SAMPLE_MAIN, inside = JSI_SAMPLE_MAIN | JSI_SAMPLE_IN_MPI;
    double inside_ns = sampled_ns(windows, inside);
    double missing_ns = (double)jsi_minus_or_zero(windows->window.end_ns, windows->window.begin_ns) - inside_ns -
                        sampled_ns(windows, outside);
    if (missing_ns <= 0) return;
    double added_inside_ns = jsi_clamp(mpi_ns_in_window(windows) - inside_ns, 0, missing_ns);
    spread(windows, inside, added_inside_ns);
    /* Where no sample says what the thread did outside MPI, nothing is made up. */
    if (sampled_ns(windows, outside) > 0) spread(windows, outside, missing_ns - added_inside_ns);
}

bool jsi_weigh_next_window(jsi_weighed_windows *windows) {
    windows->samples.count = 0;
    if (!windows->next) {
        free(windows->samples.items);
        free(windows->epochs.items);
        return false;
    }
    windows->window = windows->next->window;
    do {
        if (windows->next->type == JSI_RECORD_SAMPLE) JSI_PUSH(windows->samples, windows->next->sample);
    } while ((windows->next = jsi_stream_next(windows->stream)) && windows->next->type == JSI_RECORD_SAMPLE);
    if (windows->window.reason != JSI_WINDOW_PARTNER) add_missing_time(windows);
    return true;
}
