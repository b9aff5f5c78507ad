#include "aggregate/hang/status.h"

#include "report/command.h"
#include "report/text.h"

enum { SHOWN_ORIGINS = 8, SHOWN_GROUPS = 20 };

static const jsi_column group_columns[] = {
    {"ranks", "ranks", JSI_AS_RANKS},
    {"for", "for_s", JSI_AS_TIME},
    {"where", "where", JSI_AS_TEXT},
};

static bool is(const json_t *object, const char *key, const char *text) {
    const char *found = jsi_text_at(object, key);
    return found && strcmp(found, text) == 0;
}

static bool has(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return value && !json_is_null(value);
}

static void print_activity(FILE *out, const json_t *row) {
    if (is(row, "activity", "gone")) fputs("gone, and last seen ", out);
    if (is(row, "activity", "unknown"))
        fputs("not in the data", out);
    else if (is(row, "activity", "not_measured"))
        fputs("not being measured", out);
    else if (is(row, "activity", "ended"))
        fputs(jsi_text_at(row, "ended"), out);
    else if (has(row, "in_call"))
        fprintf(out, "in %s", jsi_text_at(row, "in_call"));
    else
        fputs(is(row, "activity", "gone")     ? "outside MPI"
              : is(row, "activity", "asleep") ? "asleep outside MPI"
                                              : "computing",
              out);
}

/* `in MPI_Recv (peer 0, tag 42), in main at stuck.c:14` */
static void print_place(FILE *out, const json_t *row) {
    print_activity(out, row);
    bool several = json_array_size(json_object_get(row, "peers")) > 1;
    if (several)
        fprintf(out, " (peers %s)", JSI_SHOW(row, "peers", JSI_AS_TEXT));
    else if (has(row, "peer") && has(row, "tag"))
        fprintf(out, " (peer %s, tag %s)", JSI_SHOW(row, "peer", JSI_AS_TEXT), JSI_SHOW(row, "tag", JSI_AS_TEXT));
    else if (has(row, "peer"))
        fprintf(out, " (peer %s)", JSI_SHOW(row, "peer", JSI_AS_TEXT));
    if (has(row, "function")) fprintf(out, ", in %s", JSI_SHOW(row, "function", JSI_AS_FUNCTION));
    if (has(row, "location")) fprintf(out, " at %s", JSI_SHOW(row, "location", JSI_AS_LOCATION));
    if (has(row, "after_call")) fprintf(out, ", after %s", jsi_text_at(row, "after_call"));
}

static void print_rank(FILE *out, const json_t *row) {
    fprintf(out, "rank %s", JSI_SHOW(row, "rank", JSI_AS_NUMBER));
    if (has(row, "host")) fprintf(out, " on %s", JSI_SHOW(row, "host", JSI_AS_TEXT));
}

static void print_hang(FILE *out, const json_t *result) {
    const json_t *origins = json_object_get(result, "origins"), *suspects = json_object_get(result, "suspects");
    const json_t *rows = json_object_get(result, "per_origin");
    fprintf(out, "The job hangs: nothing has moved since %s, for %s. ", JSI_SHOW(result, "hung_since_s", JSI_AS_MOMENT),
            jsi_time_label(jsi_number_at(result, "time_s") - jsi_number_at(result, "hung_since_s")).text);
    if (!json_array_size(origins))
        fputs("No rank is waited for in particular.\n", out);
    else if (is(result, "suspicion", "cycle"))
        fprintf(out, "There is a cycle of waits through %s.\n\n", jsi_ranks_phrase(origins).text);
    else
        fprintf(out, "It waits for %s.\n\n", jsi_ranks_phrase(origins).text);
    for (size_t i = 0; i < JSI_MIN(json_array_size(rows), SHOWN_ORIGINS); i++) {
        const json_t *row = json_array_get(rows, i);
        fputs("  ", out);
        print_rank(out, row);
        fputs(is(row, "activity", "ended") ? " has " : " is ", out);
        print_place(out, row);
        fputc('\n', out);
    }
    if (is(result, "suspicion", "missing_from_collective"))
        fprintf(out, "\nMissing from a collective in which others wait: %s.\n", jsi_ranks_phrase(suspects).text);
}

static void print_cut(FILE *out, const json_t *result) {
    const json_t *failure = json_object_get(result, "first_failure");
    fprintf(out, "The job was cut short at %s: ", JSI_SHOW(result, "time_s", JSI_AS_MOMENT));
    if (json_is_null(failure)) {
        fputs("it was killed, or its data stopped arriving.\n", out);
        return;
    }
    print_rank(out, failure);
    if (has(failure, "error")) {
        fprintf(out, " got a fatal error from %s: %s\n",
                has(failure, "in_call") ? jsi_text_at(failure, "in_call") : "MPI", jsi_text_at(failure, "error"));
        return;
    }
    fprintf(out, " was the first to end, by %s %s.\n",
            is(failure, "ended", "aborted") ? "MPI_Abort with code" : "signal",
            JSI_SHOW(failure, "code", JSI_AS_NUMBER));
}

static void print_groups(FILE *out, const json_t *groups) {
    json_t *rows = json_array(), *group;
    size_t i;
    json_array_foreach (groups, i, group) {
        char where[sizeof(jsi_cell)] = "";
        FILE *cell = fmemopen(where, sizeof where - 1, "w");
        jsi_need(cell);
        print_place(cell, group);
        fclose(cell);
        json_t *row = json_copy(group);
        jsi_set(row, "where", jsi_json_text(where));
        jsi_append(rows, row);
    }
    JSI_PRINT_TABLE(out, rows, group_columns, SHOWN_GROUPS);
    json_decref(rows);
}

static void print_text(FILE *out, const json_t *result) {
    if (is(result, "state", "finished")) {
        fprintf(out, "The job finished after %s.\n", JSI_SHOW(result, "time_s", JSI_AS_TIME));
        return;
    }
    if (is(result, "state", "hung"))
        print_hang(out, result);
    else if (is(result, "state", "running"))
        fprintf(out, "The job is running, %s after its start.\n", JSI_SHOW(result, "time_s", JSI_AS_TIME));
    else
        print_cut(out, result);
    fputs("\nWhere the ranks were last seen, and for how long they had finished no call\n", out);
    print_groups(out, json_object_get(result, "groups"));
    if (!is(result, "state", "hung") || !json_array_size(json_object_get(result, "origins"))) return;
    fputs(has(json_array_get(json_object_get(result, "per_origin"), 0), "in_call")
              ? "\nCheck that each of these calls has its match, with the same tag and communicator, in an order that "
                "does not need buffering.\n"
              : "\nLook at what that rank was doing, and at its host: a file system, a lock, or a path that skips a "
                "call.\n",
          out);
}

static json_t *run(jsi_query *query, jsi_error *error) {
    (void)error;
    return jsi_status(query->jobs[0], query->extent);
}

const jsi_command jsi_status_command = {
    .name = "status",
    .help = "What each rank is doing, or was doing at the end, and whom a hung job waits for.",
    .run = run,
    .print_text = print_text,
    .csv_list = "per_rank",
};
