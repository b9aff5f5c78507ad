#include "synthetic/machine.h"

#include "format/records.h"

#include <math.h>

/* As measured on shared virtual machines. */
static const uint64_t EPISODE_NS = 2 * JSI_S;
static const double MIN_EPISODE_SLOWDOWN = 0.15, MAX_EPISODE_SLOWDOWN = 0.25;

enum { FOR_JITTER = 1, FOR_UNEVENNESS, FOR_EPISODE_PHASE, FOR_EPISODE };

double jsi_chance(uint64_t seed, uint64_t first, uint64_t second) {
    uint64_t mixed = seed * UINT64_C(0x9e3779b97f4a7c15) + first * UINT64_C(0xd1342543de82ef95) +
                     second * UINT64_C(0xaf251af3b0f025b5);
    mixed = (mixed ^ mixed >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ mixed >> 27) * UINT64_C(0x94d049bb133111eb);
    return (double)(int64_t)((mixed ^ mixed >> 31) >> 11) * 0x1p-53;
}

static double draw(const jsi_synthetic_job *job, unsigned purpose, uint32_t rank, uint64_t when) {
    return jsi_chance(job->seed << 8 | purpose, rank, when);
}

static double episode_slowdown(const jsi_synthetic_job *job, uint32_t rank, uint64_t now_ns) {
    if (job->slow_episodes == 0) return 0;
    uint64_t phase_ns = (uint64_t)(draw(job, FOR_EPISODE_PHASE, rank, 0) * (double)EPISODE_NS);
    double depth = draw(job, FOR_EPISODE, rank, (now_ns + phase_ns) / EPISODE_NS) / job->slow_episodes;
    return depth < 1 ? MIN_EPISODE_SLOWDOWN + depth * (MAX_EPISODE_SLOWDOWN - MIN_EPISODE_SLOWDOWN) : 0;
}

static double added_s(const jsi_synthetic_job *job, const jsi_fault *fault, double previous_s, double now_s) {
    if (now_s < fault->begin_s || fault->plant == JSI_PLANT_HANG) return 0;
    if (fault->plant == JSI_PLANT_STALL) return previous_s < fault->begin_s ? fault->end_s - fault->begin_s : 0;
    if (now_s >= fault->end_s) return 0;
    if (fault->every_s > 0 && fmod(now_s - fault->begin_s, fault->every_s) >= fault->on_s) return 0;
    return fault->strength * job->step_s;
}

jsi_step_cost jsi_step_cost_at(const jsi_synthetic_job *job, uint32_t rank, uint64_t previous_ns, uint64_t begin_ns) {
    const double uniform_to_deviation = 3.4641; /* the square root of 12 */
    double jitter = (draw(job, FOR_JITTER, rank, begin_ns) - 0.5) * uniform_to_deviation * job->jitter;
    double baseline_ns = 1e9 * job->step_s * (1 + job->unevenness * draw(job, FOR_UNEVENNESS, rank, 0));
    baseline_ns *= JSI_MAX(1 + jitter, 0.01);
    jsi_step_cost cost = {.slowness = 1 + episode_slowdown(job, rank, begin_ns),
                          .asleep_ns = baseline_ns * job->asleep};
    cost.work_ns = (baseline_ns - cost.asleep_ns) * cost.slowness;
    cost.sharing_ns = cost.work_ns * job->oversubscription * (0.5 + draw(job, FOR_JITTER, rank, begin_ns + 1));
    cost.outside_ns = cost.work_ns + cost.asleep_ns + cost.sharing_ns;
    for (const jsi_fault *fault = job->faults; fault < job->faults + job->fault_count; fault++) {
        if (rank < fault->first_rank || rank > fault->last_rank) continue;
        double added_ns = 1e9 * added_s(job, fault, jsi_seconds((double)previous_ns), jsi_seconds((double)begin_ns));
        cost.added_ns[fault->plant] += added_ns;
        if (fault->plant != JSI_PLANT_NETWORK) cost.outside_ns += added_ns;
    }
    cost.slowness *= 1 + cost.added_ns[JSI_PLANT_SLOW_CORE] / fmax(cost.work_ns, 1);
    cost.work_ns += cost.added_ns[JSI_PLANT_SLOW_CORE];
    return cost;
}

jsi_step_cost jsi_cost_in_beat(const jsi_schedule *timeline, uint32_t rank, size_t beat) {
    const jsi_beat *beats = timeline->beats.items;
    return jsi_step_cost_at(timeline->job, rank, beat ? beats[beat - 1].begin_ns : 0, beats[beat].begin_ns);
}

