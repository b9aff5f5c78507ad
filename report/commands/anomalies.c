#include "report/command.h"
#include "report/diagnosis/verdict.h"

enum { FAIL_ON };
enum { SHOWN_HEADLINES = 10, SHOWN_IN_FULL = 3 };

static jsi_cell cells_of(const jsi_picture_row *row) {
    jsi_cell cells = {.is_missing = false};
    for (size_t i = 0; i < JSI_PICTURE_COLUMNS; i++) cells.text[i] = " .~+#"[row->cells[i]];
    return cells;
}

static json_t *row_fields(const jsi_job *job, const jsi_picture_row *row) {
    json_t *out = JSI_OBJECT(row, rank);
    JSI_PUT(out, "host", jsi_host_of(job, row->rank));
    JSI_PUT(out, "cells", cells_of(row));
    return out;
}

static void describe(json_t *out, const void *result) {
    const jsi_anomalies *found = result;
    json_t *picture = JSI_OBJECT(&found->picture, start_ns, end_ns);
    JSI_PUT(picture, "rows", JSI_ROWS(row, found->picture.rows, row_fields(found->job, row)));
    JSI_PUT(out, "ranks_read", found->coverage.ranks);
    JSI_FIELDS(out, found, wall_ns, lost_ns, least_lost_ns);
    JSI_PUT(out, "anomalies", JSI_ROWS(each, found->anomalies, jsi_anomaly_fields(found->job, each)));
    JSI_PUT(out, "bottlenecks", JSI_ROWS(each, found->bottlenecks, jsi_bottleneck_fields(found->job, each)));
    JSI_PUT(out, "past", jsi_past_fields(found->job));
    JSI_PUT(out, "observations", jsi_observations(found));
    JSI_PUT(out, "picture", picture);
}

static void print_lead(FILE *out, const void *result) {
    const jsi_anomalies *found = result;
    jsi_statements first = jsi_word_findings(found, SHOWN_HEADLINES);
    size_t rest = found->anomalies.count + found->bottlenecks.count - first.count;
    if (jsi_word_past(found->job)) fprintf(out, "%s\n", jsi_word_past(found->job));
    if (!first.count) fprintf(out, "%s\n", jsi_all_clear(found));
    JSI_EACH (each, first) fprintf(out, "%s\n", each->headline);
    if (rest) fprintf(out, "and %zu more, which --format=json lists\n", rest);
}

static void print_details(FILE *out, const void *result) {
    const jsi_anomalies *found = result;
    const jsi_picture *picture = &found->picture;
    jsi_statements first = jsi_word_findings(found, SHOWN_IN_FULL);
    JSI_EACH (each, first)
        jsi_print_bullets(
            out, jsi_phrase("Evidence for %s on %s, %s", each->kind, RANKS(each->ranks), TIME(each->lost_ns)).text,
            &each->evidence);
    if (picture->rows.count) fputs("\nRanks over time:  # much slower  + slower  ~ waiting longer  . normal\n", out);
    JSI_EACH (row, picture->rows)
        fprintf(out, JSI_MAP_ROW " %s\n", jsi_as_number(row->rank).text, cells_of(row).text,
                jsi_host_of(found->job, row->rank));
    if (picture->rows.count) jsi_print_time_axis(out, JSI_PICTURE_COLUMNS, picture->start_ns, picture->end_ns);
    jsi_lines advice = jsi_things_to_try(found->job, &first), observations = jsi_observations(found);
    jsi_print_bullets(out, "What to try", &advice);
    jsi_print_bullets(out, "What was observed", &observations);
}

static const void *run(jsi_query *query, jsi_error *error) {
    const jsi_anomalies *found = jsi_find_anomalies(query->jobs[0]);
    jsi_compare_with_past(found->job, jsi_add_verdict);
    const jsi_value *limit = &query->values[FAIL_ON];
    if (limit->text && found->lost_ns > 0 && found->lost_ns >= limit->share * found->wall_ns)
        query->exit_status = JSI_EXIT_FINDINGS;
    return (void)error, found;
}

const jsi_command jsi_anomalies_command = {
    "anomalies",
    "What slowed the job: which ranks, when, in which code, why, and what it cost.",
    run,
    describe,
    print_lead,
    print_details,
    .csv_list = "anomalies",
    .options = {
        [FAIL_ON] = {"--fail-on", JSI_TAKES_SHARE, "SHARE", "5%",
                     .help = "Exit with 3 when anomalies and bottlenecks together cost this share of the wall time."}}};
