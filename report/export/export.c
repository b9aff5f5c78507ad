#include "report/command.h"
#include "report/export/formats.h"
#include "report/output.h"
#include "report/text.h"

enum { OUTPUT, SLICE };

static const char *const format_names[] = {"perfetto", "otf2", "folded", "graphml", "csv", NULL};

/* In the order of the names. */
static const struct {
    jsi_export_format *write;
    bool writes_folder, takes_slices;
} formats[] = {
    {jsi_export_perfetto, false, false}, {jsi_export_otf2, true, false}, {jsi_export_folded, false, false},
    {jsi_export_graphml, false, true},   {jsi_export_csv, false, true},
};

bool jsi_all_succeeded(const jsi_workers *workers, bool succeeded) {
    jsi_buffer failures = {0};
    if (!succeeded) jsi_put_varint(&failures, 1);
    jsi_workers_gather(workers, &failures);
    free(failures.items);
    return failures.count == 0;
}

static bool write_file(jsi_export *export, jsi_export_format *write, jsi_error *error) {
    const jsi_workers *workers = export->job->workers;
    bool opened = workers->process != 0 || (export->out = jsi_open_output(export->path, error));
    if (!jsi_all_succeeded(workers, opened)) return false;
    bool sound = write(export, error);
    return (!export->out || jsi_close_output(export->out, export->path, error)) && sound;
}

static json_t *describe(const jsi_export *export, bool is_folder) {
    const jsi_timeline *timeline = &export->timeline;
    json_t *result = jsi_json_match_counts(&timeline->matching.counts);
    jsi_set(result, "path", jsi_json_printf("%s%s", export->path, is_folder ? "/traces.otf2" : ""));
    jsi_set(result, "has_timeline", json_boolean(timeline->job));
    jsi_set(result, "calls", jsi_json_count(timeline->call_count));
    jsi_set(result, "spans", jsi_json_count(timeline->span_count));
    jsi_set(result, "samples", jsi_json_count(timeline->sample_count));
    jsi_set(result, "stacks", jsi_json_count(export->stacks));
    jsi_set(result, "graphs", jsi_json_count(export->graphs));
    return result;
}

static json_t *run(jsi_query *query, jsi_error *error) {
    size_t format = 0;
    while (strcmp(format_names[format], query->format) != 0) format++;
    const jsi_value *slice = &query->values[SLICE];
    if (slice->text && (!slice->ns || !formats[format].takes_slices)) {
        query->exit_status = JSI_EXIT_USAGE;
        jsi_fail(error, "--slice needs a time above 0, and graphml or csv. Example: --format=graphml --slice=1s");
        return NULL;
    }
    jsi_export export = {query->jobs[0], query->values[OUTPUT].text, .slice_ns = slice->ns};
    *error = (jsi_error){"another process failed"};
    bool sound = formats[format].writes_folder ? formats[format].write(&export, error)
                                               : write_file(&export, formats[format].write, error);
    json_t *result =
        jsi_all_succeeded(export.job->workers, sound) ? describe(&export, formats[format].writes_folder) : NULL;
    jsi_close_timeline(&export.timeline);
    return result;
}

static void print_count(FILE *out, const char *before, const json_t *result, const char *key, const char *noun) {
    fprintf(out, "%s%s %s%s", before, JSI_SHOW(result, key, JSI_AS_COUNT), noun,
            jsi_plural(jsi_number_at(result, key)));
}

static void print_unmatched(FILE *out, const json_t *result) {
    double unmatched = jsi_number_at(result, "unmatched_sends") + jsi_number_at(result, "unmatched_receives") +
                       jsi_number_at(result, "unmatched_collectives");
    if (unmatched == 0) return;
    fputs("Shown as plain calls, since the other ends were not traced or are not in this export:", out);
    print_count(out, " ", result, "unmatched_sends", "send");
    print_count(out, ", ", result, "unmatched_receives", "receive");
    print_count(out, " and ", result, "unmatched_collectives", "collective");
    fputs(".\nThe whole of a run made with jsirun --full has them all.\n", out);
}

static void print_text(FILE *out, const json_t *result) {
    fprintf(out, "Wrote %s:", jsi_text_at(result, "path"));
    if (!json_is_true(json_object_get(result, "has_timeline"))) {
        print_count(out, " ", result, "stacks", "stack");
        fputs(", in microseconds summed over ranks.\n", out);
        return;
    }
    bool graphs = jsi_number_at(result, "graphs") > 0;
    if (graphs) print_count(out, " ", result, "graphs", "graph");
    print_count(out, graphs ? " of " : " ", result, "calls", "call");
    if (jsi_number_at(result, "spans") > 0) print_count(out, ", ", result, "spans", "OpenMP or device event");
    if (!graphs) print_count(out, ", ", result, "samples", "sample");
    print_count(out, " and ", result, "messages", "message");
    fputs(".\n", out);
    print_unmatched(out, result);
    if (jsi_number_at(result, "calls") + jsi_number_at(result, "spans") + jsi_number_at(result, "samples") == 0)
        fputs("These ranks were not traced at these times. Name them in jsirun --sample-ranks, or use --full.\n", out);
}

const jsi_command jsi_export_command = {
    .name = "export",
    .help = "The trace for other tools: --format=perfetto, otf2, folded, graphml or csv.",
    .run = run,
    .print_text = print_text,
    .formats = format_names,
    .options = {[OUTPUT] = {"--output", JSI_TAKES_TEXT, "PATH", "trace", "The file to write, or for OTF2 the folder.",
                            "-o", true},
                [SLICE] = {"--slice", JSI_TAKES_TIME, "TIME", "1s",
                           .help = "With graphml or csv: a dependency graph for each slice of this length."}},
};
