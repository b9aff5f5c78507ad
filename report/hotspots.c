#include "aggregate/profile/hotspots.h"

#include "base/text.h"
#include "report/command.h"
#include "report/text.h"

#include <math.h>

enum { SHOWN_FUNCTIONS = 15, SHOWN_GROUPS = 6 };
/* Smaller shares of the time are not worth a line. */
static const double MIN_SHARE = 0.001, MIN_UNOBSERVED_SHARE = 0.01;

static const jsi_column function_columns[] = {
    {"share", "share", JSI_AS_SHARE},  {"self", "self_s", JSI_AS_TIME},       {"95% interval", "interval", JSI_AS_TIME},
    {"total", "total_s", JSI_AS_TIME}, {"function", "name", JSI_AS_FUNCTION}, {"mostly", "where", JSI_AS_TEXT},
};

static const jsi_column group_columns[] = {
    {"computing", "compute_s", JSI_AS_TIME},
    {"ranks", "ranks", JSI_AS_RANKS},
    {"sampled", "sampled_ranks", JSI_AS_RANKS},
};

/* `at halo.c:42`, `at halo.c:42, inlined into main`, or for a library `from solve, halo.c:42`. */
static json_t *where(const json_t *function) {
    const json_t *line = json_array_get(json_object_get(function, "lines"), 0);
    if (!line) return json_null();
    bool has_line = json_is_object(json_object_get(line, "location"));
    jsi_cell location = jsi_cell_of(json_object_get(line, "location"), JSI_AS_LOCATION);
    if (!json_equal(json_object_get(line, "function"), json_object_get(function, "name")))
        return jsi_json_printf("from %s%s%s", JSI_SHOW(line, "function", JSI_AS_FUNCTION), has_line ? ", " : "",
                               has_line ? location.text : "");
    if (!has_line) return jsi_json_printf("in %s", JSI_SHOW(function, "module", JSI_AS_TEXT));
    if (!jsi_text_at(function, "inlined_into")) return jsi_json_printf("at %s", location.text);
    return jsi_json_printf("at %s, inlined into %s", location.text,
                           JSI_SHOW(function, "inlined_into", JSI_AS_FUNCTION));
}

static void print_functions(FILE *out, const json_t *functions) {
    json_t *rows = json_array(), *function;
    size_t i;
    json_array_foreach (functions, i, function) {
        if (!(jsi_number_at(function, "share") >= MIN_SHARE)) break;
        json_t *row = json_copy(function);
        bool sampled = json_is_number(json_object_get(function, "samples"));
        jsi_set(row, "interval",
                sampled ? jsi_json_printf("%s to %s", JSI_SHOW(function, "self_low_s", JSI_AS_TIME),
                                          JSI_SHOW(function, "self_high_s", JSI_AS_TIME))
                        : json_string("timed"));
        jsi_set(row, "where", where(function));
        jsi_append(rows, row);
    }
    if (json_array_size(rows)) fputs("\nFunctions, summed over ranks and threads\n", out);
    JSI_PRINT_TABLE(out, rows, function_columns, SHOWN_FUNCTIONS);
    json_decref(rows);
}

static void print_text(FILE *out, const json_t *result) {
    const json_t *functions = json_object_get(result, "functions"), *groups = json_object_get(result, "groups");
    const json_t *top = json_array_get(functions, 0);
    double time_s = jsi_number_at(result, "time_s"), unobserved = jsi_number_at(result, "unobserved_s") / time_s;
    if (jsi_number_at(result, "samples") == 0) {
        fputs("No stack samples show the computing of these ranks at these times.\n", out);
    } else {
        fprintf(out, "%s takes the most time: %s of %s, summed over ranks. MPI takes %s in all.\n",
                JSI_SHOW(top, "name", JSI_AS_FUNCTION), JSI_SHOW(top, "share", JSI_AS_SHARE),
                jsi_time_label(time_s).text, jsi_share_label(jsi_number_at(result, "mpi_s") / time_s).text);
        fprintf(out, "Computing is estimated from %s samples.\n", JSI_SHOW(result, "samples", JSI_AS_COUNT));
    }
    if (unobserved >= MIN_UNOBSERVED_SHARE)
        fprintf(out, "Not observed: %s of the time, which is computing that no sampled rank or thread stands for.\n",
                jsi_share_label(unobserved).text);
    print_functions(out, functions);
    if (json_array_size(groups) > 1) {
        fputs("\nGroups of ranks that behave alike\n", out);
        JSI_PRINT_TABLE(out, groups, group_columns, SHOWN_GROUPS);
    }
    if (unobserved >= MIN_UNOBSERVED_SHARE)
        fputs("\nTo see the rest, run with --select=similar, or name some of those ranks in --sample-ranks.\n", out);
}

static json_t *run(jsi_query *query, jsi_error *error) {
    (void)error;
    return jsi_hotspots(query->jobs[0]);
}

const jsi_command jsi_hotspots_command = {
    .name = "hotspots",
    .help = "The whole job's time by function and source line, with intervals.",
    .run = run,
    .print_text = print_text,
    .csv_list = "functions",
};
