#include "aggregate/diagnosis/threads.h"

#include "aggregate/diagnosis/persistent.h"
#include "aggregate/math/statistics.h"

/* A thread's work up to the end of an interval. */
typedef struct {
    double end_ns, baseline_ns, extra_ns;
} progress;

typedef struct {
    bool waits_for_cpu;
    double probe_ns, baseline_ns;
    JSI_ARRAY(progress) steps;
    jsi_episode whole;
} member;

typedef JSI_ARRAY(member) team;

static member member_of(const jsi_attributed *thread) {
    member made = {jsi_always_waits_for_cpu(&thread->baseline), thread->baseline.core.probe_ns,
                   .whole = jsi_main_loop_episode(thread)};
    jsi_describe_episode(thread, &made.whole);
    progress sum = {0};
    for (size_t i = 0; i < thread->excess.count; i++) {
        const jsi_excess *excess = &thread->excess.items[i];
        sum = (progress){thread->history.intervals.items[i].end_ns, sum.baseline_ns + excess->baseline_ns,
                         sum.extra_ns + excess->extra_ns};
        JSI_PUSH(made.steps, sum);
    }
    made.baseline_ns = sum.baseline_ns;
    return made;
}

static double slowdown_in(const member *thread, const jsi_episode *episode) {
    progress before = {0}, after = {0};
    JSI_EACH (step, thread->steps) {
        if (step->end_ns <= episode->begin_ns) before = *step;
        if (step->end_ns <= episode->end_ns) after = *step;
    }
    double baseline_ns = after.baseline_ns - before.baseline_ns;
    return baseline_ns > 0 ? (after.extra_ns - before.extra_ns) / baseline_ns : 0;
}

/* What slows most of a team is the rank's affair. A thread may sleep at a barrier, and has no messages to be slow. */
static bool stands_out(const team *all, const jsi_episode *episode) {
    double others[JSI_MAX_OMP_THREADS], own = 0;
    size_t count = 0;
    JSI_EACH (thread, *all)
        *(thread->whole.thread == episode->thread ? &own : &others[count++]) = slowdown_in(thread, episode);
    return episode->symptom < JSI_SYMPTOM_STOPPED && count && own > 0 && jsi_quantile(others, count, 0.5) < own / 2;
}

/* By baselines, so that a passing fault does not count. Where threads take turns on cores, times say little of work. */
static void detect_persistent(const team *all, double min_loss_ns, jsi_episodes *episodes) {
    double baselines_ns[JSI_MAX_OMP_THREADS], probes_ns[JSI_MAX_OMP_THREADS], mean_ns = 0;
    const member *busiest = all->items;
    for (size_t i = 0; i < all->count; i++) {
        baselines_ns[i] = all->items[i].baseline_ns;
        probes_ns[i] = all->items[i].probe_ns;
        mean_ns += baselines_ns[i] / (double)all->count;
        if (baselines_ns[i] > busiest->baseline_ns) busiest = &all->items[i];
    }
    jsi_episode found = busiest->whole;
    double peers_ns = jsi_quantile(baselines_ns, all->count, 0.5), excess_ns = busiest->baseline_ns - peers_ns;
    found.baseline_probe_ns = jsi_quantile(probes_ns, all->count, 0.5);
    jsi_set_excess(&found,
                   jsi_probe_slowdown(&found) * peers_ns > excess_ns / 2 ? JSI_SYMPTOM_SLOW_CORE : JSI_SYMPTOM_WORK,
                   peers_ns, excess_ns);
    found.own_loss_ns = busiest->baseline_ns - mean_ns;
    if (!busiest->waits_for_cpu && found.active_ns > 0 && excess_ns > JSI_UNEVEN_SHARE * peers_ns &&
        found.own_loss_ns >= JSI_MAX(min_loss_ns, JSI_NOISE_SHARE * found.active_ns))
        JSI_PUSH(*episodes, found);
}

static bool accounts_for(const jsi_episode *thread, const jsi_episode *rank) {
    return jsi_shows(thread, JSI_PERSISTENT) == jsi_shows(rank, JSI_PERSISTENT) &&
           jsi_shared_ns(thread, rank) >= jsi_episode_ns(rank) / 2 && thread->excess_ns >= rank->excess_ns / 2;
}

static void add_to_ranks(const jsi_episode *thread, size_t count, jsi_episodes *episodes) {
    bool is_known = false;
    for (jsi_episode *rank = episodes->items; rank && rank < episodes->items + count; rank++) {
        if (!accounts_for(thread, rank)) continue;
        is_known = true;
        if (rank->thread != JSI_WHOLE_RANK) continue;
        jsi_episode before = *rank;
        *rank = *thread;
        rank->role = before.role;
        rank->own_loss_ns =
            fmin(before.own_loss_ns, jsi_shows(thread, JSI_PERSISTENT) ? thread->own_loss_ns : INFINITY);
        rank->rejoined_ns = fmax(before.rejoined_ns, thread->end_ns);
    }
    if (!is_known) JSI_PUSH(*episodes, *thread); /* NOLINT(clang-analyzer-core.NullDereference): it grows first */
}

void jsi_detect_in_threads(jsi_stream *stream, double min_loss_ns, jsi_episodes *episodes) {
    jsi_episodes found = {0};
    team all = {0};
    for (int32_t thread = 0, limit = jsi_thread_limit(stream); thread < limit && limit > 1; thread++) {
        jsi_attributed *work = jsi_read_and_attribute(stream, thread, NULL);
        if (!work->history.edges.count) continue;
        JSI_PUSH(all, member_of(work));
        jsi_detect(work, &(jsi_detection){.min_loss_ns = min_loss_ns}, &found);
    }
    JSI_KEEP_IF(episode, found, stands_out(&all, episode));
    if (all.count > 1) detect_persistent(&all, min_loss_ns, &found);
    size_t count = episodes->count;
    JSI_EACH (episode, found) add_to_ranks(episode, count, episodes);
    JSI_EACH (thread, all) free(thread->steps.items);
    free(all.items);
    free(found.items);
}
