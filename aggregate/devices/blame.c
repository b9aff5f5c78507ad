#include "aggregate/devices/blame.h"

#include "aggregate/devices/launches.h"
#include "aggregate/run/engine.h"
#include "base/text.h"
#include "base/units.h"

#include <math.h>

/* A spell takes this many stretches, and is over after as many that add nothing to it. */
enum { MIN_STRETCHES = 3, MAX_SPELLS = 32 };
/* An episode is the device's when that explains this share of it. */
static const double EXPLAINING_SHARE = 0.5;
/* A host that waits less than this share of the time finds out by polling, which cannot be told from computing. */
static const double MIN_WAITING_SHARE = 0.01;

typedef struct {
    double begin_ns, end_ns, extra_ns;
    bool standing, claimed;
    jsi_device_blame blame;
} spell;

typedef JSI_ARRAY(spell) spell_list;

typedef struct {
    const jsi_device_norms *norms;
    const jsi_table *episodes; /* by rank */
    jsi_map firsts;            /* each rank's first position there, from 1 */
    double least_ns;
} pass_context;

static spell spell_of(const jsi_launch_series *series, const jsi_launches *first, const jsi_launches *end,
                      double usual_ns) {
    const jsi_known_operation *kernel = &series->kernel;
    double count = 0, time_ns = 0;
    for (const jsi_launches *each = first; each < end; each++) count += each->count, time_ns += each->time_ns;
    /* A launch that is longer than a stretch began before it. */
    double begin_ns = fmax(fmin(first->begin_ns, first->end_ns - first->time_ns / first->count), 0);
    return (spell){
        begin_ns, end[-1].end_ns, time_ns - count * usual_ns,
        .blame = {true, kernel->name, kernel->device_name, kernel->path, count, time_ns / count, .usual_ns = usual_ns}};
}

static void find_spells(const jsi_launch_series *series, spell_list *spells) {
    for (const jsi_launches *first = series->first, *end; first < series->end; first = JSI_MAX(end, first + 1)) {
        double score = 0, best = 0;
        end = first;
        for (const jsi_launches *next = first; next < series->end && next < end + MIN_STRETCHES && score >= 0; next++) {
            score += next->time_ns - next->count * series->calm_ns * (1 + series->bar);
            if (score > best) best = score, end = next + 1;
        }
        if (end - first >= MIN_STRETCHES) JSI_PUSH(*spells, spell_of(series, first, end, series->calm_ns));
    }
    if (series->usual_ns == series->calm_ns) return;
    spell whole = spell_of(series, series->first, series->end, series->usual_ns);
    whole.standing = true;
    whole.blame.launch_ns = series->calm_ns;
    whole.extra_ns = whole.blame.launches * (series->calm_ns - series->usual_ns);
    JSI_PUSH(*spells, whole);
}

static int costliest_first(const void *left, const void *right) {
    const spell *a = left, *b = right;
    return a->extra_ns != b->extra_ns ? JSI_ORDER(b->extra_ns, a->extra_ns) : JSI_ORDER(a->begin_ns, b->begin_ns);
}

static double share_within(const spell *of, double begin_ns, double end_ns) {
    return jsi_overlap(of->begin_ns, of->end_ns, begin_ns, end_ns) / fmax(of->end_ns - of->begin_ns, 1);
}

/* A slow device slows all of its kernels. The one that lost most names the spell. */
static spell_list spells_of(const jsi_launch_history *history) {
    spell_list spells = {0};
    size_t kept = 0;
    JSI_EACH (series, history->series) find_spells(series, &spells);
    JSI_SORT(spells, costliest_first);
    JSI_EACH (next, spells) {
        spell *lead = spells.items;
        while (lead < spells.items + kept && (lead->standing != next->standing ||
                                              share_within(next, lead->begin_ns, lead->end_ns) < EXPLAINING_SHARE))
            lead++;
        if (lead < spells.items + kept)
            lead->extra_ns += next->extra_ns;
        else if (kept < MAX_SPELLS)
            spells.items[kept++] = *next;
    }
    spells.count = kept;
    return spells;
}

