#include "aggregate/cube/cube.h"

#include "aggregate/waits/waits.h"

typedef struct jsi_cube_cell {
    uint32_t metric, node;
    uint64_t owner; /* a position among the cube's ranks, or for computing a stratum */
    double value;
} cell;

typedef struct {
    uint64_t site, rank, count, bytes;
    double time_ns;
} site_row;

static void list_sites(jsi_stream *stream, jsi_table *out, const void *context) {
    (void)context;
    jsi_totals totals = jsi_read_totals(stream);
    jsi_totals_add_open_call(&totals, stream);
    for (uint32_t id = 0; id < totals.sites.count; id++) {
        const jsi_site_totals *sum = &totals.sites.items[id];
        if (!jsi_site_was_used(sum)) continue;
        double time_ns = jsi_stream_site(stream, id).kind == JSI_CALL_INIT ? 0 : jsi_site_time_ns(sum);
        jsi_table_add(
            out, &(site_row){jsi_stream_site_key(stream, id), stream->rank->rank, sum->count, sum->bytes, time_ns}, 1);
    }
    free(totals.sites.items);
}

static void add_cell(jsi_cube *cube, uint32_t metric, const jsi_call_node *node, uint64_t owner, double value) {
    if (value > 0) JSI_APPEND(cube->job, cube->cells, (cell){metric, node ? node->number : 0, owner, value});
}

static uint32_t position_of(const jsi_cube *cube, uint32_t rank) {
    return cube->position_of[jsi_rank_position(cube->job, jsi_job_rank(cube->job, rank))];
}

static void add_calls(jsi_cube *cube) {
    jsi_table sites = JSI_LIST(site_row);
    jsi_run_pass(cube->job, &(jsi_pass){"Summing", JSI_WANT(EPOCH), .map = list_sites}, &sites, 1);
    JSI_EACH_ROW (site_row, row, sites) {
        const jsi_call_node *node = jsi_leaf_of(cube->tree, JSI_LEAF_CALL, row->site);
        uint32_t owner = position_of(cube, (uint32_t)row->rank);
        add_cell(cube, JSI_CUBE_MPI, node, owner, row->time_ns);
        add_cell(cube, JSI_CUBE_VISITS, node, owner, (double)row->count);
        add_cell(cube, JSI_CUBE_BYTES, node, owner, (double)row->bytes);
    }
    jsi_table_free(&sites);
}

static void add_computing(jsi_cube *cube) {
    const jsi_estimate *estimate = jsi_estimate_of(cube->job);
    JSI_EACH_ROW (jsi_stratum_time, row, estimate->by_stratum) {
        const jsi_path_time *path = &row->path;
        add_cell(cube, JSI_CUBE_COMPUTING, jsi_leaf_of(cube->tree, JSI_LEAF_RUNNING, path->key), row->stratum,
                 path->time_ns - path->asleep_ns);
        add_cell(cube, JSI_CUBE_COMPUTING, jsi_leaf_of(cube->tree, JSI_LEAF_ASLEEP, path->key), row->stratum,
                 path->asleep_ns);
    }
    for (size_t stratum = 0; stratum < estimate->unobserved_by_stratum_ns.count; stratum++)
        add_cell(cube, JSI_CUBE_COMPUTING, NULL, stratum, estimate->unobserved_by_stratum_ns.items[stratum]);
}

static int by_host(const void *left, const void *right) {
    const jsi_rank *a = *(const jsi_rank *const *)left, *b = *(const jsi_rank *const *)right;
    return a->host != b->host ? JSI_ORDER(a->host, b->host) : JSI_ORDER(a->rank, b->rank);
}

static int by_node(const void *left, const void *right) {
    const cell *a = left, *b = right;
    return a->metric != b->metric ? JSI_ORDER(a->metric, b->metric) : JSI_ORDER(a->node, b->node);
}

const jsi_cube *jsi_find_cube(const jsi_job *job, jsi_error *error) {
    jsi_cube *cube = JSI_RESULT(job, jsi_cube);
    *cube = (jsi_cube){job, jsi_find_call_tree(job, (jsi_tree_shape){.keeps_untimed = true}),
                       .position_of = jsi_keep(job, JSI_NEW(uint32_t, job->ranks.count))};
    JSI_EACH (rank, job->ranks)
        if (rank->in_scope) JSI_APPEND(job, cube->ranks, rank);
    JSI_SORT(cube->ranks, by_host);
    for (uint32_t i = 0; i < cube->ranks.count; i++)
        cube->position_of[jsi_rank_position(job, cube->ranks.items[i])] = i;
    add_calls(cube);
    add_computing(cube);
    jsi_table all_waits = JSI_LIST(jsi_wait);
    const jsi_waits *waits = jsi_find_waits(job, JSI_BRIEF, &all_waits, error);
    JSI_EACH_ROW (jsi_wait, wait, all_waits)
        add_cell(cube, JSI_CUBE_WAITS + wait->pattern, jsi_leaf_of(cube->tree, JSI_LEAF_CALL, wait->site),
                 position_of(cube, wait->rank), wait->time_ns);
    jsi_table_free(&all_waits);
    JSI_SORT(cube->cells, by_node);
    cube->waits_are_estimated = waits && waits->estimated;
    return waits ? cube : NULL;
}

/* The first of those that are wanted, or null. */
static const cell *cells_of(const jsi_cube *cube, const cell *wanted) {
    const cell *found =
        cube->cells.count ? bsearch(wanted, cube->cells.items, cube->cells.count, sizeof *found, by_node) : NULL;
    while (found && found > cube->cells.items && by_node(found - 1, wanted) == 0) found--;
    return found;
}

bool jsi_cube_has_values(const jsi_cube *cube, int metric, const jsi_call_node *node) {
    if (metric != JSI_CUBE_TIME) return cells_of(cube, &(cell){(uint32_t)metric, .node = node->number});
    return jsi_cube_has_values(cube, JSI_CUBE_COMPUTING, node) || jsi_cube_has_values(cube, JSI_CUBE_MPI, node);
}

static void share_out(const jsi_cube *cube, const cell *computing, double *values) {
    const jsi_grouping *grouping = &jsi_estimate_of(cube->job)->grouping;
    const jsi_group *group = &grouping->groups.items[computing->owner / JSI_THREAD_KINDS];
    size_t kind = computing->owner % JSI_THREAD_KINDS;
    JSI_EACH_RANK (rank, group->ranks)
        values[position_of(cube, rank)] +=
            computing->value * jsi_member_of(grouping, rank)->busy_ns[kind] / group->busy_ns[kind];
}

static void add_values(const jsi_cube *cube, cell wanted, double *values) {
    const cell *end = cube->cells.items + cube->cells.count;
    for (const cell *each = cells_of(cube, &wanted); each && each < end && by_node(each, &wanted) == 0; each++)
        if (wanted.metric == JSI_CUBE_COMPUTING)
            share_out(cube, each, values);
        else
            values[each->owner] += each->value;
}

void jsi_cube_values(const jsi_cube *cube, int metric, const jsi_call_node *node, double *values) {
    memset(values, 0, cube->ranks.count * sizeof *values);
    if (metric == JSI_CUBE_TIME) add_values(cube, (cell){JSI_CUBE_COMPUTING, .node = node->number}, values);
    add_values(cube, (cell){metric == JSI_CUBE_TIME ? JSI_CUBE_MPI : (uint32_t)metric, .node = node->number}, values);
}
