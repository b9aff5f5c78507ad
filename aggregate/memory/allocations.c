#include "aggregate/memory/allocations.h"

#include "aggregate/run/engine.h"
#include "base/text.h"

enum { ALLOCATED, AT_PEAK, AT_END, AMOUNTS };
enum { PATHS, RANKS, TABLES };
enum { SHOWN_CALLERS = 8 };
static const double Z_95 = 1.96;

typedef struct {
    uint64_t key, path, mapped;
    double blocks;
    jsi_estimated_bytes amounts[AMOUNTS];
} path_row;

typedef struct {
    uint32_t level;
} rank_row;

typedef struct {
    uint64_t key;
    const jsi_frame *frame;
    const char *through;
    path_row sum, largest;
} site_row;

static void add_row(void *into, const void *from) {
    path_row *sum = into;
    const path_row *more = from;
    sum->path = more->path;
    sum->mapped = more->mapped;
    sum->blocks += more->blocks;
    for (int i = 0; i < AMOUNTS; i++) jsi_add_bytes(&sum->amounts[i], more->amounts[i], 1);
}

static void follow_record(jsi_stream *stream, const jsi_heap_record *heap, jsi_table *paths) {
    const jsi_job *job = stream->job;
    double begin_ns = (double)heap->begin_ns, end_ns = (double)JSI_MAX(heap->end_ns, heap->begin_ns + 1);
    double share = jsi_overlap(begin_ns, end_ns, (double)job->from_ns, (double)job->until_ns) / (end_ns - begin_ns);
    if (share < 1 && (share > 0 || heap->begin_ns >= job->until_ns) && (job->from_ns || job->until_ns < job->end_ns))
        jsi_stream_remark(stream, JSI_WARN_ALLOCATIONS_CUT);
    JSI_EACH (site, heap->sites) {
        path_row *row = jsi_table_row(paths, 2 * (uint64_t)site->path + site->mapped);
        row->path = site->path;
        row->mapped = site->mapped;
        row->blocks += share * site->blocks;
        jsi_add_bytes(&row->amounts[ALLOCATED], site->allocated, share);
        row->amounts[AT_PEAK] = site->at_peak;
        row->amounts[AT_END] = site->live;
    }
}

/* What is live goes back to the rank's start, whatever the scope. */
static void map_allocations(jsi_stream *stream, jsi_table *out, const void *context) {
    jsi_table paths = JSI_KEYED(path_row, add_row);
    rank_row rank = {0};
    (void)context;
    for (const jsi_record *record;
         (record = jsi_stream_next(stream)) && record->heap.begin_ns < stream->job->until_ns;) {
        follow_record(stream, &record->heap, &paths);
        rank.level = JSI_MAX(rank.level, record->heap.level);
    }
    JSI_EACH_ROW (path_row, row, paths) {
        path_row shared = *row;
        shared.path = jsi_stream_path_key(stream, (uint32_t)row->path);
        shared.key = jsi_hash_pair(shared.path, row->mapped);
        jsi_table_add(&out[PATHS], &shared, 1);
    }
    if (paths.count) jsi_table_add(&out[RANKS], &rank, 1);
    jsi_table_free(&paths);
}

static double weight_of(const path_row *row) { return row->amounts[AT_PEAK].bytes + row->amounts[AT_END].bytes; }

static int most_live_first(const void *left, const void *right) {
    const path_row *a = left, *b = right;
    if (weight_of(a) != weight_of(b)) return JSI_ORDER(weight_of(b), weight_of(a));
    double first = a->amounts[ALLOCATED].bytes, second = b->amounts[ALLOCATED].bytes;
    return first != second ? JSI_ORDER(second, first) : JSI_ORDER(a->key, b->key);
}

/* The templates of C++'s library are compiled into the program. Without a file, the name tells, which may follow a
 * return type. */
static bool is_standard_template(const jsi_frame *frame) {
    if (frame->file) return strstr(frame->file, "/include/c++/");
    const char *name = frame->function, *space = memrchr(name, ' ', strcspn(name, "<("));
    return jsi_starts_with(space ? space + 1 : name, "std::");
}

