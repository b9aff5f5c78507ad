#include "aggregate/diagnosis/devices.h"

#include "aggregate/math/bursts.h"

enum { MAX_SLOWDOWNS = 32 };

/* A time in which a kernel's launches took longer. */
typedef struct {
    double begin_ns, end_ns, extra_ns;
    bool persistent, claimed;
    jsi_device_evidence evidence;
} slowdown;

typedef JSI_ARRAY(slowdown) slowdown_list;

static slowdown slowdown_of(const jsi_launch_series *series, const jsi_launches *first, const jsi_launches *end,
                            double baseline_ns) {
    const jsi_known_operation *kernel = &series->kernel;
    double count = 0, time_ns = 0;
    for (const jsi_launches *each = first; each < end; each++) count += each->count, time_ns += each->time_ns;
    /* A launch that is longer than an interval began before it. */
    double begin_ns = fmax(fmin(first->begin_ns, first->end_ns - first->time_ns / first->count), 0);
    return (slowdown){begin_ns, end[-1].end_ns, time_ns - count * baseline_ns,
                      .evidence = {kernel->name, kernel->device_name, kernel->path, count, time_ns / count,
                                   .baseline_ns = baseline_ns}};
}

static void find_slowdowns(const jsi_launch_series *series, slowdown_list *found) {
    size_t count = (size_t)(series->end - series->first);
    double *scores = JSI_NEW(double, count);
    for (size_t i = 0; i < count; i++)
        scores[i] = series->first[i].time_ns - series->first[i].count * series->own_ns * (1 + series->bar);
    for (jsi_burst burst = {0}; (burst = jsi_next_burst(scores, burst.end, count)).first < count;)
        if (burst.end - burst.first >= JSI_MIN_RECURRENCES)
            JSI_PUSH(*found,
                     slowdown_of(series, series->first + burst.first, series->first + burst.end, series->own_ns));
    free(scores);
    if (series->baseline_ns == series->own_ns) return;
    slowdown whole = slowdown_of(series, series->first, series->end, series->baseline_ns);
    whole.persistent = true;
    whole.evidence.launch_ns = series->own_ns;
    whole.extra_ns = whole.evidence.launches * (series->own_ns - series->baseline_ns);
    JSI_PUSH(*found, whole);
}

static double share_within(const slowdown *of, double begin_ns, double end_ns) {
    return jsi_overlap(of->begin_ns, of->end_ns, begin_ns, end_ns) / fmax(of->end_ns - of->begin_ns, 1);
}

/* A slow device slows all of its kernels. The one that lost most stands for them. */
static slowdown_list slowdowns_of(const jsi_launch_history *history) {
    slowdown_list all = {0};
    size_t kept = 0;
    JSI_EACH (series, history->series) find_slowdowns(series, &all);
    JSI_SORT_WORST_FIRST(all, extra_ns);
    JSI_EACH (next, all) {
        slowdown *lead = all.items;
        while (lead < all.items + kept &&
               (lead->persistent != next->persistent || 2 * share_within(next, lead->begin_ns, lead->end_ns) < 1))
            lead++;
        if (lead < all.items + kept)
            lead->extra_ns += next->extra_ns;
        else if (kept < MAX_SLOWDOWNS)
            all.items[kept++] = *next;
    }
    all.count = kept;
    return all;
}

static double amount_outside(const jsi_timed_amounts *amounts, double from_ns, const jsi_episode *episode) {
    return jsi_amount_between(amounts, from_ns, episode->begin_ns) +
           jsi_amount_between(amounts, episode->end_ns, INFINITY);
}

/* The waiting beyond what goes with the episode's work at other times, or for a persistent one on other ranks. */
static double extra_waiting_ns(const jsi_launch_history *history, const jsi_device_baselines *baselines,
                               const jsi_episode *episode) {
    double waited_ns = jsi_amount_between(&history->waiting, episode->begin_ns, episode->end_ns);
    double outside_ns = jsi_amount_between(&history->outside, episode->begin_ns, episode->end_ns),
           share = baselines->waiting_share;
    if (!jsi_shows(episode, JSI_PERSISTENT) && history->waiting.count) {
        double from_ns = history->waiting.items[0].end_ns; /* after the start-up */
        double other_ns = amount_outside(&history->outside, from_ns, episode);
        if (other_ns > 0) share = amount_outside(&history->waiting, from_ns, episode) / other_ns;
    }
    return waited_ns - fmin(share, 1) * fmax(outside_ns - episode->excess_ns, 0);
}

