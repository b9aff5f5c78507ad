#include "aggregate/profile/hotspots.h"

#include "aggregate/profile/estimate.h"

#include <math.h>

enum { LINES_PER_FUNCTION = 5 };

typedef struct {
    uint64_t key;           /* function_key */
    const jsi_frame *frame; /* null for an MPI call */
    const char *name, *inlined_into;
    double self_ns, total_ns;
    size_t last_stack; /* that added to its total, so that recursion counts once */
    json_t *lines;
} function_row;

/* Where in the program a function's own time arose: its own line, or for a library, the line that called it. */
typedef struct {
    uint64_t key, function;
    const jsi_frame *frame;
    double time_ns;
} line_row;

typedef struct {
    const jsi_job *job;
    jsi_table functions, lines;
    size_t stacks;
} profile;

static function_row *function_of(profile *sums, const jsi_frame *frame) {
    function_row *row = jsi_table_row(&sums->functions, frame->function_key);
    if (!row->name) *row = (function_row){row->key, frame, .name = frame->function};
    return row;
}

static void add_to_total(profile *sums, function_row *function, double time_ns) {
    if (function->last_stack != sums->stacks) function->total_ns += time_ns;
    function->last_stack = sums->stacks;
}

/* Adds to the total of each function on the path, and to the line of the one whose own time it is. */
static void add_stack(profile *sums, function_row *self, uint64_t path, double time_ns) {
    sums->stacks++;
    self->self_ns += time_ns;
    add_to_total(sums, self, time_ns);
    jsi_stack stack;
    jsi_stack_of(sums->job, path, &stack);
    if (self->frame && stack.count > 1 && stack.frames[0]->inlined && !self->inlined_into)
        self->inlined_into = stack.frames[1]->function;
    const jsi_frame *origin = jsi_program_frame(sums->job, path);
    if (origin) {
        uint64_t place = jsi_hash_text(origin->file ? origin->file : "", origin->function_key + (uint64_t)origin->line);
        line_row *line = jsi_table_row(&sums->lines, jsi_hash_pair(self->key, place));
        *line = (line_row){line->key, self->key, origin, line->time_ns + time_ns};
    }
    for (size_t i = 0; i < stack.count; i++) add_to_total(sums, function_of(sums, stack.frames[i]), time_ns);
}

static double add_calls(profile *sums, const jsi_table *sites) {
    double mpi_ns = 0;
    JSI_EACH_ROW (jsi_site_row, row, *sites) {
        const jsi_known_site *site = jsi_catalog_site(sums->job->catalog, row->key);
        double time_ns = jsi_site_time_ns(&row->sum);
        if (time_ns <= 0 || site->kind == JSI_CALL_INIT) continue;
        /* Not the key of a sampled frame with the same name, whose time is an estimate. */
        function_row *call = jsi_table_row(&sums->functions, ~site->function);
        call->name = jsi_job_text(sums->job, site->function);
        add_stack(sums, call, site->path, time_ns);
        mpi_ns += time_ns;
    }
    return mpi_ns;
}

static int longest_first(const void *left, const void *right) {
    const line_row *a = left, *b = right;
    return a->time_ns != b->time_ns ? JSI_ORDER(b->time_ns, a->time_ns) : JSI_ORDER(a->key, b->key);
}

static void list_lines(profile *sums) {
    JSI_EACH_ROW (function_row, function, sums->functions) function->lines = json_array();
    jsi_table_sort(&sums->lines, longest_first);
    JSI_EACH_ROW (line_row, line, sums->lines) {
        const function_row *function = jsi_table_row(&sums->functions, line->function);
        if (json_array_size(function->lines) == LINES_PER_FUNCTION) continue;
        jsi_append(function->lines,
                   json_pack("{s:o, s:o, s:o}", "function", jsi_json_text(line->frame->function), "location",
                             jsi_json_location(line->frame), "self_s", jsi_json_seconds(line->time_ns)));
    }
}