/* The waiting beyond what goes with the episode's usual work: at other times, or for a standing one on other ranks. */
static double extra_waiting_ns(const jsi_launch_history *history, const jsi_device_norms *norms,
                               const jsi_episode *episode) {
    double waited_ns = jsi_amount_between(&history->waiting, episode->begin_ns, episode->end_ns);
    double outside_ns = jsi_amount_between(&history->outside, episode->begin_ns, episode->end_ns);
    double usual_share = norms->waiting_share;
    if (!episode->standing && history->waiting.count) {
        double from_ns = history->waiting.items[0].end_ns; /* after the start-up */
        double other_ns = jsi_amount_between(&history->outside, from_ns, episode->begin_ns) +
                          jsi_amount_between(&history->outside, episode->end_ns, INFINITY);
        double other_waited_ns = jsi_amount_between(&history->waiting, from_ns, episode->begin_ns) +
                                 jsi_amount_between(&history->waiting, episode->end_ns, INFINITY);
        if (other_ns > 0) usual_share = other_waited_ns / other_ns;
    }
    return waited_ns - fmin(usual_share, 1) * fmax(outside_ns - episode->excess_ns, 0);
}

static bool polls(const jsi_launch_history *history) {
    return jsi_amount_between(&history->waiting, 0, INFINITY) <
           MIN_WAITING_SHARE * jsi_amount_between(&history->outside, 0, INFINITY);
}

static void review(const jsi_launch_history *history, const jsi_device_norms *norms, spell_list *spells,
                   jsi_episode *episode) {
    if (episode->sign != JSI_SIGN_WORK && episode->sign != JSI_SIGN_SLEEP && episode->sign != JSI_SIGN_SLOW_CORE)
        return;
    const spell *worst = NULL;
    double slower_ns = 0, waited_ns = extra_waiting_ns(history, norms, episode);
    JSI_EACH (each, *spells) {
        double part_ns = each->extra_ns * share_within(each, episode->begin_ns, episode->end_ns);
        if (each->standing != episode->standing || part_ns <= 0) continue;
        slower_ns += part_ns;
        if (!worst) worst = each;
    }
    if ((polls(history) ? slower_ns : waited_ns) < EXPLAINING_SHARE * episode->excess_ns) return;
    bool by_kernel = worst && slower_ns >= EXPLAINING_SHARE * fmin(episode->excess_ns, fmax(waited_ns, slower_ns));
    episode->device = by_kernel ? worst->blame : (jsi_device_blame){.at_fault = true};
    episode->device.waited_ns = fmax(waited_ns, 0);
    episode->sign = JSI_SIGN_WORK;
    JSI_EACH (each, *spells)
        each->claimed |= each->standing == episode->standing &&
                         jsi_overlap(each->begin_ns, each->end_ns, episode->begin_ns, episode->end_ns) > 0;
}

/* The host cannot have lost more to the device than it waited for it. */
static jsi_episode episode_of(const jsi_launch_history *history, const spell *slow, uint32_t rank) {
    double length_ns = slow->end_ns - slow->begin_ns;
    jsi_episode made = {.rank = rank,
                        .sign = JSI_SIGN_WORK,
                        .standing = slow->standing,
                        .bursts = 1,
                        .begin_ns = slow->begin_ns,
                        .end_ns = slow->end_ns,
                        .active_ns = length_ns,
                        .rejoined_ns = slow->end_ns,
                        .device = slow->blame};
    made.figures.mpi_ns = length_ns - jsi_amount_between(&history->outside, slow->begin_ns, slow->end_ns);
    double waited_ns = jsi_amount_between(&history->waiting, slow->begin_ns, slow->end_ns);
    made.excess_ns = made.own_loss_ns = fmin(fmin(slow->extra_ns, length_ns), waited_ns);
    return made;
}

/* One slow device can show in two signs at once: the host sleeps through part of its wait, and spins through the rest.
 */
static bool join_earlier(const jsi_launch_history *history, const jsi_device_norms *norms, jsi_table *own,
                         const jsi_episode *next) {
    JSI_EACH_ROW (jsi_episode, earlier, *own) {
        double shared_ns = jsi_overlap(earlier->begin_ns, earlier->end_ns, next->begin_ns, next->end_ns);
        if (!earlier->device.at_fault || earlier->standing != next->standing ||
            shared_ns < EXPLAINING_SHARE * jsi_episode_ns(next))
            continue;
        double excess_ns = fmin(earlier->excess_ns + next->excess_ns, jsi_episode_ns(earlier));
        earlier->own_loss_ns = fmin(earlier->own_loss_ns + next->own_loss_ns, excess_ns);
        earlier->excess_ns = excess_ns;
        earlier->device.waited_ns = fmax(extra_waiting_ns(history, norms, earlier), 0);
        return true;
    }
    return false;
}

