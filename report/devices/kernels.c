#include "aggregate/devices/kernels.h"

#include "report/command.h"
#include "report/text.h"

enum { SHOWN_KERNELS = 15, SHOWN_WAITS = 5 };
/* From these shares on, it is worth saying what to try. */
static const double MOSTLY_IDLE = 0.5, MANY_TRANSFERS = 0.25;

static const jsi_column kernel_columns[] = {
    {"share", "share", JSI_AS_SHARE}, {"time", "time_s", JSI_AS_TIME},     {"launches", "count", JSI_AS_COUNT},
    {"each", "mean_s", JSI_AS_TIME},  {"kernel", "name", JSI_AS_FUNCTION}, {"mostly from", "location", JSI_AS_LOCATION},
};

static const jsi_column transfer_columns[] = {
    {"direction", "direction", JSI_AS_TEXT},  {"count", "count", JSI_AS_COUNT},
    {"bytes", "bytes", JSI_AS_SIZE},          {"time", "time_s", JSI_AS_TIME},
    {"a second", "bytes_per_s", JSI_AS_SIZE}, {"mostly from", "location", JSI_AS_LOCATION},
};

static const jsi_column wait_columns[] = {
    {"time", "time_s", JSI_AS_TIME},           {"count", "count", JSI_AS_COUNT},      {"call", "call", JSI_AS_TEXT},
    {"function", "function", JSI_AS_FUNCTION}, {"line", "location", JSI_AS_LOCATION},
};

static const jsi_column device_columns[] = {
    {"idle", "idle_share", JSI_AS_SHARE}, {"busy", "busy_s", JSI_AS_TIME},     {"rank", "rank", JSI_AS_NUMBER},
    {"host", "host", JSI_AS_TEXT},        {"device", "device", JSI_AS_NUMBER}, {"name", "name", JSI_AS_TEXT},
};

static const json_t *under_heading(FILE *out, const char *heading, const json_t *result, const char *list) {
    const json_t *rows = json_object_get(result, list);
    if (json_array_size(rows)) fprintf(out, "\n%s\n", heading);
    return rows;
}

static void print_advice(FILE *out, const json_t *result) {
    if (jsi_number_at(result, "transfer_s") > MANY_TRANSFERS * jsi_number_at(result, "kernel_s"))
        fputs("\nTransfers take much of the devices' time. Keep data on the device between kernels, or overlap the "
              "two.\n",
              out);
    if (jsi_number_at(result, "idle_share") > MOSTLY_IDLE)
        fputs("\nThe devices are mostly idle. `jsireport hotspots` shows what the hosts do meanwhile.\n", out);
}

static void print_text(FILE *out, const json_t *result) {
    const json_t *top = json_array_get(json_object_get(result, "kernels"), 0);
    if (!json_array_size(json_object_get(result, "devices"))) {
        fputs(json_is_true(json_object_get(result, "recorded"))
                  ? "These ranks gave no work to a device at these times.\n"
                  : "Device work was not recorded. Run with `jsirun --gpu`.\n",
              out);
        return;
    }
    if (top)
        fprintf(out, "%s takes the most device time: %s of the %s in kernels, summed over ranks.\n",
                JSI_SHOW(top, "name", JSI_AS_FUNCTION), JSI_SHOW(top, "share", JSI_AS_SHARE),
                JSI_SHOW(result, "kernel_s", JSI_AS_TIME));
    fprintf(out, "The devices were idle for %s of the time, and the hosts waited for them for %s of it (%s).\n",
            JSI_SHOW(result, "idle_share", JSI_AS_SHARE), JSI_SHOW(result, "wait_share", JSI_AS_SHARE),
            JSI_SHOW(result, "wait_s", JSI_AS_TIME));
    JSI_PRINT_TABLE(out, under_heading(out, "Kernels", result, "kernels"), kernel_columns, SHOWN_KERNELS);
    JSI_PRINT_TABLE(out, under_heading(out, "Transfers", result, "transfers"), transfer_columns, SIZE_MAX);
    JSI_PRINT_TABLE(out, under_heading(out, "Where the hosts waited", result, "waits"), wait_columns, SHOWN_WAITS);
    JSI_PRINT_TABLE(out, under_heading(out, "The idlest devices, by each rank's own work", result, "devices"),
                    device_columns, SIZE_MAX);
    print_advice(out, result);
}

static json_t *run(jsi_query *query, jsi_error *error) {
    (void)error;
    return jsi_kernels(query->jobs[0], query->extent);
}

const jsi_command jsi_kernels_command = {
    .name = "kernels",
    .help = "Device work under jsirun --gpu: kernels, transfers, idle time, and the hosts' waiting.",
    .run = run,
    .print_text = print_text,
    .csv_list = "kernels",
};
