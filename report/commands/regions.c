#include "aggregate/openmp/regions.h"

#include "aggregate/profile/named.h"
#include "report/command.h"

enum { SHOWN_REGIONS = 15 };

typedef struct {
    const jsi_regions *openmp;
    jsi_named_rows named;
} both_kinds;

static const char *const advice_words[] = {
    [JSI_OMP_CONTENDED] = "threads queue here; hold it for less, or use a reduction or a copy for each thread",
    [JSI_OMP_WAITS_FOR_ONE] = "the others wait for one thread; add nowait, or share the work out",
    [JSI_OMP_UNEVEN] = ("one thread has more work than the rest; try schedule(dynamic) or schedule(guided), or split "
                        "the work otherwise"),
    [JSI_OMP_TOO_SHORT] = "it is too short for a team; join it with its neighbours, or move it to an outer loop",
    [JSI_OMP_MOSTLY_SERIAL] =
        "outside parallel regions all threads but one are idle; `jsireport hotspots` shows what runs there",
};

static json_t *name_fields(const jsi_construct_name *name) {
    json_t *out = JSI_OBJECT(name, kind);
    JSI_PUT(out, "location", jsi_json_location(name->frame));
    JSI_FIELDS(out, name, function);
    return out;
}

static json_t *region_fields(const jsi_region_row *row) {
    json_t *out = name_fields(&row->name);
    JSI_FIELDS(out, row, count, time_ns, work_ns, wait_ns, threads, ranks, imbalance_ns, slowest_rank, slowest_thread,
               counters);
    return out;
}

static json_t *thread_fields(const jsi_region_row *row) {
    json_t *out = name_fields(&row->name);
    JSI_FIELDS(out, row, thread, count, time_ns, work_ns, wait_ns, counters);
    return out;
}

static json_t *advice_fields(const jsi_omp_advice *advice) {
    json_t *out = advice->name.kind ? name_fields(&advice->name) : json_object();
    JSI_PUT(out, "text", advice_words[advice->problem]);
    return out;
}

static json_t *named_fields(const jsi_named_row *row) {
    json_t *out = json_pack("{s:s, s:n}", "kind", "named", "location");
    JSI_FIELDS(out, row, name);
    JSI_PUT(out, "count", jsi_whole(row->count));
    JSI_FIELDS(out, row, time_ns, mpi_ns, ranks, imbalance_ns, slowest_rank);
    return out;
}

static json_t *rows_of_both(const jsi_regions *all, const jsi_named_rows *named) {
    json_t *rows = json_array();
    size_t next = 0;
    JSI_EACH (row, all->regions) {
        while (next < named->count && named->items[next].time_ns >= row->time_ns)
            jsi_append(rows, named_fields(&named->items[next++]));
        jsi_append(rows, region_fields(row));
    }
    while (next < named->count) jsi_append(rows, named_fields(&named->items[next++]));
    return rows;
}

static void describe(json_t *out, const void *result) {
    const jsi_regions *all = ((const both_kinds *)result)->openmp;
    const jsi_named_rows *named = &((const both_kinds *)result)->named;
    JSI_FIELDS(out, all, threads, region_share, wait_share);
    JSI_PUT(out, "regions", rows_of_both(all, named));
    JSI_PUT(out, "per_thread", JSI_ROWS(row, all->per_thread, thread_fields(row)));
    JSI_PUT(out, "per_rank",
            JSI_ROWS(team, all->per_rank,
                     JSI_OBJECT(team, rank, threads, region_ns, work_ns, busiest_thread, busiest_work_ns)));
    JSI_PUT(out, "advice", JSI_ROWS(advice, all->advice, advice_fields(advice)));
}

/* `loop in solve (halo.c:42)` */
static jsi_cell phrase_of(const jsi_construct_name *name) {
    jsi_cell location = jsi_as_location(name->frame);
    return jsi_phrase("%s%s%s%s", name->kind, name->function ? " in " : "",
                      name->function ? FUNCTION(name->function) : "",
                      location.is_missing ? "" : jsi_phrase(" (%s)", location.text).text);
}

static void print_lead(FILE *out, const void *result) {
    const jsi_regions *all = ((const both_kinds *)result)->openmp;
    const jsi_named_rows *named = &((const both_kinds *)result)->named;
    const jsi_named_row *top = named->items;
    if (top)
        fprintf(out, "The longest named region is '%s', with %s summed over ranks, of which %s is in calls.\n",
                top->name, TIME(top->time_ns), TIME(top->mpi_ns));
    else if (!all->regions.count)
        fputs("No named region and no OpenMP construct was recorded for these ranks at these times.\n", out);
    if (!all->regions.count) return;
    if (isfinite(all->wait_share))
        fprintf(out, "Parallel regions take %s of the time, on up to %s, which wait for %s of it. ",
                SHARE(all->region_share), COUNTED(all->threads, "thread"), SHARE(all->wait_share));
    fprintf(out, "The costliest construct: %s.\n", phrase_of(&all->regions.items[0].name).text);
}

static void print_details(FILE *out, const void *result) {
    const jsi_regions *all = ((const both_kinds *)result)->openmp;
    const jsi_named_rows *named = &((const both_kinds *)result)->named;
    jsi_text_table names = {
        "Named regions, summed over ranks; imbalance is the slowest rank's time outside calls less the mean",
        .max_rows = SHOWN_REGIONS};
    JSI_EACH (row, *named)
        JSI_ROW(names, {"time", jsi_as_time(row->time_ns)}, {"in calls", jsi_as_time(row->mpi_ns)},
                {"count", jsi_as_count(row->count)}, {"imbalance", jsi_as_time(row->imbalance_ns)},
                {"slowest rank", jsi_as_number((double)row->slowest_rank)}, {"region", jsi_as_text(row->name)});
    jsi_print_table(out, &names);
    jsi_text_table table = {"Constructs, summed over ranks; work and waiting also over threads",
                            .max_rows = SHOWN_REGIONS};
    JSI_EACH (row, all->regions) {
        JSI_ROW(table, {"time", jsi_as_time(row->time_ns)}, {"count", jsi_as_count(row->count)},
                {"work", jsi_as_time(row->work_ns)}, {"waiting", jsi_as_time(row->wait_ns)},
                {"imbalance", jsi_as_time(row->imbalance_ns)}, {"slowest", jsi_as_number(row->slowest_thread)});
        if (table.rows > table.max_rows) continue;
        JSI_EACH (counter, row->counters)
            JSI_PUSH(table.cells, (jsi_column){counter->name, jsi_as_count(counter->value)});
        JSI_PUSH(table.cells, (jsi_column){"construct", phrase_of(&row->name)});
    }
    jsi_print_table(out, &table);
    if (all->advice.count) fputs("\nWhat to try\n", out);
    JSI_EACH (advice, all->advice)
        fprintf(out, "  - %s%s%s.\n", advice->name.kind ? phrase_of(&advice->name).text : "",
                advice->name.kind ? ": " : "", advice_words[advice->problem]);
}

static const void *run(jsi_query *query, jsi_error *error) {
    const jsi_job *job = query->jobs[0];
    both_kinds *both = JSI_RESULT(job, both_kinds);
    both->openmp = jsi_find_regions(job, query->extent);
    both->named = jsi_find_named_regions(job);
    if (!both->named.count && !jsi_has_openmp(job)) JSI_WARN(job, OPENMP_OFF);
    return (void)error, both;
}

const jsi_command jsi_regions_command = {"regions",
                                         "The regions that the program names, and its OpenMP constructs.",
                                         run,
                                         describe,
                                         print_lead,
                                         print_details,
                                         .csv_list = "regions"};