static void review(const jsi_launch_history *history, const jsi_device_baselines *baselines, slowdown_list *slowdowns,
                   jsi_episode *episode) {
    if (episode->symptom > JSI_SYMPTOM_SLOW_CORE && episode->symptom != JSI_SYMPTOM_SLEEP) return;
    bool persistent = jsi_shows(episode, JSI_PERSISTENT);
    const slowdown *worst = NULL;
    double slower_ns = 0, waited_ns = extra_waiting_ns(history, baselines, episode);
    JSI_EACH (each, *slowdowns) {
        double part_ns = each->extra_ns * share_within(each, episode->begin_ns, episode->end_ns);
        if (each->persistent != persistent || part_ns <= 0) continue;
        slower_ns += part_ns;
        if (!worst) worst = each;
    }
    /* A host that hardly waits finds out by polling, which cannot be told from computing. */
    bool polls = jsi_amount_between(&history->waiting, 0, INFINITY) <
                 JSI_MAIN_LOOP_SHARE * jsi_amount_between(&history->outside, 0, INFINITY);
    if ((polls ? slower_ns : waited_ns) < episode->excess_ns / 2) return;
    if (worst && slower_ns >= fmin(episode->excess_ns, fmax(waited_ns, slower_ns)) / 2)
        episode->device = worst->evidence;
    episode->device.waited_ns = fmax(waited_ns, 0);
    episode->evidence |= JSI_WAITED_FOR_DEVICE;
    JSI_EACH (each, *slowdowns)
        each->claimed |= each->persistent == persistent && share_within(each, episode->begin_ns, episode->end_ns) > 0;
}

/* The host cannot have lost more to the device than it waited for it. */
static jsi_episode episode_of(const jsi_launch_history *history, const slowdown *slow, uint32_t rank) {
    double length_ns = slow->end_ns - slow->begin_ns;
    jsi_episode made = {rank,
                        JSI_WHOLE_RANK,
                        .evidence = JSI_WAITED_FOR_DEVICE | (slow->persistent ? JSI_PERSISTENT | JSI_IN_STEP : 0),
                        .bursts = 1,
                        .begin_ns = slow->begin_ns,
                        .end_ns = slow->end_ns,
                        .active_ns = length_ns,
                        .rejoined_ns = slow->end_ns,
                        .ranks_at_once = 1,
                        .device = slow->evidence};
    made.metrics.mpi_ns = length_ns - jsi_amount_between(&history->outside, slow->begin_ns, slow->end_ns);
    made.excess_ns = made.own_loss_ns =
        fmin(fmin(slow->extra_ns, length_ns), jsi_amount_between(&history->waiting, slow->begin_ns, slow->end_ns));
    return made;
}

/* One slow device can show in two symptoms at once: the host sleeps through part of its wait, and spins through the
 * rest. */
static bool join_longer(jsi_episodes *episodes, const jsi_episode *next) {
    for (jsi_episode *longer = episodes->items; longer < next && jsi_shows(next, JSI_WAITED_FOR_DEVICE); longer++) {
        if (!jsi_shows(longer, JSI_WAITED_FOR_DEVICE) || (longer->evidence ^ next->evidence) & JSI_PERSISTENT ||
            jsi_shared_ns(longer, next) < jsi_episode_ns(next) / 2)
            continue;
        longer->excess_ns = fmin(longer->excess_ns + next->excess_ns, jsi_episode_ns(longer));
        longer->own_loss_ns = fmin(longer->own_loss_ns + next->own_loss_ns, longer->excess_ns);
        return true;
    }
    return false;
}

void jsi_detect_in_devices(jsi_stream *stream, const jsi_device_baselines *baselines, double min_loss_ns,
                           jsi_episodes *episodes) {
    jsi_stream_rewind(stream, JSI_LAUNCH_RECORDS);
    jsi_launch_history history = jsi_launch_history_read(stream, baselines);
    slowdown_list slowdowns = slowdowns_of(&history);
    JSI_SORT_WORST_FIRST(*episodes, active_ns);
    JSI_EACH (episode, *episodes) {
        review(&history, baselines, &slowdowns, episode);
        if (join_longer(episodes, episode)) *episode = (jsi_episode){0};
    }
    JSI_KEEP_IF(episode, *episodes, episode->bursts);
    JSI_EACH (slow, slowdowns) {
        jsi_episode episode = episode_of(&history, slow, stream->rank->rank);
        if (!slow->claimed && episode.own_loss_ns >= min_loss_ns) JSI_PUSH(*episodes, episode);
    }
    free(slowdowns.items);
    jsi_launch_history_free(&history);
}