static void map_rank(jsi_stream *stream, jsi_table *out, const void *argument) {
    const pass_context *context = argument;
    uint32_t rank = stream->rank->rank;
    jsi_launch_history history = jsi_launch_history_read(stream, context->norms);
    spell_list spells = spells_of(&history);
    jsi_table own = JSI_LIST(jsi_episode);
    for (size_t at = jsi_map_get(&context->firsts, rank); at && at <= context->episodes->count; at++) {
        jsi_episode episode = *(const jsi_episode *)jsi_table_at(context->episodes, at - 1);
        if (episode.rank != rank) break;
        review(&history, context->norms, &spells, &episode);
        if (!episode.device.at_fault || !join_earlier(&history, context->norms, &own, &episode))
            jsi_table_add(&own, &episode, 1);
    }
    jsi_table_add(out, own.items, own.count);
    jsi_table_free(&own);
    JSI_EACH (slow, spells) {
        jsi_episode episode = episode_of(&history, slow, rank);
        if (!slow->claimed && episode.own_loss_ns >= context->least_ns) jsi_table_add(out, &episode, 1);
    }
    free(spells.items);
    jsi_launch_history_free(&history);
}

/* Within a rank, the longest comes first. */
static int by_rank(const void *left, const void *right) {
    const jsi_episode *a = left, *b = right;
    if (a->rank != b->rank) return JSI_ORDER(a->rank, b->rank);
    int order = JSI_ORDER(jsi_episode_ns(b), jsi_episode_ns(a));
    return order ? order : JSI_ORDER(b->excess_ns, a->excess_ns);
}

void jsi_blame_devices(jsi_job *job, double least_ns, jsi_table *episodes) {
    if (!jsi_has_devices(job)) return;
    jsi_device_norms norms = jsi_device_norms_find(job);
    pass_context context = {&norms, episodes, .least_ns = least_ns};
    jsi_table reviewed = JSI_LIST(jsi_episode);
    jsi_table_sort(episodes, by_rank);
    for (size_t at = episodes->count; at > 0; at--)
        jsi_need(jsi_map_put(&context.firsts, ((const jsi_episode *)jsi_table_at(episodes, at - 1))->rank, at));
    jsi_run_pass(job, &(jsi_pass){"Looking for slow devices", JSI_LAUNCH_RECORDS, map_rank, .context = &context},
                 &reviewed, 1);
    jsi_map_free(&context.firsts);
    jsi_table_free(&norms.kernels);
    jsi_table_free(episodes);
    *episodes = reviewed;
}

void jsi_device_reason(const jsi_job *job, const jsi_finding *finding, char *text, size_t size) {
    const jsi_device_blame *blame = &finding->lead.device;
    bool one = jsi_rank_set_size(&finding->ranks) == 1;
    if (blame->kernel)
        jsi_print(text, size, "kernel %.200s took %.1f times as long on %s", jsi_job_text(job, blame->kernel),
                  blame->launch_ns / blame->usual_ns, one ? "its device" : "their devices");
    else
        jsi_print(text, size, "%s waited longer for %s", one ? "it" : "they", one ? "its device" : "their devices");
}

void jsi_add_device_evidence(const jsi_job *job, const jsi_episode *lead, json_t *lines) {
    const jsi_device_blame *blame = &lead->device;
    if (blame->kernel)
        jsi_append(lines, jsi_json_printf(
                              "%.0f launches of %s in one shape took %s each on %s, against %s %s", blame->launches,
                              jsi_job_text(job, blame->kernel), jsi_time_label(jsi_seconds(blame->launch_ns)).text,
                              jsi_job_text(job, blame->device_name), jsi_time_label(jsi_seconds(blame->usual_ns)).text,
                              lead->standing ? "on other devices" : "usually"));
    else
        jsi_append(lines, json_string("no recurring kernel ran slower, so it was more launches, larger ones, "
                                      "transfers, or another user of the device"));
    if (blame->waited_ns > 0)
        jsi_append(lines, jsi_json_printf("rank %u waited %s longer for its device than those steps usually do",
                                          lead->rank, jsi_time_label(jsi_seconds(blame->waited_ns)).text));
}

void jsi_name_kernel(const jsi_job *job, const jsi_episode *lead, json_t *anomaly) {
    const char *kernel = lead->device.kernel ? jsi_job_text(job, lead->device.kernel) : NULL;
    jsi_set(anomaly, "kernel", jsi_json_text(kernel));
    jsi_set(anomaly, "function", jsi_json_text(kernel));
    jsi_set(anomaly, "location", jsi_json_location(kernel ? jsi_program_frame(job, lead->device.path) : NULL));
}
