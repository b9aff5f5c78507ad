#include "aggregate/parallel/gather.h"
#include "report/command.h"
#include "report/export/formats.h"
#include "report/view/output.h"

enum { OUTPUT, SLICE, STEP };

static const char *const format_names[] = {"perfetto", "otf2", "folded", "graphml", "csv", "cube", NULL};

/* In the order of the names. */
static const struct {
    jsi_export_format *write;
    bool writes_folder, takes_slices;
} formats[] = {
    {jsi_export_perfetto, false, false}, {jsi_export_otf2, true, false}, {jsi_export_folded, false, false},
    {jsi_export_graphml, false, true},   {jsi_export_csv, false, true},  {jsi_export_cube, false, false},
};

bool jsi_all_succeeded(const jsi_workers *workers, bool succeeded) { return jsi_gather_most(workers, !succeeded) == 0; }

static bool write_file(jsi_export *export, jsi_export_format *write, jsi_error *error) {
    const jsi_workers *workers = export->job->workers;
    bool opened = workers->process != 0 || (export->out = jsi_open_output(export->path, error));
    if (!jsi_all_succeeded(workers, opened)) return false;
    bool sound = write(export, error);
    return (!export->out || jsi_close_output(export->out, export->path, error)) && sound;
}

static bool read_slicing(const jsi_query *query, bool takes_slices, jsi_slicing *slicing, jsi_error *error) {
    const jsi_value *slice = &query->values[SLICE], *step = &query->values[STEP];
    *slicing = (jsi_slicing){slice->ns, step->text ? step->ns : slice->ns};
    if ((slice->text || step->text) && (!slice->ns || !takes_slices))
        return jsi_fail(error,
                        "--slice needs a time above 0, and graphml or csv. Example: --format=graphml --slice=1s");
    return !step->text || (step->ns && (slice->ns - 1) / step->ns < JSI_MAX_OPEN_SLICES) ||
           jsi_fail(error, "--slice-step must be at least 1/%d of --slice", JSI_MAX_OPEN_SLICES);
}

static const void *run(jsi_query *query, jsi_error *error) {
    size_t format = 0;
    while (strcmp(format_names[format], query->format) != 0) format++;
    jsi_export export = {query->jobs[0], query->values[OUTPUT].text, .is_folder = formats[format].writes_folder};
    if (!read_slicing(query, formats[format].takes_slices, &export.slicing, error))
        return query->exit_status = JSI_EXIT_USAGE, NULL;
    *error = (jsi_error){"another process failed"};
    bool sound =
        export.is_folder ? formats[format].write(&export, error) : write_file(&export, formats[format].write, error);
    /* Only its counts are read afterwards. */
    jsi_export *result = memcpy(JSI_RESULT(export.job, jsi_export), &export, sizeof export);
    jsi_close_timeline(&export.timeline);
    return jsi_all_succeeded(export.job->workers, sound) ? result : NULL;
}

static void print_lead(FILE *out, const void *result) {
    const jsi_export *export = result;
    const jsi_timeline *timeline = &export->timeline;
    const jsi_match_counts *counts = &timeline->matching.counts;
    fprintf(out, "Wrote %s%s: ", jsi_as_text(export->path).text, export->is_folder ? "/traces.otf2" : "");
    if (export->call_paths) {
        fprintf(out, "%s by rank. Metrics that are estimates say so in their names.\n",
                COUNTED(export->call_paths, "call path"));
        return;
    }
    if (!timeline->job) {
        fprintf(out, "%s, in microseconds summed over ranks.\n", COUNTED(export->stacks, "stack"));
        return;
    }
    if (export->graphs) fprintf(out, "%s of ", COUNTED(export->graphs, "graph"));
    fputs(COUNTED(timeline->call_count, "call"), out);
    if (timeline->span_count) fprintf(out, ", %s", COUNTED(timeline->span_count, "OpenMP or device event"));
    if (!export->graphs) fprintf(out, ", %s", COUNTED(timeline->sample_count, "sample"));
    fprintf(out, " and %s.\n", COUNTED(counts->messages, "message"));
    if (counts->unmatched_sends + counts->unmatched_receives + counts->unmatched_collectives)
        fprintf(out,
                "Shown as plain calls, since the other ends were not traced or are not in this export: %s, %s and "
                "%s.\nThe whole of a run made with jsirun --full has them all.\n",
                COUNTED(counts->unmatched_sends, "send"), COUNTED(counts->unmatched_receives, "receive"),
                COUNTED(counts->unmatched_collectives, "collective"));
    if (timeline->call_count + timeline->span_count + timeline->sample_count == 0)
        fputs("These ranks were not traced at these times. Name them in jsirun --sample-ranks, or use --full.\n", out);
}

const jsi_command jsi_export_command = {
    .name = "export",
    .help = "For other tools: --format=perfetto, otf2, cube, folded, graphml or csv.",
    .run = run,
    .print_lead = print_lead,
    .formats = format_names,
    .options = {[OUTPUT] = {"--output", JSI_TAKES_TEXT, "PATH", "trace", "The file to write, or for OTF2 the folder.",
                            "-o", true},
                [SLICE] = {"--slice", JSI_TAKES_TIME, "TIME", "1s",
                           .help = "With graphml or csv: a dependency graph for each slice of this length."},
                [STEP] = {"--slice-step", JSI_TAKES_TIME, "TIME", "500ms",
                          .help = "From one slice's start to the next. By default their length."}},
};
