#include "aggregate/waits/waits.h"

#include "report/command.h"
#include "report/text.h"

#include <math.h>

enum { SHOWN_SITES = 8, SHOWN_WAITS = 8, SHOWN_CULPRITS = 5, SHOWN_FUNCTIONS = 8, MAX_UNLISTED_HOSTS = 2 };
/* Less waiting than this share of the ranks' time is no finding, and a row under the second is not worth a line. */
static const double NOTABLE_SHARE = 0.01, MIN_ROW_SHARE = 0.005;

static const jsi_column site_columns[] = {
    {"share", "share", JSI_AS_SHARE},        {"time", "time_s", JSI_AS_TIME}, {"pattern", "pattern", JSI_AS_TEXT},
    {"ranks", "waiting_ranks", JSI_AS_TEXT}, {"site", "site", JSI_AS_TEXT},
};

static const jsi_column wait_columns[] = {
    {"time", "time_s", JSI_AS_TIME},     {"basis", "basis", JSI_AS_TEXT}, {"rank", "rank", JSI_AS_NUMBER},
    {"for", "caused_by", JSI_AS_NUMBER}, {"in", "site", JSI_AS_TEXT},     {"late in", "late_function", JSI_AS_FUNCTION},
};

static const jsi_column culprit_columns[] = {
    {"share", "share", JSI_AS_SHARE},
    {"time", "time_s", JSI_AS_TIME},
    {"rank", "rank", JSI_AS_NUMBER},
    {"ranks that wait for it", "waiting_ranks", JSI_AS_TEXT},
};

static const jsi_column host_columns[] = {
    {"share", "share", JSI_AS_SHARE},
    {"time", "time_s", JSI_AS_TIME},
    {"host", "host", JSI_AS_TEXT},
    {"its late ranks", "late_ranks", JSI_AS_TEXT},
};

static const jsi_column path_columns[] = {
    {"share", "share", JSI_AS_SHARE},          {"time", "time_s", JSI_AS_TIME},     {"rank", "rank", JSI_AS_NUMBER},
    {"function", "function", JSI_AS_FUNCTION}, {"at", "location", JSI_AS_LOCATION},
};

static const struct {
    const char *pattern, *words, *advice;
} patterns[] = {
    {"late_sender", "a late sender",
     "send earlier, give the sender less work, or compute between MPI_Irecv and its wait"},
    {"late_receiver", "a late receiver",
     "post the receive earlier with MPI_Irecv, or compute between MPI_Isend and its wait"},
    {"wait_at_barrier", "a wait at a barrier",
     "even out the work before the barrier, or remove it if nothing needs it"},
    {"wait_at_nxn", "a wait at a collective", "even out the work before the collective, or make it non-blocking"},
    {"late_broadcast", "a late broadcast", "take work off the root, or let it broadcast before doing that work"},
    {"early_reduce", "an early reduction", "even out the work before the reduction, or let the root use MPI_Ireduce"},
};

static size_t pattern_of(const json_t *wait) {
    size_t i = 0;
    while (strcmp(patterns[i].pattern, jsi_text_at(wait, "pattern")) != 0) i++;
    return i;
}

static void print_cause(FILE *out, const json_t *wait) {
    const json_t *call = json_object_get(wait, "late_call"), *code = json_object_get(wait, "late_code");
    if (!json_is_object(call)) return;
    fprintf(out, "Rank %s comes late to %s.", JSI_SHOW(wait, "caused_by", JSI_AS_NUMBER), jsi_site_phrase(call).text);
    if (jsi_number_at(code, "in_mpi_share") > jsi_number_at(code, "share")) {
        fprintf(out, " Meanwhile it is itself in MPI for %s of the time.",
                JSI_SHOW(code, "in_mpi_share", JSI_AS_SHARE));
    } else if (jsi_text_at(code, "function")) {
        fprintf(out, " Meanwhile it spends %s of the time in %s", JSI_SHOW(code, "share", JSI_AS_SHARE),
                JSI_SHOW(code, "function", JSI_AS_FUNCTION));
        if (json_is_object(json_object_get(code, "location")))
            fprintf(out, " (%s)", JSI_SHOW(code, "location", JSI_AS_LOCATION));
        fputc('.', out);
    }
    fputc('\n', out);
}

static bool has_unlisted_waits(const json_t *result) { return jsi_number_at(result, "unlisted_waits") > 0; }

/* Among a few hosts, the ranks say it all. */
static bool shows_hosts(const json_t *result) { return jsi_number_at(result, "host_count") > MAX_UNLISTED_HOSTS; }

static void print_worst_host(FILE *out, const json_t *result) {
    const json_t *host = json_array_get(json_object_get(result, "culprit_hosts"), 0);
    double share = jsi_number_at(host, "time_s") / jsi_number_at(result, "wait_s");
    if (shows_hosts(result) && jsi_text_at(host, "host") && share >= 0.5)
        fprintf(out, "Ranks on %s cause %s of it.\n", JSI_SHOW(host, "host", JSI_AS_TEXT), jsi_share_label(share).text);
}

