#include "aggregate/profile/hotspots.h"

enum { LINES_PER_FUNCTION = 5 };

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

static jsi_hot_function *function_of(profile *sums, const jsi_frame *frame) {
    jsi_hot_function *row = jsi_table_row(&sums->functions, frame->function_key);
    if (!row->name) *row = (jsi_hot_function){row->key, frame, .name = frame->function};
    return row;
}

static void add_to_total(profile *sums, jsi_hot_function *function, double time_ns) {
    if (function->last_stack != sums->stacks) function->total_ns += time_ns;
    function->last_stack = sums->stacks;
}

/* Adds to the total of each function on the path, and to the line of the one whose own time it is. */
static void add_stack(profile *sums, jsi_hot_function *self, uint64_t path, double time_ns) {
    sums->stacks++;
    self->self_ns += time_ns;
    add_to_total(sums, self, time_ns);
    jsi_stack stack;
    jsi_stack_of(sums->job, path, &stack);
    size_t first = self->frame ? jsi_charged_frames(sums->job, &stack) : 0;
    if (self->frame && first + 1 < stack.count && stack.frames[first]->inlined && !self->inlined_into)
        self->inlined_into = stack.frames[first + 1]->function;
    const jsi_frame *origin = jsi_program_frame(sums->job, path);
    if (origin) {
        uint64_t place = jsi_hash_text(origin->file ? origin->file : "", origin->function_key + (uint64_t)origin->line);
        line_row *line = jsi_table_row(&sums->lines, jsi_hash_pair(self->key, place));
        *line = (line_row){line->key, self->key, origin, line->time_ns + time_ns};
    }
    for (size_t i = first; i < stack.count; i++)
        if (stack.frames[i]->kind != JSI_CODE_TOOL) add_to_total(sums, function_of(sums, stack.frames[i]), time_ns);
}

static double add_calls(profile *sums) {
    double mpi_ns = 0;
    JSI_EACH (row, jsi_account_of(sums->job)->sites) {
        const jsi_known_site *site = jsi_catalog_site(sums->job->catalog, row->key);
        double time_ns = jsi_site_time_ns(&row->sum);
        if (time_ns <= 0 || site->kind == JSI_CALL_INIT) continue;
        /* Not the key of a sampled frame with the same name, whose time is an estimate. */
        jsi_hot_function *call = jsi_table_row(&sums->functions, ~site->function);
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
    jsi_table_sort(&sums->lines, longest_first);
    JSI_EACH_ROW (line_row, line, sums->lines) {
        jsi_hot_function *function = jsi_table_row(&sums->functions, line->function);
        if (function->lines.count < LINES_PER_FUNCTION)
            JSI_APPEND(sums->job, function->lines, (jsi_hot_line){line->frame, line->time_ns});
    }
}

static void add_interval(jsi_hot_function *function, const jsi_estimate *estimate, double all_ns) {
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
    if (function->frame && !estimate->samples) low_ns = function->self_ns = function->total_ns = NAN;
    function->self_low_ns = low_ns;
    function->self_high_ns = high_ns;
    function->share = function->self_ns / all_ns;
    function->samples = self ? (int64_t)self->samples : function->frame ? 0 : JSI_UNKNOWN;
}

static void list_groups(const jsi_job *job, const jsi_grouping *grouping, jsi_hotspots *hotspots) {
    JSI_EACH (group, grouping->groups) {
        jsi_hot_group row = {jsi_copy_ranks(job, &group->ranks), jsi_copy_ranks(job, &group->sampled),
                             group->sampled.count, group->busy_ns[JSI_MAIN_THREAD] + group->busy_ns[JSI_OTHER_THREADS]};
        if (row.ranks.count) JSI_APPEND(job, hotspots->groups, row);
    }
    JSI_SORT_WORST_FIRST(hotspots->groups, compute_ns);
}

const jsi_hotspots *jsi_find_hotspots(const jsi_job *job) {
    const jsi_estimate *estimate = jsi_estimate_of(job);
    profile sums = {job, JSI_KEYED(jsi_hot_function, jsi_keep_first), JSI_KEYED(line_row, jsi_keep_first), 0};
    JSI_EACH_ROW (jsi_path_time, path, estimate->paths)
        add_stack(&sums, function_of(&sums, jsi_self_frame(job, path->key)), path->key, path->time_ns);
    double mpi_ns = add_calls(&sums);
    list_lines(&sums);

    jsi_hotspots *hotspots = JSI_RESULT(job, jsi_hotspots);
    *hotspots = (jsi_hotspots){mpi_ns + estimate->observed_ns + estimate->unobserved_ns,
                               mpi_ns,
                               estimate->observed_ns,
                               estimate->unobserved_ns,
                               estimate->samples,
                               .only_while_slow = estimate->grouping.reason == JSI_WINDOW_PROMOTED,
                               .nameless = jsi_find_nameless_code(job, estimate)};
    JSI_TAKE_ROWS(job, hotspots->functions, sums.functions);
    JSI_EACH (function, hotspots->functions) add_interval(function, estimate, hotspots->time_ns);
    JSI_SORT_WORST_FIRST(hotspots->functions, total_ns);
    JSI_SORT_WORST_FIRST(hotspots->functions, self_ns);
    list_groups(job, &estimate->grouping, hotspots);
    jsi_table_free(&sums.lines);
    return hotspots;
}
