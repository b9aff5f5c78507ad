#include "aggregate/openmp/regions.h"

#include "base/text.h"
#include "report/command.h"
#include "report/text.h"

enum { SHOWN_REGIONS = 15, FIXED_COLUMNS = 8 };

/* `solve (halo.c:42)` */
static jsi_cell place_of(const json_t *row) {
    jsi_cell place;
    bool has_line = json_is_object(json_object_get(row, "location"));
    jsi_print(place.text, sizeof place.text, "%s%s%s%s",
              jsi_text_at(row, "function") ? JSI_SHOW(row, "function", JSI_AS_FUNCTION) : "unknown code",
              has_line ? " (" : "", has_line ? JSI_SHOW(row, "location", JSI_AS_LOCATION) : "", has_line ? ")" : "");
    return place;
}

static void print_regions(FILE *out, const json_t *regions) {
    jsi_column columns[FIXED_COLUMNS + JSI_MOST_COUNTERS] = {
        {"time", "time_s", JSI_AS_TIME},           {"count", "count", JSI_AS_COUNT},
        {"work", "work_s", JSI_AS_TIME},           {"waiting", "wait_s", JSI_AS_TIME},
        {"imbalance", "imbalance_s", JSI_AS_TIME}, {"slowest", "slowest_thread", JSI_AS_NUMBER}};
    size_t count = FIXED_COLUMNS - 2, i;
    const char *name;
    json_t *rows = json_array(), *region, *value;
    json_object_foreach (json_object_get(json_array_get(regions, 0), "counters"), name, value)
        columns[count++] = (jsi_column){name, name, JSI_AS_COUNT};
    columns[count++] = (jsi_column){"kind", "kind", JSI_AS_TEXT};
    columns[count++] = (jsi_column){"where", "place", JSI_AS_TEXT};
    json_array_foreach (regions, i, region) {
        json_t *row = json_copy(region);
        json_object_update_missing(row, json_object_get(region, "counters"));
        jsi_set(row, "place", jsi_json_text(place_of(region).text));
        jsi_append(rows, row);
    }
    fputs("\nConstructs, summed over ranks; work and waiting also over threads\n", out);
    jsi_print_table(out, rows, columns, count, SHOWN_REGIONS);
    json_decref(rows);
}

static void print_text(FILE *out, const json_t *result) {
    const json_t *regions = json_object_get(result, "regions"), *top = json_array_get(regions, 0), *advice;
    if (!top) {
        fputs("No OpenMP construct was recorded for these ranks at these times.\n", out);
        return;
    }
    if (json_is_number(json_object_get(result, "wait_share")))
        fprintf(out, "Parallel regions take %s of the time, on up to %s thread%s, which wait for %s of it. ",
                JSI_SHOW(result, "region_share", JSI_AS_SHARE), JSI_SHOW(result, "threads", JSI_AS_NUMBER),
                jsi_plural(jsi_number_at(result, "threads")), JSI_SHOW(result, "wait_share", JSI_AS_SHARE));
    fprintf(out, "The costliest construct is the %s in %s.\n", jsi_text_at(top, "kind"), place_of(top).text);
    print_regions(out, regions);
    size_t i;
    json_array_foreach (json_object_get(result, "advice"), i, advice) {
        fputs(i ? "  - " : "\nWhat to try\n  - ", out);
        if (jsi_text_at(advice, "kind")) fprintf(out, "%s in %s: ", jsi_text_at(advice, "kind"), place_of(advice).text);
        fprintf(out, "%s.\n", jsi_text_at(advice, "text"));
    }
}

static json_t *run(jsi_request *request, jsi_error *error) {
    (void)error;
    return jsi_regions(request->jobs[0], request->extent);
}

const jsi_command jsi_regions_command = {
    .name = "regions",
    .help = "OpenMP constructs by source line: their time, and each thread's work and waiting.",
    .run = run,
    .print_text = print_text,
    .csv_list = "regions",
};
