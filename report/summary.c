#include "aggregate/account/summary.h"

#include "report/command.h"
#include "report/text.h"

#include <math.h>

enum { SHOWN_CALLS = 12, SHOWN_HOSTS = 5 };

static const jsi_column call_columns[] = {
    {"function", "name", JSI_AS_TEXT},
    {"time", "time_s", JSI_AS_TIME},
    {"calls", "count", JSI_AS_COUNT},
    {"sent", "bytes_sent", JSI_AS_SIZE},
};

static const jsi_column rank_columns[] = {
    {"rank", "rank", JSI_AS_NUMBER},      {"host", "host", JSI_AS_TEXT},      {"computing", "compute_s", JSI_AS_TIME},
    {"in MPI", "mpi_s", JSI_AS_TIME},     {"CPU", "cpu_s", JSI_AS_TIME},      {"memory", "peak_rss_bytes", JSI_AS_SIZE},
    {"samples", "samples", JSI_AS_COUNT}, {"events", "events", JSI_AS_COUNT}, {"ended", "ended", JSI_AS_TEXT},
};

static const jsi_column host_columns[] = {
    {"host", "host", JSI_AS_TEXT},
    {"computing", "compute_s", JSI_AS_TIME},
    {"in MPI", "mpi_s", JSI_AS_TIME},
    {"ranks", "ranks", JSI_AS_RANKS},
};

static void print_finding(FILE *out, const json_t *result) {
    const json_t *mean = json_object_get(result, "mean_rank");
    const json_t *costliest = json_array_get(json_object_get(result, "calls"), 0);
    double wall_s = jsi_number_at(mean, "wall_s"), mpi_share = jsi_number_at(mean, "mpi_s") / wall_s;
    fprintf(out, "%s rank%s on %s host%s, %s", JSI_SHOW(result, "rank_count", JSI_AS_COUNT),
            jsi_plural(jsi_number_at(result, "rank_count")), JSI_SHOW(result, "host_count", JSI_AS_COUNT),
            jsi_plural(jsi_number_at(result, "host_count")), JSI_SHOW(result, "wall_s", JSI_AS_TIME));
    if (jsi_number_at(result, "from_s") > 0) fprintf(out, " from %s", JSI_SHOW(result, "from_s", JSI_AS_MOMENT));
    if (jsi_number_at(result, "ranks_read") < jsi_number_at(result, "rank_count"))
        fprintf(out, ", %s of them shown", JSI_SHOW(result, "ranks_read", JSI_AS_COUNT));
    if (costliest && isfinite(mpi_share)) {
        fprintf(out, ": %s computing, %s in MPI", jsi_share_label(1 - mpi_share).text, jsi_share_label(mpi_share).text);
        if (jsi_number_at(costliest, "time_s") > 0) fprintf(out, ", led by %s", jsi_text_at(costliest, "name"));
    }
    fputs(json_is_true(json_object_get(result, "complete")) ? ".\n" : ". The data are incomplete: see the warnings.\n",
          out);
    fprintf(out, "\n  command   %s\n  run       %s\n  traced    %s", JSI_SHOW(result, "command", JSI_AS_TEXT),
            JSI_SHOW(result, "run", JSI_AS_TEXT), jsi_ranks_phrase(json_object_get(result, "selected_ranks")).text);
    const json_t *promoted = json_object_get(result, "promoted_ranks");
    if (json_array_size(promoted)) fprintf(out, "; for being slow, %s", jsi_ranks_phrase(promoted).text);
    double tool_share = jsi_number_at(mean, "tool_s") / wall_s;
    if (isfinite(tool_share)) fprintf(out, "\n  overhead  %s of the time", jsi_share_label(tool_share).text);
    fputc('\n', out);
}

static void print_text(FILE *out, const json_t *result) {
    print_finding(out, result);
    const json_t *calls = json_object_get(result, "calls"), *ranks = json_object_get(result, "extreme_ranks");
    if (json_array_size(calls)) fputs("\nMPI calls, summed over ranks\n", out);
    JSI_PRINT_TABLE(out, calls, call_columns, SHOWN_CALLS);
    bool all = (double)json_array_size(ranks) == jsi_number_at(result, "ranks_read");
    fputs(all ? "\nRanks\n" : "\nThe ranks that computed longest and shortest\n", out);
    JSI_PRINT_TABLE(out, ranks, rank_columns, SIZE_MAX);
    const json_t *hosts = json_object_get(result, "hosts");
    if (json_array_size(hosts) > 1) {
        fputs("\nHosts, by the mean of their ranks\n", out);
        JSI_PRINT_TABLE(out, hosts, host_columns, SHOWN_HOSTS);
    }
    fputs("\nNext: `jsireport anomalies` for what slowed the job, `hotspots` for its code, `comm` for its messages.\n",
          out);
}

static json_t *run(jsi_query *query, jsi_error *error) {
    (void)error;
    return jsi_summary(query->jobs[0], query->extent);
}

const jsi_command jsi_summary_command = {
    .name = "summary",
    .help = "What ran, how it ended, and its time by MPI function, rank and host.",
    .run = run,
    .print_text = print_text,
    .csv_list = "per_rank",
};
