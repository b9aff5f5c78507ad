#include "aggregate/account/regions.h"

#include "base/text.h"

#include <math.h>

typedef struct {
    uint64_t key;
    uint64_t name; /* 0 for all of a site's calls */
    uint32_t site;
    double count, time_ns;
} timed_calls;

void jsi_region_nest_of(jsi_stream *stream, uint32_t region, jsi_region_nest *nest) {
    const jsi_job *job = stream->job;
    nest->count = 0;
    for (const jsi_known_path *path = region ? jsi_catalog_path(job->catalog, jsi_stream_path_key(stream, region))
                                             : NULL;
         path && nest->count < JSI_COUNT(nest->names); path = jsi_catalog_path(job->catalog, path->parent)) {
        const jsi_known_module *module = jsi_catalog_module(job->catalog, path->module);
        const char *id = module ? jsi_job_text(job, module->build_id) : "";
        const char *name = jsi_starts_with(id, JSI_SCRIPT_PREFIX) ? id + strlen(JSI_SCRIPT_PREFIX) : JSI_UNKNOWN_NAME;
        nest->names[nest->count++] = jsi_job_text(job, jsi_stream_text_key(stream, name));
    }
}

static bool has_name_from(const jsi_region_nest *nest, size_t first, const char *name) {
    while (first < nest->count && strcmp(nest->names[first], name) != 0) first++;
    return first < nest->count;
}

bool jsi_region_is_in_scope(jsi_stream *stream, uint32_t region) {
    if (!stream->job->scope->region) return true;
    jsi_region_nest nest;
    jsi_region_nest_of(stream, region, &nest);
    return has_name_from(&nest, 0, stream->job->scope->region);
}

static void add_calls(jsi_table *calls, uint64_t name, const jsi_region_use *use) {
    timed_calls *row = jsi_table_row(calls, jsi_hash_pair(name, use->site));
    *row =
        (timed_calls){row->key, name, use->site, row->count + (double)use->count, row->time_ns + (double)use->time_ns};
}

static void add_use(jsi_stream *stream, const jsi_region_use *use, jsi_table *regions, jsi_table *calls) {
    jsi_region_nest nest;
    jsi_region_nest_of(stream, use->region, &nest);
    if (use->site && !use->region) add_calls(calls, 0, use);
    for (size_t i = 0; use->site && i < nest.count; i++)
        if (!has_name_from(&nest, i + 1, nest.names[i]))
            add_calls(calls, jsi_stream_text_key(stream, nest.names[i]), use);
    if (use->site || !nest.count) return;
    jsi_rank_region *region = jsi_table_row(regions, jsi_stream_text_key(stream, nest.names[0]));
    region->count += (double)use->count;
    if (has_name_from(&nest, 1, nest.names[0])) return;
    region->time_ns += (double)use->time_ns;
    region->main_ns += (double)use->main_ns;
    region->is_open |= use->is_open && use->end_ns + JSI_EPOCH_NS >= JSI_MIN(stream->rank->end_ns, stream->until_ns);
}

/* A site's totals are shared out as its timed calls were. */
static jsi_site_totals part_of(const jsi_totals *totals, const jsi_table *calls, const timed_calls *inside) {
    const timed_calls *all = jsi_table_find(calls, jsi_hash_pair(0, inside->site));
    if (inside->site >= totals->sites.count) return (jsi_site_totals){0};
    jsi_site_totals site = totals->sites.items[inside->site];
    double passes = inside->count / fmax(all ? all->count : 0, fmax(inside->count, 1));
    double time = inside->time_ns / fmax(all ? all->time_ns : 0, fmax(inside->time_ns, 1));
    return (jsi_site_totals){(uint64_t)round((double)site.count * passes),
                             (uint64_t)round((double)site.bytes * passes),
                             site.call_ns * time,
                             site.polling_ns * passes,
                             site.compute_ns * passes,
                             fmin(site.least_ns * passes, site.call_ns * time)};
}

static jsi_table read_regions(jsi_stream *stream, const jsi_totals *totals, jsi_table *calls) {
    jsi_table regions = JSI_KEYED(jsi_rank_region, jsi_keep_first);
    *calls = JSI_KEYED(timed_calls, jsi_keep_first);
    jsi_stream_rewind(stream, JSI_WANT(REGION_USE));
    for (const jsi_record *record; (record = jsi_stream_next(stream));)
        add_use(stream, &record->region_use, &regions, calls);
    JSI_EACH_ROW (timed_calls, inside, *calls) {
        jsi_rank_region *region = jsi_table_find(&regions, inside->name);
        jsi_site_totals part = part_of(totals, calls, inside);
        if (region) region->mpi_ns += jsi_site_time_ns(&part);
    }
    JSI_EACH_ROW (jsi_rank_region, region, regions) {
        if (region->is_open && totals->open_ns >= JSI_EPOCH_NS) region->mpi_ns += totals->open_ns;
        region->mpi_ns = fmin(region->mpi_ns, region->time_ns);
    }
    return regions;
}

jsi_table jsi_read_rank_regions(jsi_stream *stream, const jsi_totals *totals) {
    jsi_table calls, regions = read_regions(stream, totals, &calls);
    jsi_table_free(&calls);
    return regions;
}

void jsi_narrow_to_region(jsi_stream *stream, jsi_totals *totals) {
    if (!stream->job->scope->region) return;
    jsi_table calls, regions = read_regions(stream, totals, &calls);
    const jsi_rank_region *region = jsi_table_row(&regions, jsi_stream_text_key(stream, stream->job->scope->region));
    for (uint32_t site = 0; site < totals->sites.count; site++) {
        const timed_calls *inside = jsi_table_find(&calls, jsi_hash_pair(region->key, site));
        totals->sites.items[site] = inside ? part_of(totals, &calls, inside) : (jsi_site_totals){0};
    }
    /* What the system counts is known only for the whole rank. The other threads' time is shared out by their samples.
     */
    jsi_rank_totals *rank = &totals->rank;
    rank->observed &= JSI_METRIC_BIT(JSI_MPI_NS) | JSI_METRIC_BIT(JSI_OTHER_CPU_NS);
    rank->is_off_main = region->main_ns == 0;
    rank->wall_ns = (uint64_t)(rank->is_off_main ? region->time_ns : region->main_ns);
    rank->parts = (jsi_time_parts){0};
    rank->metrics[JSI_MPI_NS] = (uint64_t)region->mpi_ns;
    if (!region->is_open) totals->open_ns = 0;
    jsi_table_free(&calls);
    jsi_table_free(&regions);
}
