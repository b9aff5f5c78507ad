#include "aggregate/map/map.h"

/* Each is then three pixels high on a screen, so the band of one slow host can be seen. */
enum { MAX_BANDS = 128 };

/* Waiting for a finding that lasts for most of the map is the ordinary thing, unless the job hangs. */
static jsi_outline outline_of(const jsi_finding *anomaly, const jsi_grid *grid) {
    bool passes =
        anomaly->cause == JSI_CAUSE_HANG || 2 * jsi_episode_ns(&anomaly->lead) < grid->step_ns * (double)grid->steps;
    return (jsi_outline){anomaly->ranks, passes ? anomaly->delayed : (jsi_rank_set){0}, anomaly->lead.begin_ns,
                         anomaly->lead.end_ns};
}

static jsi_rank_set bands_of(const jsi_job *job, const jsi_rank_set *ranks, const jsi_grid *grid) {
    jsi_rank_set bands = {0};
    JSI_EACH (range, *ranks)
        jsi_need(jsi_rank_set_add(&bands, (uint32_t)jsi_band_of(grid, range->first),
                                  (uint32_t)jsi_band_of(grid, range->last)));
    return jsi_keep_ranks(job, bands);
}

const jsi_rank_map *jsi_find_rank_map(const jsi_job *job, const jsi_findings *anomalies) {
    const jsi_variance *speeds = jsi_find_variance(job, JSI_BRIEF, MAX_BANDS);
    if (!speeds->steps || !speeds->bands.count) return NULL;
    jsi_grid grid = {.begin_ns = speeds->start_ns, .step_ns = speeds->step_ns, .steps = speeds->steps};
    JSI_EACH (band, speeds->bands) JSI_APPEND(job, grid.first_ranks, band->first->rank);
    jsi_rank_map *map = JSI_RESULT(job, jsi_rank_map);
    *map = (jsi_rank_map){speeds, (double)job->until_ns, .windows = jsi_find_traced_windows(job, &grid)};
    jsi_outline outlines[JSI_MAX_OUTLINES];
    size_t count = JSI_MIN(anomalies->count, JSI_MAX_OUTLINES);
    for (size_t i = 0; i < count; i++) {
        outlines[i] = outline_of(&anomalies->items[i], &grid);
        JSI_APPEND(job, map->finding_bands, bands_of(job, &outlines[i].ranks, &grid));
    }
    map->flames = jsi_find_flames(job, &grid, outlines, count);
    return map;
}
