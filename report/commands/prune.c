#include "aggregate/store/prune.h"

#include "report/store/choice.h"

enum { OLDER_THAN, MAX_SIZE, DRY_RUN };
enum { SHOWN_RUNS = 20 };

static json_t *run_fields(const jsi_job_row *row) { return JSI_OBJECT(row, run, user, job_id, size_bytes); }

static void describe(json_t *out, const void *result) {
    const jsi_pruning *done = result;
    JSI_FIELDS(out, done, dry_run, freed_bytes, left_bytes);
    JSI_PUT(out, "pruned", JSI_ROWS(row, done->pruned, run_fields(*row)));
    JSI_PUT(out, "running", JSI_ROWS(row, done->running, run_fields(*row)));
    JSI_PUT(out, "failed", JSI_ROWS(row, done->failed, run_fields(*row)));
}

static void print_lead(FILE *out, const void *result) {
    const jsi_pruning *done = result;
    fprintf(out, "%s the data of %s, %s, which leaves %s. The jobs' rows stay.\n",
            done->dry_run ? "Would remove" : "Removed", COUNTED(done->pruned.count, "run"), SIZE(done->freed_bytes),
            SIZE(done->left_bytes));
    if (done->running.count)
        fprintf(out, "Left alone, as their jobs may still run: %s.\n", COUNTED(done->running.count, "run"));
    if (done->failed.count)
        fprintf(out, "Could not be changed: %s, such as %s.\n", COUNTED(done->failed.count, "run"),
                jsi_as_text(done->failed.items[0]->run).text);
}

static void print_details(FILE *out, const void *result) {
    const jsi_pruning *done = result;
    jsi_text_table table = {"The oldest first", .max_rows = SHOWN_RUNS};
    JSI_EACH (row, done->pruned)
        JSI_ROW(table, {"size", jsi_as_size((*row)->size_bytes)}, {"user", jsi_as_text((*row)->user)},
                {"run", jsi_as_text((*row)->run)});
    jsi_print_table(out, &table);
}

static const void *run(jsi_query *query, jsi_error *error) {
    const jsi_value *age = &query->values[OLDER_THAN], *size = &query->values[MAX_SIZE];
    if (!age->text && !size->text) {
        query->exit_status = JSI_EXIT_USAGE;
        return jsi_fail(error, "prune needs --older-than or --max-size. Example: --older-than=30d"), NULL;
    }
    const jsi_store *store = jsi_open_filtered_store(query, (jsi_store_filter){.checks_files = true}, error);
    jsi_prune_limits limits = {age->text ? age->ns : UINT64_MAX, size->text ? size->whole : UINT64_MAX,
                               query->values[DRY_RUN].on};
    const jsi_pruning *done = store ? jsi_prune(store, &limits) : NULL;
    if (done && done->failed.count) query->exit_status = JSI_EXIT_UNREADABLE;
    return done;
}

const jsi_command jsi_prune_command = {
    "prune",
    "Removes the data of a store's oldest runs, and keeps each job's row.",
    run,
    describe,
    print_lead,
    print_details,
    .csv_list = "pruned",
    .options = {[OLDER_THAN] = {"--older-than", JSI_TAKES_TIME, "TIME", "30d", .help = "Those that ended so long ago."},
                [MAX_SIZE] = {"--max-size", JSI_TAKES_SIZE, "SIZE", "500GB",
                              .help = "As many as it takes to leave this much."},
                [DRY_RUN] = {"--dry-run", JSI_TAKES_NOTHING, .help = "Only say what would go."}},
    .takes_store = true};
