#include "aggregate/openmp/regions.h"

#include "report/command.h"
#include "report/text.h"

enum { SHOWN_REGIONS = 15, LEADING_COLUMNS = 6 };

/* `loop in solve (halo.c:42)` */
static jsi_cell phrase_of(const json_t *construct) {
    json_t *site = json_copy((json_t *)construct);
    jsi_set(site, "call", json_incref(json_object_get(construct, "kind")));
    jsi_cell phrase = jsi_site_phrase(site);
    json_decref(site);
    return phrase;
}

static void print_regions(FILE *out, const json_t *regions) {
    jsi_column columns[LEADING_COLUMNS + JSI_MAX_COUNTERS + 1] = {
        {"time", "time_s", JSI_AS_TIME},           {"count", "count", JSI_AS_COUNT},
        {"work", "work_s", JSI_AS_TIME},           {"waiting", "wait_s", JSI_AS_TIME},
        {"imbalance", "imbalance_s", JSI_AS_TIME}, {"slowest", "slowest_thread", JSI_AS_NUMBER}};
    size_t count = LEADING_COLUMNS, i;
    const char *name;
    json_t *rows = json_array(), *region, *value;
    json_object_foreach (json_object_get(json_array_get(regions, 0), "counters"), name, value)
        columns[count++] = (jsi_column){name, name, JSI_AS_COUNT};
    columns[count++] = (jsi_column){"construct", "construct", JSI_AS_TEXT};
    json_array_foreach (regions, i, region) {
        json_t *row = json_copy(region);
        json_object_update_missing(row, json_object_get(region, "counters"));
        jsi_set(row, "construct", jsi_json_text(phrase_of(region).text));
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
    fprintf(out, "The costliest construct: %s.\n", phrase_of(top).text);
    print_regions(out, regions);
    size_t i;
    json_array_foreach (json_object_get(result, "advice"), i, advice) {
        fputs(i ? "  - " : "\nWhat to try\n  - ", out);
        if (jsi_text_at(advice, "kind")) fprintf(out, "%s: ", phrase_of(advice).text);
        fprintf(out, "%s.\n", jsi_text_at(advice, "text"));
    }
}

static json_t *run(jsi_query *query, jsi_error *error) {
    (void)error;
    return jsi_regions(query->jobs[0], query->extent);
}

const jsi_command jsi_regions_command = {
    .name = "regions",
    .help = "OpenMP constructs by source line: their time, and each thread's work and waiting.",
    .run = run,
    .print_text = print_text,
    .csv_list = "regions",
};
