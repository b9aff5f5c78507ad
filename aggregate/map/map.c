#include "aggregate/map/map.h"

#include "aggregate/diagnosis/variance.h"
#include "aggregate/map/flames.h"
#include "aggregate/map/windows.h"

/* Each is then three pixels high on a screen, so the band of one slow host can be seen. */
enum { MOST_BANDS = 128 };

static jsi_grid grid_of(const json_t *variance) {
    const json_t *bands = json_object_get(variance, "bands");
    jsi_grid grid = {.begin_ns = jsi_number_at(variance, "start_s") * JSI_S,
                     .step_ns = jsi_number_at(variance, "step_s") * JSI_S,
                     .steps = json_array_size(json_object_get(json_array_get(bands, 0), "speed"))};
    for (size_t i = 0; i < json_array_size(bands); i++)
        JSI_PUSH(grid.first_ranks, (uint32_t)jsi_number_at(json_array_get(bands, i), "first_rank"));
    return grid;
}

/* Also lists the bands that hold the anomaly's ranks. */
static jsi_outline span_of(const json_t *anomaly, const jsi_grid *grid, json_t *bands) {
    jsi_outline span = {.begin_ns = jsi_number_at(anomaly, "start_s") * JSI_S,
                        .end_ns = jsi_number_at(anomaly, "end_s") * JSI_S};
    const json_t *ranks = json_object_get(anomaly, "ranks");
    size_t last_band = SIZE_MAX;
    for (size_t i = 0; i < json_array_size(ranks); i++) {
        uint32_t rank = (uint32_t)json_integer_value(json_array_get(ranks, i));
        size_t band = jsi_band_of(grid, rank);
        jsi_need(jsi_rank_set_add(&span.ranks, rank, rank));
        if (band != last_band) jsi_append(bands, jsi_json_count(band));
        last_band = band;
    }
    return span;
}

static void add_detail(json_t *map, jsi_job *job, const jsi_grid *grid, const json_t *anomalies) {
    jsi_outline findings[JSI_MOST_OUTLINES];
    size_t finding_count = JSI_MIN(json_array_size(anomalies), JSI_MOST_OUTLINES);
    json_t *finding_bands = json_array();
    for (size_t i = 0; i < finding_count; i++) {
        json_t *bands = json_array();
        findings[i] = span_of(json_array_get(anomalies, i), grid, bands);
        jsi_append(finding_bands, bands);
    }
    jsi_set(map, "finding_bands", finding_bands);
    jsi_set(map, "windows", jsi_traced_windows(job, grid));
    jsi_set(map, "flames", jsi_flames(job, grid, findings, finding_count));
    for (size_t i = 0; i < finding_count; i++) jsi_rank_set_free(&findings[i].ranks);
}

json_t *jsi_rank_map(jsi_job *job, const json_t *anomalies) {
    json_t *map = jsi_variance_in_bands(job, JSI_BRIEF, MOST_BANDS);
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