/* A site is the program's innermost line, and the library function that it called, if that was not the allocator. */
static void add_to_site(const jsi_job *job, jsi_table *sites, const path_row *row) {
    jsi_stack stack;
    jsi_stack_of(job, row->path, &stack);
    const char *through = row->mapped ? "mmap" : NULL;
    const jsi_frame *frame = NULL;
    for (size_t i = 0; i < stack.count && !frame; i++) {
        if (stack.frames[i]->kind == JSI_CODE_PROGRAM && !is_standard_template(stack.frames[i]))
            frame = stack.frames[i];
        else if (stack.frames[i]->kind != JSI_CODE_TOOL)
            through = stack.frames[i]->function;
    }
    if (!frame && stack.count) frame = stack.frames[0], through = row->mapped ? "mmap" : NULL;
    uint64_t key =
        frame ? jsi_hash_text(frame->file ? frame->file : "", frame->function_key + (uint64_t)frame->line) : 0;
    site_row *site = jsi_table_row(sites, jsi_hash_text(through ? through : "", key));
    if (!site->largest.key) *site = (site_row){site->key, frame, through, .largest = *row};
    add_row(&site->sum, row);
}

/* The interval of a count of samples, taken on the scale of its square root, where it is nearly symmetric. */
static jsi_byte_range range_of(jsi_estimated_bytes amount) {
    double bytes = amount.bytes, spread = bytes > 0 ? Z_95 * sqrt(fmax(amount.variance, 0)) / (2 * bytes) : 0;
    return (jsi_byte_range){bytes, bytes * pow(fmax(1 - spread, 0), 2), bytes * pow(1 + spread, 2)};
}

static jsi_heap_amounts amounts_of(const path_row *sum) {
    return (jsi_heap_amounts){range_of(sum->amounts[ALLOCATED]), range_of(sum->amounts[AT_PEAK]),
                              range_of(sum->amounts[AT_END])};
}

static jsi_allocation_site site_of(const jsi_job *job, const site_row *row) {
    jsi_allocation_site site = {row->frame, row->through, .blocks = jsi_whole(row->sum.blocks),
                                .amounts = amounts_of(&row->sum)};
    jsi_stack stack;
    jsi_stack_of(job, row->largest.path, &stack);
    bool outside = false;
    for (size_t i = 0; i < stack.count && site.callers.count < SHOWN_CALLERS; i++) {
        if (outside && stack.frames[i]->kind == JSI_CODE_PROGRAM)
            JSI_APPEND(job, site.callers, stack.frames[i]->function);
        outside |= stack.frames[i] == row->frame;
    }
    return site;
}

static int by_sum(const void *left, const void *right) {
    const site_row *a = left, *b = right;
    int order = most_live_first(&a->sum, &b->sum);
    return order ? order : JSI_ORDER(a->key, b->key);
}

jsi_allocations jsi_find_allocations(const jsi_job *job) {
    jsi_table tables[TABLES] = {JSI_KEYED(path_row, add_row), JSI_LIST(rank_row)};
    jsi_table sites = JSI_KEYED(site_row, jsi_keep_first);
    bool recorded = jsi_job_ran_with(job, "--memory");
    jsi_pass pass = {"Allocations", JSI_WANT(HEAP), map_allocations, .span = &(jsi_span){0, UINT64_MAX}};
    if (recorded) jsi_run_pass(job, &pass, tables, TABLES);

    path_row all = {0};
    jsi_table_sort(&tables[PATHS], most_live_first);
    JSI_EACH_ROW (path_row, row, tables[PATHS]) {
        add_to_site(job, &sites, row);
        add_row(&all, row);
    }
    jsi_table_sort(&sites, by_sum);
    jsi_allocations found = {recorded, amounts_of(&all), .sample_bytes = JSI_UNKNOWN};
    JSI_EACH_ROW (site_row, site, sites) JSI_APPEND(job, found.sites, site_of(job, site));
    JSI_EACH_ROW (rank_row, rank, tables[RANKS])
        found.sample_bytes = JSI_MAX(found.sample_bytes, jsi_whole(ldexp(1, (int)rank->level)));
    jsi_table_free(&sites);
    for (int i = 0; i < TABLES; i++) jsi_table_free(&tables[i]);
    return found;
}
