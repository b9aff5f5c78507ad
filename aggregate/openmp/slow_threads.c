#include "aggregate/openmp/slow_threads.h"

#include "aggregate/math/statistics.h"
#include "aggregate/openmp/records.h"

/* A thread is slow when its teammates typically slowed by less than this share of its own slowdown. */
static const double MAX_COMMON_SHARE = 0.5;
/* A thread has too much to do when it has this multiple of its teammates' work, and that costs this share of the run.
 */
static const double MIN_RATIO = 1.1, MIN_STANDING_SHARE = 0.05;
/* A thread accounts for a rank's episode when it has this share of that one's span and excess. */
static const double ACCOUNTING_SHARE = 0.5;

typedef struct {
    jsi_examined *work;
    double least_ns;
} pass_context;

/* A thread's work up to the end of a stretch. */
typedef struct {
    double end_ns, usual_ns, extra_ns;
} progress;

typedef struct {
    uint32_t number;
    bool crowded;
    double probe_ns;
    JSI_ARRAY(progress) steps;
    jsi_episode whole; /* all of its run, with no excess yet */
} member;

typedef JSI_ARRAY(member) team;

bool jsi_is_episodes_thread(const jsi_episode *episode, const jsi_sample *sample) {
    if (episode->omp_view == 1 && sample->flags & JSI_SAMPLE_MAIN) return true;
    return !episode->omp_view || sample->thread == JSI_FIRST_OMP_SAMPLE_THREAD + episode->omp_view - 1;
}

static member member_of(const jsi_examined *thread, uint32_t number) {
    member made = {number, jsi_is_crowded(&thread->usual), thread->usual.core.probe_ns,
                   .whole = {.rank = thread->history.rank, .omp_view = number + 1, .standing = true, .bursts = 1}};
    progress sum = {0};
    for (size_t i = 0; i < thread->excess.count; i++) {
        const jsi_stretch *stretch = &thread->history.stretches.items[i];
        sum = (progress){stretch->end_ns, sum.usual_ns + thread->excess.items[i].usual_ns,
                         sum.extra_ns + thread->excess.items[i].extra_ns};
        JSI_PUSH(made.steps, sum);
        if (stretch->begin_ns >= thread->main_begin_ns && stretch->end_ns <= thread->main_end_ns)
            jsi_stretch_add(&made.whole.figures, stretch);
    }
    made.whole.observed = thread->history.observed;
    made.whole.begin_ns = made.whole.figures.begin_ns;
    made.whole.rejoined_ns = made.whole.end_ns = made.whole.figures.end_ns;
    made.whole.active_ns = jsi_episode_ns(&made.whole);
    made.whole.excess.usual_ns = sum.usual_ns;
    return made;
}

static progress progress_at(const member *thread, double time_ns) {
    progress found = {0};
    JSI_EACH (step, thread->steps)
        if (step->end_ns <= time_ns) found = *step;
    return found;
}

static double slowdown_in(const member *thread, const jsi_episode *episode) {
    progress before = progress_at(thread, episode->begin_ns), after = progress_at(thread, episode->end_ns);
    double usual_ns = after.usual_ns - before.usual_ns;
    return usual_ns > 0 ? (after.extra_ns - before.extra_ns) / usual_ns : 0;
}

/* What slows most of a team is the rank's affair. */
static bool stands_out(const team *all, const jsi_episode *episode) {
    double others[JSI_MAX_OMP_THREADS], own = 0;
    size_t count = 0;
    JSI_EACH (thread, *all)
        *(thread->number + 1 == episode->omp_view ? &own : &others[count++]) = slowdown_in(thread, episode);
    return count && own > 0 && jsi_quantile(others, count, 0.5) < MAX_COMMON_SHARE * own;
}

/* By usual times, so that a passing fault does not count. Where threads take turns on cores, times say little of work.
 */
