#include "aggregate/diagnosis/variance.h"

#include "base/text.h"
#include "report/command.h"
#include "report/text.h"
#include "report/time_axis.h"

#include <math.h>

enum { MAX_COLUMNS = 60, SHOWN_RANKS = 5 };
/* Healthy ranks stray this far from step to step. */
static const double USUAL_SPEED = 0.9;

static const jsi_column rank_columns[] = {
    {"rank", "rank", JSI_AS_NUMBER},
    {"host", "host", JSI_AS_TEXT},
    {"speed", "mean_speed", JSI_AS_SHARE},
    {"slowest thread", "slowest_thread", JSI_AS_NUMBER},
    {"its speed", "thread_speed", JSI_AS_SHARE},
};

static char cell_of(const json_t *speeds, size_t first, size_t end) {
    double slowest = NAN;
    for (size_t step = first; step < end; step++)
        if (json_is_number(json_array_get(speeds, step)))
            slowest = fmin(slowest, json_number_value(json_array_get(speeds, step)));
    if (isnan(slowest)) return ' ';
    return (char)(slowest >= USUAL_SPEED ? '.' : '0' + (int)(10 * JSI_MAX(slowest, 0)));
}

static void print_map(FILE *out, const json_t *result) {
    const json_t *bands = json_object_get(result, "bands"), *band;
    size_t i, steps = json_array_size(json_object_get(json_array_get(bands, 0), "speed"));
    if (!steps) return;
    size_t per_cell = (steps + MAX_COLUMNS - 1) / MAX_COLUMNS, width = (steps + per_cell - 1) / per_cell;
    fputs("\nThe slowest rank's speed over time:  . as usual  8 is 80 to 89%, and so on  blank: nothing to compare\n",
          out);
    json_array_foreach (bands, i, band) {
        char cells[MAX_COLUMNS + 1] = "", label[32];
        for (size_t at = 0; at < width; at++)
            cells[at] = cell_of(json_object_get(band, "speed"), at * per_cell, (at + 1) * per_cell);
        double first = jsi_number_at(band, "first_rank"), last = jsi_number_at(band, "last_rank");
        if (first == last)
            jsi_print(label, sizeof label, "%.0f", first);
        else
            jsi_print(label, sizeof label, "%.0f-%.0f", first, last);
        fprintf(out, JSI_MAP_ROW "\n", label, cells);
    }
    double start_s = jsi_number_at(result, "start_s");
    jsi_print_time_axis(out, width, start_s, start_s + (double)(width * per_cell) * jsi_number_at(result, "step_s"));
}

static void print_devices(FILE *out, const json_t *result) {
    const json_t *devices = json_object_get(result, "devices"), *device;
    size_t i, steps = json_array_size(json_object_get(json_array_get(devices, 0), "speed"));
    if (!steps) return;
    size_t per_cell = (steps + MAX_COLUMNS - 1) / MAX_COLUMNS;
    fputs("\nThe slowest devices, by launches of one kernel in one shape\n", out);
    json_array_foreach (devices, i, device) {
        char cells[MAX_COLUMNS + 1] = "", label[32];
        for (size_t at = 0; at * per_cell < steps; at++)
            cells[at] = cell_of(json_object_get(device, "speed"), at * per_cell, (at + 1) * per_cell);
        jsi_print(label, sizeof label, "%.0f, device %.0f", jsi_number_at(device, "rank"),
                  jsi_number_at(device, "device"));
        fprintf(out, JSI_MAP_ROW " %s%s%s\n", label, cells, JSI_SHOW(device, "mean_speed", JSI_AS_SHARE),
                jsi_text_at(device, "kernel") ? ", slow in " : "",
                jsi_text_at(device, "kernel") ? JSI_SHOW(device, "kernel", JSI_AS_FUNCTION) : "");
    }
}

static void print_text(FILE *out, const json_t *result) {
    const json_t *ranks = json_object_get(result, "slowest_ranks"), *slowest = json_array_get(ranks, 0);
    if (!slowest) {
        fputs("No speeds: no computing recurs between MPI calls often enough to have a usual time.\n", out);
        print_devices(out, result);
        return;
    }
    fprintf(out, "The slowest rank, %s on %s, ran at %s of the usual speed over the run.\n",
            JSI_SHOW(slowest, "rank", JSI_AS_NUMBER), JSI_SHOW(slowest, "host", JSI_AS_TEXT),
            JSI_SHOW(slowest, "mean_speed", JSI_AS_SHARE));
    print_map(out, result);
    print_devices(out, result);
    fputs("\nThe slowest ranks\n", out);
    JSI_PRINT_TABLE(out, ranks, rank_columns, SHOWN_RANKS);
    fputs("\nNext: `jsireport anomalies` says why ranks were slow, and what that cost.\n", out);
}

static json_t *run(jsi_query *query, jsi_error *error) {
    (void)error;
    return jsi_variance(query->jobs[0], query->extent);
}

const jsi_command jsi_variance_command = {
    .name = "variance",
    .help = "Each rank's speed over time: the usual time for its work over the time that it took.",
    .run = run,
    .print_text = print_text,
    .csv_list = "per_rank",
};
