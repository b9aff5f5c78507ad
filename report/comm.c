#include "aggregate/comm/comm.h"

#include "report/command.h"
#include "report/text.h"

#include <math.h>

enum { SHOWN_SITES = 10, SHOWN_SIZES = 6, SHOWN_PAIRS = 6 };
/* The picture of the matrix has at most this many cells a side, and is left out where the pairs' table says it all. */
enum { PICTURE_CELLS = 32, MIN_PICTURED_RANKS = 4 };

static const jsi_column site_columns[] = {
    {"share", "share", JSI_AS_SHARE}, {"time", "time_s", JSI_AS_TIME}, {"above quickest", "wait_s", JSI_AS_TIME},
    {"calls", "count", JSI_AS_COUNT}, {"bytes", "bytes", JSI_AS_SIZE}, {"site", "site", JSI_AS_TEXT},
};

static const jsi_column volume_columns[] = {
    {"kind", "kind", JSI_AS_TEXT},
    {"calls", "count", JSI_AS_COUNT},
    {"bytes", "bytes", JSI_AS_SIZE},
    {"time", "time_s", JSI_AS_TIME},
};

static const jsi_column size_columns[] = {
    {"from", "least_bytes", JSI_AS_SIZE},
    {"to", "most_bytes", JSI_AS_SIZE},
    {"messages", "messages", JSI_AS_COUNT},
    {"share", "share", JSI_AS_SHARE},
};

static const jsi_column pair_columns[] = {
    {"from", "src", JSI_AS_NUMBER},
    {"to", "dst", JSI_AS_NUMBER},
    {"messages", "messages", JSI_AS_COUNT},
    {"bytes", "bytes", JSI_AS_SIZE},
};

/* Sites that would read the same get their callers. */
static void print_sites(FILE *out, const json_t *sites) {
    json_t *rows = json_array(), *site;
    size_t i;
    json_array_foreach (sites, i, site) {
        jsi_cell phrase = jsi_site_phrase(site);
        bool twin = false;
        for (size_t k = 0; i < SHOWN_SITES && k < JSI_MIN(SHOWN_SITES, json_array_size(sites)); k++) {
            const json_t *other = json_array_get(sites, k);
            twin |= strcmp(phrase.text, jsi_site_phrase(other).text) == 0 && jsi_text_at(site, "caller") &&
                    !json_equal(json_object_get(site, "caller"), json_object_get(other, "caller"));
        }
        json_t *row = json_copy(site);
        jsi_set(row, "site",
                jsi_json_printf("%s%s%s", phrase.text, twin ? " from " : "",
                                twin ? JSI_SHOW(site, "caller", JSI_AS_FUNCTION) : ""));
        jsi_append(rows, row);
    }
    fputs("\nCall sites, summed over ranks\n", out);
    JSI_PRINT_TABLE(out, rows, site_columns, SHOWN_SITES);
    fputs("Time above the quickest call is a rough measure of waiting; `jsireport waits` has the better one.\n"
          "Bytes are those that the calls were given, also for MPI_PROC_NULL, to which no message goes.\n",
          out);
    json_decref(rows);
}

static void print_matrix(FILE *out, const json_t *result) {
    static const char shades[] = ":+*#";
    size_t ranks = (size_t)jsi_number_at(result, "rank_count"), band = (size_t)jsi_number_at(result, "matrix_band"), i;
    if (ranks < MIN_PICTURED_RANKS) return;
    band *= (ranks + band * PICTURE_CELLS - 1) / (band * PICTURE_CELLS);
    double bytes[PICTURE_CELLS][PICTURE_CELLS] = {{0}}, most = 0;
    json_t *cell;
    json_array_foreach (json_object_get(result, "matrix"), i, cell) {
        double *sum = &bytes[(size_t)jsi_number_at(cell, "src") / band][(size_t)jsi_number_at(cell, "dst") / band];
        *sum += fmax(jsi_number_at(cell, "bytes"), 1);
        most = fmax(most, *sum);
    }
    fprintf(out,
            "\nBytes from each row to each column, %zu rank%s a cell (# is up to %s; * + : are each a tenth of "
            "the one before)\n",
            band, jsi_plural((double)band), jsi_size_label(most).text);
    for (size_t row = 0; row * band < ranks; row++) {
        fprintf(out, "  %8zu ", row * band);
        for (size_t column = 0; column * band < ranks; column++) {
            double sum = bytes[row][column];
            fprintf(out, " %c", sum > 0 ? shades[3 - (int)fmin(log10(most / sum), 3)] : '.');
        }
        fputc('\n', out);
    }
}

static void print_messages(FILE *out, const json_t *result) {
    const json_t *all = json_object_get(result, "point_to_point");
    if (jsi_number_at(all, "pairs") == 0) return;
    fputs("\nSizes of point-to-point messages\n", out);
    JSI_PRINT_TABLE(out, json_object_get(result, "sizes"), size_columns, SHOWN_SIZES);
    json_t *heaviest = json_array();
    for (size_t i = 0; i < SHOWN_PAIRS; i++)
        json_array_append(heaviest, json_array_get(json_object_get(result, "pairs"), i));
    fprintf(out, "\nThe heaviest of %s pair%s of ranks", JSI_SHOW(all, "pairs", JSI_AS_COUNT),
            jsi_plural(jsi_number_at(all, "pairs")));
    if (jsi_number_at(all, "between_hosts_share") > 0)
        fprintf(out, " (%s of all bytes go between hosts)", JSI_SHOW(all, "between_hosts_share", JSI_AS_SHARE));
    fputc('\n', out);
    JSI_PRINT_TABLE(out, heaviest, pair_columns, SHOWN_PAIRS);
    json_decref(heaviest);
    print_matrix(out, result);
}

static void print_text(FILE *out, const json_t *result) {
    const json_t *sites = json_object_get(result, "sites"), *top = json_array_get(sites, 0);
    if (!top) {
        fputs("No MPI call was recorded for these ranks at these times.\n", out);
        return;
    }
    fprintf(out, "MPI takes %s of the time.", JSI_SHOW(result, "mpi_share", JSI_AS_SHARE));
    if (jsi_number_at(top, "time_s") > 0)
        fprintf(out, " The costliest site, with %s, is %s.", JSI_SHOW(top, "share", JSI_AS_SHARE),
                jsi_site_phrase(top).text);
    fputc('\n', out);
    print_sites(out, sites);
    if (json_array_size(json_object_get(result, "volumes"))) fputs("\nData moved\n", out);
    JSI_PRINT_TABLE(out, json_object_get(result, "volumes"), volume_columns, SIZE_MAX);
    print_messages(out, result);
    size_t i;
    json_t *advice;
    json_array_foreach (json_object_get(result, "advice"), i, advice)
        fprintf(out, "%s  - %s: %s.\n", i ? "" : "\nWhat to try\n", jsi_site_phrase(advice).text,
                jsi_text_at(advice, "text"));
}

static json_t *run(jsi_query *query, jsi_error *error) {
    (void)error;
    return jsi_comm(query->jobs[0], query->extent);
}

const jsi_command jsi_comm_command = {
    .name = "comm",
    .help = "Communication: the cost of each call site, message sizes, and who sends to whom.",
    .run = run,
    .print_text = print_text,
    .csv_list = "pairs",
};
