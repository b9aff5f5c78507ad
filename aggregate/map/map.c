#include "aggregate/map/map.h"

#include "aggregate/diagnosis/variance.h"
#include "aggregate/map/flames.h"
#include "aggregate/map/windows.h"

/* Each is then three pixels high on a screen, so the band of one slow host can be seen. */
enum { MAX_BANDS = 128 };
/* Waiting for a finding that lasts longer than this share of the map is the usual thing. */
static const double PASSING_SHARE = 0.5;

static jsi_grid grid_of(const json_t *variance) {
    const json_t *bands = json_object_get(variance, "bands");
    jsi_grid grid = {.begin_ns = jsi_number_at(variance, "start_s") * JSI_S,
                     .step_ns = jsi_number_at(variance, "step_s") * JSI_S,
                     .steps = json_array_size(json_object_get(json_array_get(bands, 0), "speed"))};
    for (size_t i = 0; i < json_array_size(bands); i++)
        JSI_PUSH(grid.first_ranks, (uint32_t)jsi_number_at(json_array_get(bands, i), "first_rank"));
    return grid;
}

static jsi_rank_set ranks_at(const json_t *anomaly, const char *key) {
    jsi_rank_set set = {0};
    const json_t *rank;
    size_t i;
    json_array_foreach (json_object_get(anomaly, key), i, rank)
        jsi_need(jsi_rank_set_add(&set, (uint32_t)json_integer_value(rank), (uint32_t)json_integer_value(rank)));
    return set;
}

static jsi_outline outline_of(const json_t *anomaly, const jsi_grid *grid) {
    jsi_outline outline = {.ranks = ranks_at(anomaly, "ranks"),
                           .begin_ns = jsi_number_at(anomaly, "start_s") * JSI_S,
                           .end_ns = jsi_number_at(anomaly, "end_s") * JSI_S};
    if (outline.end_ns - outline.begin_ns < PASSING_SHARE * grid->step_ns * (double)grid->steps)
        outline.delayed = ranks_at(anomaly, "delayed_ranks");
    return outline;
}

static json_t *bands_of(const jsi_rank_set *ranks, const jsi_grid *grid) {
    json_t *bands = json_array();
    size_t next = 0;
    JSI_EACH (range, *ranks)
        for (next = JSI_MAX(next, jsi_band_of(grid, range->first)); next <= jsi_band_of(grid, range->last); next++)
            jsi_append(bands, jsi_json_count(next));
    return bands;
}

static void add_detail(json_t *map, jsi_job *job, const jsi_grid *grid, const json_t *anomalies) {
    jsi_outline findings[JSI_MAX_OUTLINES];
    size_t finding_count = JSI_MIN(json_array_size(anomalies), JSI_MAX_OUTLINES);
    json_t *finding_bands = json_array();
    for (size_t i = 0; i < finding_count; i++) {
        findings[i] = outline_of(json_array_get(anomalies, i), grid);
        jsi_append(finding_bands, bands_of(&findings[i].ranks, grid));
    }
    jsi_set(map, "end_s", jsi_json_seconds((double)job->until_ns));
    jsi_set(map, "finding_bands", finding_bands);
    jsi_set(map, "windows", jsi_traced_windows(job, grid));
    jsi_set(map, "flames", jsi_flames(job, grid, findings, finding_count));
    for (size_t i = 0; i < finding_count; i++) {
        jsi_rank_set_free(&findings[i].ranks);
        jsi_rank_set_free(&findings[i].delayed);
    }
}

json_t *jsi_rank_map(jsi_job *job, const json_t *anomalies) {
    json_t *map = jsi_variance_in_bands(job, JSI_BRIEF, MAX_BANDS);
    jsi_grid grid = grid_of(map);
    if (grid.steps && grid.first_ranks.count) {
        add_detail(map, job, &grid, anomalies);
    } else {
        json_decref(map);
        map = json_null();
    }
    free(grid.first_ranks.items);
    return map;
}