static void choose_grid(uint32_t rank_count, uint32_t grid[3]) {
    for (unsigned axis = 0; axis < 3; axis++) {
        uint32_t side = (uint32_t)lround(pow(rank_count, 1.0 / (3 - axis)));
        while (rank_count % side) side--;
        grid[axis] = side;
        rank_count /= side;
    }
}

uint32_t jsi_neighbour(const jsi_schedule *timeline, uint32_t rank, unsigned side) {
    uint32_t stride = 1, length = timeline->grid[side / 2];
    for (unsigned axis = 0; axis < side / 2; axis++) stride *= timeline->grid[axis];
    uint32_t place = rank / stride % length, next = (place + (side % 2 ? 1 : length - 1)) % length;
    return rank - place * stride + next * stride;
}

static uint64_t end_of_epoch(uint64_t ns) { return (ns + JSI_EPOCH_NS - 1) / JSI_EPOCH_NS * JSI_EPOCH_NS; }

static jsi_beat next_beat(jsi_schedule *timeline, uint64_t previous_ns, uint64_t begin_ns) {
    const jsi_synthetic_job *job = timeline->job;
    jsi_beat beat = {.begin_ns = begin_ns, .first_step = (uint32_t)timeline->truth.steps};
    double longest_ns = 0, longest_unplanted_ns = 0;
    for (uint32_t rank = 0; rank < job->rank_count; rank++) {
        jsi_step_cost cost = jsi_step_cost_at(job, rank, previous_ns, begin_ns);
        double busy_ns = cost.outside_ns + cost.added_ns[JSI_PLANT_NETWORK];
        double unplanted_ns = cost.work_ns + cost.asleep_ns + cost.sharing_ns - cost.added_ns[JSI_PLANT_SLOW_CORE];
        if (busy_ns > longest_ns) beat.slowest_rank = rank;
        longest_ns = JSI_MAX(longest_ns, busy_ns);
        longest_unplanted_ns = JSI_MAX(longest_unplanted_ns, unplanted_ns);
    }
    beat.step_ns = (uint64_t)(longest_ns + 1e9 * job->transfer_s) + 1;
    /* No two beats end in one epoch. */
    uint64_t epoch_end_ns = JSI_MAX(end_of_epoch(begin_ns + beat.step_ns), end_of_epoch(begin_ns) + JSI_EPOCH_NS);
    beat.steps = (uint32_t)((epoch_end_ns - begin_ns) / beat.step_ns);
    timeline->truth.steps += beat.steps;
    timeline->truth.lost_s += jsi_seconds(beat.steps * (longest_ns - longest_unplanted_ns));
    return beat;
}

bool jsi_timeline_make(const jsi_synthetic_job *job, jsi_schedule *timeline, jsi_error *error) {
    *timeline = (jsi_schedule){.job = job};
    if (!job->rank_count || job->rank_count > JSI_MAX_RANKS || !job->ranks_per_host)
        return jsi_fail(error, "a job needs 1 to %d ranks, and at least one on each host", JSI_MAX_RANKS);
    if (job->step_s < 1e-6 || job->length_s < job->step_s) return jsi_fail(error, "a job needs a step of 1us or more");
    if (!jsi_settings_parse(job->options, &timeline->settings, error)) return false;
    choose_grid(job->rank_count, timeline->grid);
    for (size_t i = 0; i < job->fault_count; i++)
        if (job->faults[i].plant == JSI_PLANT_HANG) timeline->hang = &job->faults[i];
    uint64_t stop_ns = (uint64_t)(1e9 * (timeline->hang ? timeline->hang->begin_s : job->length_s)), previous_ns = 0;
    do {
        jsi_beat beat = next_beat(timeline, previous_ns, timeline->end_ns);
        if (!JSI_TRY_PUSH(timeline->beats, beat)) return jsi_fail(error, "out of memory");
        previous_ns = beat.begin_ns;
        timeline->end_ns = jsi_beat_end_ns(&beat);
    } while (timeline->end_ns < stop_ns);
    if (timeline->hang) timeline->end_ns = JSI_MAX(timeline->end_ns, (uint64_t)(1e9 * job->length_s));
    timeline->truth.wall_s = jsi_seconds((double)timeline->end_ns);
    return true;
}

void jsi_timeline_free(jsi_schedule *timeline) {
    jsi_settings_free(&timeline->settings);
    free(timeline->beats.items);
}