static void find_standing(const team *all, double least_ns, jsi_table *episodes) {
    double usual_ns[JSI_MAX_OMP_THREADS], probes_ns[JSI_MAX_OMP_THREADS], mean_ns = 0;
    const member *busiest = all->items;
    for (size_t i = 0; i < all->count; i++) {
        usual_ns[i] = all->items[i].whole.excess.usual_ns;
        probes_ns[i] = all->items[i].probe_ns;
        mean_ns += usual_ns[i] / (double)all->count;
        if (usual_ns[i] > busiest->whole.excess.usual_ns) busiest = &all->items[i];
    }
    jsi_episode found = busiest->whole;
    double own_ns = found.excess.usual_ns, peers_ns = jsi_quantile(usual_ns, all->count, 0.5);
    found.usual_probe_ns = jsi_quantile(probes_ns, all->count, 0.5);
    found.excess.usual_ns = peers_ns;
    found.excess_ns = found.excess.extra_ns = own_ns - peers_ns;
    found.own_loss_ns = own_ns - mean_ns;
    found.sign = jsi_probe_slowdown(&found) * peers_ns > found.excess_ns / 2 ? JSI_SIGN_SLOW_CORE : JSI_SIGN_WORK;
    found.excess.by_sign[found.sign] = found.excess_ns;
    if (!busiest->crowded && found.active_ns > 0 && own_ns > MIN_RATIO * peers_ns &&
        found.own_loss_ns >= JSI_MAX(least_ns, MIN_STANDING_SHARE * found.active_ns))
        jsi_table_add(episodes, &found, 1);
}

static void map_rank(jsi_stream *stream, jsi_table *out, const void *argument) {
    const pass_context *context = argument;
    jsi_examined *examined = &context->work[stream->thread];
    jsi_table episodes = JSI_LIST(jsi_episode);
    team all = {0};
    for (uint32_t number = 0, limit = jsi_omp_thread_limit(stream); number < limit && limit > 1; number++) {
        size_t before = episodes.count;
        /* The recorder looks for rivals on the main thread's core only. */
        jsi_omp_view(stream, number + 1, number ? JSI_WANT(EPOCH) : JSI_HISTORY_RECORDS);
        jsi_examine(examined, stream, NULL);
        if (!examined->history.edges.count) continue;
        JSI_PUSH(all, member_of(examined, number));
        jsi_find_episodes(examined, stream, context->least_ns, &episodes);
        for (size_t i = before; i < episodes.count; i++)
            ((jsi_episode *)jsi_table_at(&episodes, i))->omp_view = number + 1;
    }
    jsi_omp_view(stream, 0, 0);
    /* A thread may sleep at a barrier, and there are no messages to be slow. */
    JSI_EACH_ROW (jsi_episode, episode, episodes)
        if (episode->sign != JSI_SIGN_STOPPED && episode->sign != JSI_SIGN_TRANSFER && stands_out(&all, episode))
            jsi_table_add(out, episode, 1);
    if (all.count > 1) find_standing(&all, context->least_ns, out);
    JSI_EACH (thread, all) free(thread->steps.items);
    free(all.items);
    jsi_table_free(&episodes);
}

static bool accounts_for(const jsi_finding *of_thread, const jsi_finding *of_rank) {
    const jsi_episode *thread = &of_thread->lead, *rank = &of_rank->lead;
    return jsi_rank_set_has(&of_rank->ranks, thread->rank) && thread->standing == rank->standing &&
           jsi_overlap(thread->begin_ns, thread->end_ns, rank->begin_ns, rank->end_ns) >=
               ACCOUNTING_SHARE * jsi_episode_ns(rank) &&
           thread->excess_ns >= ACCOUNTING_SHARE * rank->excess_ns;
}

/* The rank's finding keeps its cost, but the thread knows the cause better: the rank sees only that it waited. */
static bool refine(jsi_findings *findings, const jsi_finding *of_thread) {
    bool known = false;
    JSI_EACH (finding, findings->faults) {
        if (!accounts_for(of_thread, finding)) continue;
        known = true;
        if (finding->lead.omp_view) continue;
        finding->lead = of_thread->lead;
        finding->cause = of_thread->cause;
    }
    return known;
}

void jsi_add_slow_threads(jsi_job *job, jsi_examined *work, uint32_t rank_count, double least_ns,
                          jsi_findings *findings) {
    if (!jsi_has_openmp(job)) return;
    jsi_table episodes = JSI_LIST(jsi_episode);
    jsi_pass pass = {"Looking for slow threads", JSI_WANT(EPOCH), map_rank, .context = &(pass_context){work, least_ns}};
    jsi_run_pass(job, &pass, &episodes, 1);
    /* That every rank has a slow thread does not make it routine. */
    jsi_findings found = jsi_findings_of(job, &episodes, UINT32_MAX);
    JSI_EACH (finding, found.faults) {
        /* A slow thread on a few ranks that did not hold the job up has cost nothing. */
        if (refine(findings, finding) || jsi_rank_set_size(&finding->ranks) <= rank_count / 2) continue;
        finding->lost_ns = finding->lead.own_loss_ns;
        JSI_PUSH(findings->faults, *finding);
        *finding = (jsi_finding){0};
    }
    jsi_findings_free(&found);
    jsi_table_free(&episodes);
}