static json_t *function_json(const function_row *function, const jsi_estimate *estimate, double all_ns) {
    static const char *const kinds[] = {"program", "runtime", "mpi", "tool"};
    const jsi_self_time *self = jsi_table_find(&estimate->functions, function->key);
    double low_ns = function->self_ns, high_ns = function->self_ns;
    if (self) {
        low_ns = fmax(low_ns - jsi_margin_ns(self), 0);
        high_ns = fmax(fmin(high_ns + jsi_margin_ns(self), estimate->observed_ns), high_ns);
    } else if (function->frame) {
        /* The rule of three, for a function in which no sample fell. */
        high_ns = estimate->samples ? estimate->observed_ns * fmin(3 / (double)estimate->samples, 1) : NAN;
    }
    /* Any of the time on ranks that no sample speaks for may be this function's. */
    if (function->frame) high_ns += estimate->unobserved_ns;
    bool known = !function->frame || estimate->samples;
    json_t *row = json_object();
    jsi_set(row, "name", jsi_json_text(function->name));
    jsi_set(row, "kind", json_string(function->frame ? kinds[function->frame->kind] : "call"));
    jsi_set(row, "module", jsi_json_text(function->frame ? function->frame->module : NULL));
    jsi_set(row, "inlined_into", jsi_json_text(function->inlined_into));
    jsi_set(row, "self_s", jsi_json_seconds(known ? function->self_ns : NAN));
    jsi_set(row, "self_low_s", jsi_json_seconds(known ? low_ns : NAN));
    jsi_set(row, "self_high_s", jsi_json_seconds(high_ns));
    jsi_set(row, "total_s", jsi_json_seconds(known ? function->total_ns : NAN));
    jsi_set(row, "share", jsi_json_number(known ? function->self_ns / all_ns : NAN));
    jsi_set(row, "samples", function->frame ? jsi_json_count(self ? self->samples : 0) : json_null());
    jsi_set(row, "lines", function->lines);
    return row;
}

static json_t *groups_json(const jsi_grouping *grouping) {
    json_t *rows = json_array();
    JSI_EACH (group, grouping->groups) {
        if (!group->ranks.count) continue;
        json_t *row = json_object();
        jsi_set(row, "ranks", jsi_json_ranks(&group->ranks));
        jsi_set(row, "sampled_ranks", jsi_json_ranks(&group->sampled));
        jsi_set(row, "observed", json_boolean(group->sampled.count));
        jsi_set(row, "compute_s",
                jsi_json_seconds(group->busy_ns[JSI_MAIN_THREAD] + group->busy_ns[JSI_OTHER_THREADS]));
        jsi_append(rows, row);
    }
    jsi_sort_worst_first(rows, "compute_s");
    return rows;
}

json_t *jsi_hotspots(jsi_job *job) {
    jsi_estimate estimate;
    jsi_estimate_time(job, NULL, &estimate);
    profile sums = {job, JSI_KEYED(function_row, jsi_keep_first), JSI_KEYED(line_row, jsi_keep_first), 0};
    JSI_EACH_ROW (jsi_path_time, path, estimate.paths)
        add_stack(&sums, function_of(&sums, jsi_self_frame(job, path->key)), path->key, path->time_ns);
    double mpi_ns = add_calls(&sums, &estimate.grouping.sites);
    double all_ns = mpi_ns + estimate.observed_ns + estimate.unobserved_ns;
    list_lines(&sums);

    json_t *functions = json_array(), *result = json_object();
    JSI_EACH_ROW (function_row, function, sums.functions)
        jsi_append(functions, function_json(function, &estimate, all_ns));
    jsi_sort_worst_first(functions, "total_s");
    jsi_sort_worst_first(functions, "self_s");
    jsi_set(result, "time_s", jsi_json_seconds(all_ns));
    jsi_set(result, "mpi_s", jsi_json_seconds(mpi_ns));
    jsi_set(result, "observed_s", jsi_json_seconds(estimate.observed_ns));
    jsi_set(result, "unobserved_s", jsi_json_seconds(estimate.unobserved_ns));
    jsi_set(result, "samples", jsi_json_count(estimate.samples));
    jsi_set(result, "functions", functions);
    jsi_set(result, "groups", groups_json(&estimate.grouping));
    jsi_table_free(&sums.functions);
    jsi_table_free(&sums.lines);
    jsi_estimate_free(&estimate);
    return result;
}
