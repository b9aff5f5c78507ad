#include "aggregate/diagnosis/variance.h"

#include "report/command.h"

enum { MAX_COLUMNS = 60, MAX_BANDS = 24, SHOWN_RANKS = 5 };
/* Healthy ranks stray this far from step to step. */
static const double NORMAL_SPEED = 0.9;

static json_t *with_speeds(json_t *out, const float *speeds, const jsi_variance *all) {
    JSI_PUT(out, "speed", jsi_json_speeds(speeds, all->steps));
    return out;
}

static json_t *rank_fields(const jsi_rank_speed *rank) {
    json_t *out = JSI_OBJECT(rank, rank, host);
    JSI_PUT(out, "mean_speed", jsi_json_speed(rank->mean_speed));
    JSI_FIELDS(out, rank, slowest_thread);
    JSI_PUT(out, "thread_speed", jsi_json_speed(rank->thread_speed));
    return out;
}

static json_t *band_fields(const jsi_band_speed *band) {
    json_t *out = json_object();
    JSI_PUT(out, "first_rank", band->first->rank);
    JSI_PUT(out, "first_host", band->first->host);
    JSI_PUT(out, "last_rank", band->last->rank);
    JSI_PUT(out, "last_host", band->last->host);
    return out;
}

static json_t *device_fields(const jsi_device_speed *device) {
    json_t *out = JSI_OBJECT(device, rank, host, device, name);
    JSI_PUT(out, "mean_speed", jsi_json_speed(device->mean_speed));
    JSI_PUT(out, "cause", device->kernel ? "device" : NULL);
    JSI_FIELDS(out, device, kernel);
    return out;
}

static void describe(json_t *out, const void *result) {
    const jsi_variance *all = result;
    JSI_FIELDS(out, all, start_ns, step_ns);
    JSI_PUT(out, "slowest_ranks", JSI_ROWS(rank, all->slowest_ranks, rank_fields(rank)));
    JSI_PUT(out, "bands", JSI_ROWS(band, all->bands, with_speeds(band_fields(band), band->speed, all)));
    if (all->extent == JSI_WHOLE)
        JSI_PUT(out, "per_rank", JSI_ROWS(rank, all->per_rank, with_speeds(rank_fields(rank), rank->speed, all)));
    if (all->has_devices)
        JSI_PUT(out, "devices", JSI_ROWS(device, all->devices, with_speeds(device_fields(device), device->speed, all)));
}

static size_t steps_per_cell(const jsi_variance *all) {
    return JSI_MAX((all->steps + MAX_COLUMNS - 1) / MAX_COLUMNS, 1);
}

static jsi_cell cells_of(const jsi_variance *all, const float *speeds) {
    jsi_cell cells = {.is_missing = false};
    for (size_t at = 0, width = steps_per_cell(all); at * width < all->steps; at++) {
        double slowest = NAN;
        for (size_t step = at * width; step < JSI_MIN((at + 1) * width, all->steps); step++)
            slowest = fmin(slowest, speeds[step]);
        cells.text[at] = (char)(isnan(slowest)            ? ' '
                                : slowest >= NORMAL_SPEED ? '.'
                                                          : '0' + (int)(10 * fmax(slowest, 0)));
    }
    return cells;
}

static void print_map(FILE *out, const jsi_variance *all) {
    fputs("\nThe slowest rank's speed over time:  . normal  8 is 80 to 89%, and so on  blank: nothing to compare\n",
          out);
    JSI_EACH (band, all->bands) {
        jsi_cell label = band->first == band->last ? jsi_as_number(band->first->rank)
                                                   : jsi_phrase("%u-%u", band->first->rank, band->last->rank);
        fprintf(out, JSI_MAP_ROW "\n", label.text, cells_of(all, band->speed).text);
    }
    size_t per_cell = steps_per_cell(all), width = (all->steps + per_cell - 1) / per_cell;
    jsi_print_time_axis(out, width, all->start_ns, all->start_ns + (double)(width * per_cell) * all->step_ns);
}

static void print_lead(FILE *out, const void *result) {
    const jsi_rank_speed *slowest = ((const jsi_variance *)result)->slowest_ranks.items;
    if (slowest)
        fprintf(out, "The slowest rank, %u on %s, ran at %s of its baseline speed over the run.\n", slowest->rank,
                slowest->host, SHARE(slowest->mean_speed));
    else
        fputs("No speeds: no computing recurs between calls often enough to have a baseline.\n", out);
}

static void print_details(FILE *out, const void *result) {
    const jsi_variance *all = result;
    if (all->slowest_ranks.count) print_map(out, all);
    if (all->devices.count) fputs("\nThe slowest devices, by launches of one kernel in one shape\n", out);
    JSI_EACH (device, all->devices)
        fprintf(out, JSI_MAP_ROW " %s%s%s\n", jsi_phrase("%u, device %u", device->rank, device->device).text,
                cells_of(all, device->speed).text, SHARE(device->mean_speed), device->kernel ? ", slow in " : "",
                device->kernel ? FUNCTION(device->kernel) : "");
    jsi_text_table table = {"The slowest ranks", .max_rows = SHOWN_RANKS};
    JSI_EACH (rank, all->slowest_ranks)
        JSI_ROW(table, {"rank", jsi_as_number(rank->rank)}, {"host", jsi_as_text(rank->host)},
                {"speed", jsi_as_share(rank->mean_speed)}, {"slowest thread", jsi_as_number(rank->slowest_thread)},
                {"its speed", jsi_as_share(rank->thread_speed)});
    jsi_print_table(out, &table);
    if (all->slowest_ranks.count)
        fputs("\nNext: `jsireport anomalies` says why ranks were slow, and what that cost.\n", out);
}

static const void *run(jsi_query *query, jsi_error *error) {
    return (void)error, jsi_find_variance(query->jobs[0], query->extent, MAX_BANDS);
}

const jsi_command jsi_variance_command = {
    "variance",
    "Each rank's speed over time: the baseline time for its work over the time that it took.",
    run,
    describe,
    print_lead,
    print_details,
    .csv_list = "per_rank"};