static void print_finding(FILE *out, const json_t *result, const json_t *worst) {
    fprintf(out, "Ranks wait for each other for %s of their time (%s).\n", JSI_SHOW(result, "wait_share", JSI_AS_SHARE),
            jsi_text_at(result, "basis"));
    if (jsi_number_at(result, "wait_share") < NOTABLE_SHARE) return;
    print_worst_host(out, result);
    if (!json_object_get(worst, "rank")) {
        fprintf(out, "The worst is %s, in %s, with %s of the time.\n", patterns[pattern_of(worst)].words,
                jsi_site_phrase(worst).text, JSI_SHOW(worst, "share", JSI_AS_SHARE));
        return;
    }
    fprintf(out, "The worst is %s: rank %s waits %s", patterns[pattern_of(worst)].words,
            JSI_SHOW(worst, "rank", JSI_AS_NUMBER), JSI_SHOW(worst, "time_s", JSI_AS_TIME));
    if (!isnan(jsi_number_at(worst, "caused_by")))
        fprintf(out, " for rank %s", JSI_SHOW(worst, "caused_by", JSI_AS_NUMBER));
    fprintf(out, " in %s.\n", jsi_site_phrase(worst).text);
    print_cause(out, worst);
}

/* The rows that are worth a line, with the phrases that the tables show. */
static json_t *shown_rows(const json_t *result, const char *list) {
    json_t *all = json_object_get(result, list), *rows = json_array(), *row;
    size_t i;
    json_array_foreach (all, i, row) {
        if (jsi_number_at(row, "time_s") < MIN_ROW_SHARE * jsi_number_at(json_array_get(all, 0), "time_s")) break;
        json_t *copy = json_copy(row);
        if (jsi_text_at(row, "call")) jsi_set(copy, "site", jsi_json_text(jsi_site_phrase(row).text));
        if (json_is_null(json_object_get(row, "function"))) jsi_set(copy, "function", json_string("(not observed)"));
        jsi_set(copy, "late_function", jsi_json_text(jsi_text_at(json_object_get(row, "late_code"), "function")));
        jsi_append(rows, copy);
    }
    return rows;
}

static void print_list(FILE *out, const char *title, json_t *rows, const jsi_column *columns, size_t column_count,
                       size_t most_rows) {
    if (json_array_size(rows)) fprintf(out, "\n%s\n", title);
    jsi_print_table(out, rows, columns, column_count, most_rows);
    json_decref(rows);
}

/* Where the result lists only the longest, the table's count of the rest would be too low. */
static void print_waits(FILE *out, const json_t *result) {
    json_t *rows = shown_rows(result, "waits");
    bool some_unlisted = has_unlisted_waits(result);
    while (some_unlisted && json_array_size(rows) > SHOWN_WAITS) json_array_remove(rows, json_array_size(rows) - 1);
    print_list(out, some_unlisted ? "Who waits longest for whom" : "Who waits for whom", rows, wait_columns,
               JSI_COUNT(wait_columns), SHOWN_WAITS);
}

static void print_matching(FILE *out, const json_t *counts) {
    fprintf(out,
            "\nMessages matched: %s. Collectives: %s. Traced without their other ends: %s sends, %s receives, %s "
            "collectives.\n",
            JSI_SHOW(counts, "messages", JSI_AS_COUNT), JSI_SHOW(counts, "collectives", JSI_AS_COUNT),
            JSI_SHOW(counts, "unmatched_sends", JSI_AS_COUNT), JSI_SHOW(counts, "unmatched_receives", JSI_AS_COUNT),
            JSI_SHOW(counts, "unmatched_collectives", JSI_AS_COUNT));
}

static void print_advice(FILE *out, const json_t *worst, bool estimated) {
    fprintf(out, "\nWhat to try\n  - %s\n", patterns[pattern_of(worst)].advice);
    if (!estimated) return;
    if (isnan(jsi_number_at(worst, "caused_by")))
        fputs("  - to see which ranks are late, run with jsirun --sample-ranks=all or --full\n", out);
    else if (!json_is_object(json_object_get(worst, "late_code")))
        fprintf(out, "  - to see what the late rank does meanwhile, run with jsirun --sample-ranks=%s, or --full\n",
                JSI_SHOW(worst, "caused_by", JSI_AS_NUMBER));
}

static void print_text(FILE *out, const json_t *result) {
    /* Among thousands of ranks, one rank's longest wait says less than the costliest site. */
    const json_t *worst = json_array_get(json_object_get(result, has_unlisted_waits(result) ? "sites" : "waits"), 0);
    bool estimated = strcmp(jsi_text_at(result, "basis"), "traced") != 0;
    if (worst)
        print_finding(out, result, worst);
    else
        fputs("No rank was seen to wait for another.\n", out);
    print_list(out, "Waiting by call site, summed over ranks", shown_rows(result, "sites"), site_columns,
               JSI_COUNT(site_columns), SHOWN_SITES);
    print_waits(out, result);
    if (shows_hosts(result))
        print_list(out, "Hosts that are waited for", shown_rows(result, "culprit_hosts"), host_columns,
                   JSI_COUNT(host_columns), SHOWN_CULPRITS);
    if (json_array_size(json_object_get(result, "culprits")) > 2)
        print_list(out, "Who is waited for", shown_rows(result, "culprits"), culprit_columns,
                   JSI_COUNT(culprit_columns), SHOWN_CULPRITS);
    print_list(out,
               estimated
                   ? "The busiest rank at each time, as an estimate of the critical path (jsirun --full traces it)"
                   : "The critical path",
               shown_rows(result, "critical_path"), path_columns, JSI_COUNT(path_columns), SHOWN_FUNCTIONS);
    print_matching(out, json_object_get(result, "matching"));
    if (worst && jsi_number_at(result, "wait_share") >= NOTABLE_SHARE) print_advice(out, worst, estimated);
}

static json_t *run(jsi_query *query, jsi_error *error) { return jsi_waits(query->jobs[0], query->extent, error); }

const jsi_command jsi_waits_command = {
    .name = "waits",
    .help = "Who waits for whom, at which call and because of which code, and the critical path.",
    .run = run,
    .print_text = print_text,
    .csv_list = "waits",
};
