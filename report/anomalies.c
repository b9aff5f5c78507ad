#include "aggregate/diagnosis/anomalies.h"

#include "base/text.h"
#include "report/command.h"
#include "report/text.h"
#include "report/time_axis.h"

enum { FAIL_ON };
enum { SHOWN_HEADLINES = 10, SHOWN_IN_FULL = 3 };

static void print_headlines(FILE *out, const json_t *result, const json_t *anomalies) {
    size_t count = json_array_size(anomalies);
    double ranks = jsi_number_at(result, "ranks_read");
    if (ranks == 0)
        fputs("Nothing can be said: there are no summaries to examine.\n", out);
    else if (!count)
        fprintf(out, "No anomaly: in %s on %s rank%s, nothing was seen to cost the job %s or more.\n",
                JSI_SHOW(result, "wall_s", JSI_AS_TIME), JSI_SHOW(result, "ranks_read", JSI_AS_COUNT),
                jsi_plural(ranks), JSI_SHOW(result, "least_lost_s", JSI_AS_TIME));
    for (size_t i = 0; i < JSI_MIN(count, SHOWN_HEADLINES); i++)
        fprintf(out, "%s\n", jsi_text_at(json_array_get(anomalies, i), "headline"));
    if (count > SHOWN_HEADLINES) fprintf(out, "and %zu more, which --format=json lists\n", count - SHOWN_HEADLINES);
}

static void print_picture(FILE *out, const json_t *picture) {
    const json_t *rows = json_object_get(picture, "rows"), *row;
    size_t i, width = 0;
    if (!json_array_size(rows)) return;
    fputs("\nRanks over time:  # much slower  + slower  ~ waiting longer  . as usual\n", out);
    json_array_foreach (rows, i, row) {
        fprintf(out, JSI_MAP_ROW, JSI_SHOW(row, "rank", JSI_AS_NUMBER), jsi_text_at(row, "cells"));
        fprintf(out, " %s\n", JSI_SHOW(row, "host", JSI_AS_TEXT));
        width = strlen(jsi_text_at(row, "cells"));
    }
    jsi_print_time_axis(out, width, jsi_number_at(picture, "start_s"), jsi_number_at(picture, "end_s"));
}

static void print_advice(FILE *out, const json_t *anomalies) {
    json_t *lines = json_array();
    for (size_t i = 0; i < JSI_MIN(json_array_size(anomalies), SHOWN_IN_FULL); i++) {
        const json_t *anomaly = json_array_get(anomalies, i);
        bool repeats = false;
        for (size_t k = 0; k < i; k++)
            repeats |=
                json_equal(json_object_get(anomaly, "advice"), json_object_get(json_array_get(anomalies, k), "advice"));
        if (!repeats)
            jsi_append(lines, jsi_json_printf("%s: %s", jsi_text_at(anomaly, "cause"), jsi_text_at(anomaly, "advice")));
    }
    jsi_print_bullets(out, "What to try", lines);
    json_decref(lines);
}

static void print_text(FILE *out, const json_t *result) {
    const json_t *anomalies = json_object_get(result, "anomalies");
    print_headlines(out, result, anomalies);
    for (size_t i = 0; i < JSI_MIN(json_array_size(anomalies), SHOWN_IN_FULL); i++) {
        const json_t *anomaly = json_array_get(anomalies, i);
        char heading[sizeof(jsi_cell) + 100];
        jsi_print(heading, sizeof heading, "Evidence for %s on %s from %s", jsi_text_at(anomaly, "cause"),
                  jsi_ranks_phrase(json_object_get(anomaly, "ranks")).text,
                  JSI_SHOW(anomaly, "start_s", JSI_AS_MOMENT));
        jsi_print_bullets(out, heading, json_object_get(anomaly, "evidence"));
    }
    print_picture(out, json_object_get(result, "picture"));
    print_advice(out, anomalies);
    jsi_print_bullets(out, "What was observed", json_object_get(result, "observations"));
}

static json_t *run(jsi_query *query, jsi_error *error) {
    (void)error;
    json_t *result = jsi_anomalies(query->jobs[0]);
    const jsi_value *limit = &query->values[FAIL_ON];
    double lost_s = jsi_number_at(result, "lost_s");
    if (limit->text && lost_s > 0 && lost_s >= limit->share * jsi_number_at(result, "wall_s"))
        query->exit_status = JSI_EXIT_FINDINGS;
    return result;
}

const jsi_command jsi_anomalies_command = {
    .name = "anomalies",
    .help = "Which ranks slowed the job, when, in which code, why, and what it cost.",
    .run = run,
    .print_text = print_text,
    .csv_list = "anomalies",
    .options = {[FAIL_ON] = {"--fail-on", JSI_TAKES_SHARE, "SHARE", "5%",
                             .help = "Exit with 3 when the findings together cost this share of the wall time."}},
};
