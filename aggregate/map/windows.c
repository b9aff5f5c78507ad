#include "aggregate/map/windows.h"

#include "aggregate/run/engine.h"

/* A slot is about two pixels wide. */
enum { SLOTS = 480 };

typedef struct {
    uint64_t key; /* twice the band, and one more for promoted windows */
    bool traced[SLOTS];
} band_row;

static void merge_bands(void *into, const void *from) {
    for (size_t slot = 0; slot < SLOTS; slot++)
        ((band_row *)into)->traced[slot] |= ((const band_row *)from)->traced[slot];
}

static double slot_ns(const jsi_grid *grid) { return grid->step_ns * (double)grid->steps / SLOTS; }

static void map_rank(jsi_stream *stream, jsi_table *out, const void *context) {
    const jsi_grid *grid = context;
    size_t band = jsi_band_of(grid, stream->rank->rank);
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        const jsi_window_record *window = &record->window;
        if (window->reason == JSI_WINDOW_PARTNER) continue;
        band_row *row = jsi_table_row(out, 2 * band + (window->reason == JSI_WINDOW_PROMOTED));
        size_t first = (size_t)jsi_clamp(((double)window->begin_ns - grid->begin_ns) / slot_ns(grid), 0, SLOTS);
        size_t end = (size_t)jsi_clamp(ceil(((double)window->end_ns - grid->begin_ns) / slot_ns(grid)), 0, SLOTS);
        for (size_t slot = first; slot < end; slot++) row->traced[slot] = true;
    }
}

static jsi_traced_band band_of(const jsi_job *job, const band_row *row) {
    jsi_traced_band band = {row->key / 2, .promoted = row->key % 2};
    for (uint32_t slot = 0; slot <= SLOTS; slot++)
        if ((slot < SLOTS && row->traced[slot]) != band.slots.count % 2) JSI_APPEND(job, band.slots, slot);
    return band;
}

jsi_traced_windows jsi_find_traced_windows(const jsi_job *job, const jsi_grid *grid) {
    jsi_table rows = JSI_KEYED(band_row, merge_bands);
    jsi_run_pass(job, &(jsi_pass){"Finding windows", JSI_WANT(WINDOW), map_rank, grid, .takes = jsi_has_detail}, &rows,
                 1);
    jsi_traced_windows windows = {.slot_ns = slot_ns(grid)};
    JSI_EACH_ROW (band_row, row, rows) JSI_APPEND(job, windows.bands, band_of(job, row));
    jsi_table_free(&rows);
    return windows;
}
