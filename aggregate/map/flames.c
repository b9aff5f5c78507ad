#include "aggregate/map/flames.h"

#include "aggregate/map/weights.h"
#include "aggregate/run/engine.h"
#include "base/hash.h"

/* Few rows leave each cell room for its stacks, of which there is room for 1.5 MB in all. */
enum { MAX_ROWS = 32, MAX_STACKS = 120000 };
/* Graphs are numbered: the baseline, the findings', then the cells' row by row. */
enum { BASELINE, FIRST_FINDING, FIRST_CELL = FIRST_FINDING + JSI_MAX_OUTLINES };

typedef struct {
    uint64_t key, path, samples;
    uint32_t graph, flags;
    double weight_ns;
    double share; /* of its graph, once that is known */
} stack_row;

typedef struct {
    const jsi_grid *grid;
    const jsi_outline *findings;
    size_t finding_count, bands_per_row;
} pass_context;

typedef struct {
    uint64_t key; /* the rank's id for a path, and the sample's flags */
    uint64_t path, stack;
} known_stack;

static void merge_stacks(void *into, const void *from) {
    ((stack_row *)into)->samples += ((const stack_row *)from)->samples;
    ((stack_row *)into)->weight_ns += ((const stack_row *)from)->weight_ns;
}

static const known_stack *stack_of(jsi_stream *stream, jsi_table *known, const jsi_sample *sample) {
    known_stack *row = jsi_table_row(known, (uint64_t)sample->path << 32 | sample->flags);
    if (row->stack) return row;
    jsi_shown_stack shown;
    row->path = jsi_stream_path_key(stream, sample->path);
    jsi_show_stack(stream->job, row->path, sample->flags, &shown);
    row->stack = jsi_shown_stack_key(&shown);
    return row;
}

static void count_sample(jsi_table *out, size_t number, const known_stack *stack, const jsi_sample *sample,
                         double chance) {
    stack_row row = {jsi_hash_pair(stack->stack, number),
                     stack->path,
                     sample->path != JSI_PATH_WHOLE,
                     (uint32_t)number,
                     sample->flags,
                     .weight_ns = (double)sample->weight_ns / chance};
    jsi_table_add(out, &row, 1);
}

typedef enum { NO_PART, CULPRIT, DELAYED } part;

static part part_in(const jsi_outline *finding, uint32_t rank) {
    if (jsi_rank_set_has(&finding->ranks, rank)) return CULPRIT;
    return jsi_rank_set_has(&finding->delayed, rank) ? DELAYED : NO_PART;
}

static void map_rank(jsi_stream *stream, jsi_table *out, const void *argument) {
    const pass_context *context = argument;
    const jsi_grid *grid = context->grid;
    size_t first_cell = FIRST_CELL + jsi_band_of(grid, stream->rank->rank) / context->bands_per_row * grid->steps;
    part parts[JSI_MAX_OUTLINES];
    for (size_t i = 0; i < context->finding_count; i++) parts[i] = part_in(&context->findings[i], stream->rank->rank);
    jsi_table known = JSI_KEYED(known_stack, jsi_keep_first);
    jsi_weighed_windows windows = jsi_start_weighing(stream);
    while (jsi_weigh_next_window(&windows)) {
        JSI_EACH (sample, windows.samples) {
            const known_stack *stack = stack_of(stream, &known, sample);
            double time_ns = (double)sample->time_ns, chance = windows.window.chance;
            bool in_baseline = windows.window.reason == JSI_WINDOW_PLANNED;
            for (size_t i = 0; i < context->finding_count; i++) {
                const jsi_outline *finding = &context->findings[i];
                if (parts[i] == NO_PART || time_ns < finding->begin_ns || time_ns > finding->end_ns) continue;
                if (parts[i] == CULPRIT) count_sample(out, FIRST_FINDING + i, stack, sample, chance);
                in_baseline = false;
            }
            if (in_baseline) count_sample(out, BASELINE, stack, sample, chance);
            count_sample(out, first_cell + jsi_step_of(grid, time_ns), stack, sample, chance);
        }
    }
    jsi_table_free(&known);
}

/* The baseline's stacks and the findings' get their room first. */
static int most_telling_first(const void *left, const void *right) {
    const stack_row *a = left, *b = right;
    if ((a->graph < FIRST_CELL) != (b->graph < FIRST_CELL)) return JSI_ORDER(a->graph, b->graph);
    return a->share != b->share ? JSI_ORDER(b->share, a->share) : JSI_ORDER(a->key, b->key);
}

static void fill_graphs(const jsi_job *job, jsi_table *rows, jsi_flame_graph *graphs, jsi_frame_tree *tree) {
    JSI_EACH_ROW (stack_row, row, *rows) {
        graphs[row->graph].samples += row->samples;
        graphs[row->graph].weight_ns += row->weight_ns;
    }
    JSI_EACH_ROW (stack_row, row, *rows) row->share = row->weight_ns / fmax(graphs[row->graph].weight_ns, 1);
    jsi_table_sort(rows, most_telling_first);
    size_t kept = 0;
    JSI_EACH_ROW (stack_row, row, *rows) {
        size_t frame = JSI_RARE_STACKS_FRAME;
        if (kept++ < MAX_STACKS) {
            jsi_shown_stack shown;
            jsi_show_stack(job, row->path, row->flags, &shown);
            frame = jsi_frame_tree_add(job, tree, &shown);
        }
        if (frame == JSI_RARE_STACKS_FRAME)
            graphs[row->graph].rare_ns += row->weight_ns;
        else
            JSI_APPEND(job, graphs[row->graph].stacks, (jsi_flame){frame, row->weight_ns});
    }
}

jsi_flames jsi_find_flames(const jsi_job *job, const jsi_grid *grid, const jsi_outline *findings,
                           size_t finding_count) {
    pass_context context = {grid, findings, finding_count, (grid->first_ranks.count + MAX_ROWS - 1) / MAX_ROWS};
    jsi_table rows = JSI_KEYED(stack_row, merge_stacks);
    jsi_run_pass(job, &(jsi_pass){"Gathering stacks", JSI_WANT(EPOCH), map_rank, &context, .takes = jsi_has_detail},
                 &rows, 1);
    size_t count = FIRST_CELL + MAX_ROWS * grid->steps;
    jsi_flame_graph *graphs = JSI_NEW(jsi_flame_graph, count);
    jsi_flames flames = {jsi_frame_tree_new(job), .bands_per_row = context.bands_per_row};
    fill_graphs(job, &rows, graphs, &flames.tree);
    for (size_t i = 0; i < count; i++) {
        if (graphs[i].rare_ns > 0)
            JSI_APPEND(job, graphs[i].stacks, (jsi_flame){JSI_RARE_STACKS_FRAME, graphs[i].rare_ns});
        if (i >= FIRST_FINDING && i < FIRST_FINDING + finding_count) JSI_APPEND(job, flames.findings, graphs[i]);
        if (i < FIRST_CELL || !(graphs[i].weight_ns > 0)) continue;
        graphs[i].row = (i - FIRST_CELL) / grid->steps;
        graphs[i].step = (i - FIRST_CELL) % grid->steps;
        JSI_APPEND(job, flames.cells, graphs[i]);
    }
    flames.baseline = graphs[BASELINE];
    free(graphs);
    jsi_map_free(&flames.tree.positions);
    jsi_table_free(&rows);
    return flames;
}
