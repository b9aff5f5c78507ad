#include "aggregate/diagnosis/attribute.h"

#include "aggregate/run/result.h"

typedef struct {
    const jsi_history *history;
    const jsi_baseline *baseline;
    const jsi_peers *peers;
    size_t first, end;
    jsi_interval sum;
    jsi_interval_baseline work;
    jsi_moment others;
    jsi_excess excess;
    struct {
        double delay_ns, asleep_ns, paging_ns;
    } spare; /* what the system counted above the baseline, and no excess has accounted for */
    double halted_ns;
} segment;

/* Moves to a symptom as much of `*left_ns` as the evidence bears. Noise either way then cancels over time. */
static double take(double *left_ns, double *evidence_ns) {
    double taken_ns = jsi_clamp(*left_ns, -fabs(*evidence_ns), JSI_MAX(*evidence_ns, 0));
    *left_ns -= taken_ns;
    *evidence_ns -= taken_ns;
    return taken_ns;
}

static void start_segment(segment *now) {
    const jsi_baseline *baseline = now->baseline;
    const jsi_interval *sum = &now->sum;
    now->first = now->end;
    now->end = jsi_history_segment(now->history, now->first, &now->sum);
    jsi_interval_baseline work = baseline->intervals.items[now->end - 1];
    if (work.observed_ns + work.novel_ns == 0) work.novel_ns = jsi_outside_ns(sum);
    now->work = work;
    now->halted_ns = 0;
    if (now->peers) now->others = jsi_peers_during(now->peers, sum->begin_ns, sum->end_ns);
    now->excess = (jsi_excess){.baseline_ns = work.baseline_ns,
                               .extra_ns = work.observed_ns - work.baseline_ns,
                               .variance = work.variance,
                               .novel_ns = work.novel_ns};
    double work_ns = work.baseline_ns + work.novel_ns, asleep_ns = sum->asleep_ns - baseline->asleep_share * work_ns;
    /* Where a core is always shared, making up for the time that a further rival took is slow too. */
    now->spare.delay_ns = (jsi_off_core_ns(sum) - baseline->delay_share * jsi_interval_ns(sum)) /
                          fmax(1 - baseline->delay_share, JSI_MINOR_SHARE);
    /* A thread that sleeps while the program's other threads work is not blocked. */
    now->spare.asleep_ns =
        asleep_ns - jsi_clamp(sum->helper_ns - baseline->helper_share * work_ns, 0, JSI_MAX(asleep_ns, 0));
    now->spare.paging_ns = jsi_paging_ns(sum) - baseline->paging_share * work_ns;
}

/* ---- Outside calls ---- */

/* The part of `left_ns` that a slow core most likely accounts for. Where it is too much, the work makes up for it. */
static double slow_core_ns(segment *now, double left_ns) {
    const jsi_baseline *baseline = now->baseline;
    if (baseline->instructions_per_ns > 0 && now->sum.instructions > 0) {
        double work_ns = now->sum.instructions / baseline->instructions_per_ns - now->work.novel_ns;
        return left_ns - JSI_MAX(work_ns - now->work.baseline_ns, 0);
    }
    if (baseline->core.probe_ns == 0 || now->sum.nearby_probe_ns == 0) return 0;
    double running_ns = now->work.baseline_ns * JSI_MAX(1 - baseline->asleep_share, 0);
    double likely_ns = running_ns * jsi_core_slowdown(&baseline->core, &now->sum);
    double most_ns =
        running_ns * jsi_core_reach(&baseline->core) * (now->sum.nearby_probe_ns / baseline->core.probe_ns - 1);
    now->excess.doubt_ns = JSI_MAX(most_ns - likely_ns, 0);
    return likely_ns;
}

/* The rank's part in a change that like ranks went through at the same time. */
static double common_ns(const segment *now, double own_ns) {
    if (!now->peers || now->work.baseline_ns <= 0) return 0;
    double share = jsi_common_during(now->peers, now->history->role, now->sum.begin_ns, now->sum.end_ns);
    /* Where most of the computing is that change, what is left of the rank's own is too uncertain to scale up fully. */
    double beyond_ns = (own_ns - share * (now->work.baseline_ns + own_ns)) / JSI_MAX(1 - share, 1 - JSI_MAX_DOUBT);
    return share > 0 ? jsi_clamp(own_ns - beyond_ns, 0, JSI_MAX(own_ns, share * now->work.baseline_ns)) : 0;
}

static void explain_computing(segment *now) {
    double *by = now->excess.by_symptom, left_ns = now->excess.extra_ns;
    by[JSI_SYMPTOM_SLEEP] = take(&left_ns, &now->spare.asleep_ns);
    by[JSI_SYMPTOM_DELAY] = take(&left_ns, &now->spare.delay_ns);
    by[JSI_SYMPTOM_PAGES] = take(&left_ns, &now->spare.paging_ns);
    by[JSI_SYMPTOM_SLOW_CORE] = slow_core_ns(now, left_ns);
    by[JSI_SYMPTOM_WORK] = left_ns - by[JSI_SYMPTOM_SLOW_CORE];
    /* Tracing comes and goes, and what it costs is not the program's work. */
    now->excess.doubt_ns += fmax(now->sum.recorder_ns / jsi_interval_ns(&now->sum) - now->baseline->recorder_share, 0) *
                            jsi_outside_ns(&now->sum);

    double designed_ns = jsi_sleeps_by_design(now->baseline) ? by[JSI_SYMPTOM_SLEEP] : 0;
    by[JSI_SYMPTOM_COMMON] = common_ns(now, by[JSI_SYMPTOM_WORK] + designed_ns);
    double sleeping_ns = jsi_clamp(designed_ns, 0, by[JSI_SYMPTOM_COMMON]);
    by[JSI_SYMPTOM_SLEEP] -= sleeping_ns;
    by[JSI_SYMPTOM_WORK] -= by[JSI_SYMPTOM_COMMON] - sleeping_ns;
}

/* Touching new memory is part of any new piece of work. Faulting in much more than the rank grew by is not. */
static double take_churn(segment *now, double *left_ns) {
    bool churns = now->sum.faults * JSI_PAGE_BYTES > JSI_ALIKE_FACTOR * fabs(now->sum.grown_bytes);
    return churns ? fmax(take(left_ns, &now->spare.paging_ns), 0) : 0;
}

/* Code that has no baseline can still be seen to be off its core, or in the kernel, or to hold the job up for long. */
static void explain_novel(segment *now) {
    double *by = now->excess.by_symptom, left_ns = now->excess.novel_ns;
    bool stalls = left_ns >= JSI_DOMINANT_SHARE * jsi_history_ns(now->history) &&
                  2 * now->others.waiting_share >= 1 - JSI_SPARED_SHARE;
    if (stalls) {
        now->excess.stall_ns = left_ns;
        now->spare.asleep_ns = now->sum.asleep_ns - now->sum.helper_ns;
    }
    double asleep_ns = fmax(take(&left_ns, &now->spare.asleep_ns), 0);
    if (stalls || !jsi_sleeps_by_design(now->baseline)) by[JSI_SYMPTOM_SLEEP] += asleep_ns;
    by[JSI_SYMPTOM_DELAY] += take(&left_ns, &now->spare.delay_ns);
    by[JSI_SYMPTOM_PAGES] += take_churn(now, &left_ns);
    if (stalls) by[JSI_SYMPTOM_WORK] += left_ns;
}

/* ---- In calls ---- */

/* Returns how much longer the calls took than waiting can explain. The quickest calls hold no waiting, but miss a delay
 * that strikes only some. The mean is noisier, and also grows when the rank comes early or works between polls. */
static double compare_calls(segment *now) {
    const jsi_interval *last = &now->history->intervals.items[now->end - 1];
    jsi_excess *excess = &now->excess;
    double baseline_ns = 0, observed_ns = 0, baseline_bytes = 0, by_quickest_ns = 0, strayed_ns = 0;
    excess->novel_call_ns = last->first_passes == last->end_passes ? now->sum.mpi_ns : 0;
    for (uint32_t at = last->first_passes; at < last->end_passes; at++) {
        const jsi_passes *passes = &now->history->passes.items[at];
        const jsi_edge_baseline *calm = &now->baseline->edges.items[passes->edge];
        strayed_ns += sqrt(passes->count * passes->spread);
        if (calm->known)
            excess->unsteady_ns += fmax(sqrt(passes->count * passes->spread) - passes->count * sqrt(calm->variance), 0);
        if (!calm->call_known) {
            excess->novel_call_ns += passes->call_ns;
            continue;
        }
        if (!jsi_ends_together(now->history->edges.items[passes->edge].kind))
            excess->exchange_ns += passes->call_ns - passes->count * calm->call_ns;
        baseline_ns += passes->count * calm->call_ns;
        by_quickest_ns += passes->count * (passes->least_call_ns - calm->least_call_ns);
        observed_ns += passes->call_ns;
        baseline_bytes += passes->call_ns * calm->bytes_per_call;
    }
    excess->extra_call_ns = observed_ns - baseline_ns;
    if (jsi_bytes_per_call(last) * observed_ns > (1 + JSI_CLEAR_SHARE) * baseline_bytes)
        excess->larger_ns = observed_ns;
    /* Two ranks wait for each other for about half of their steps' deviation. */
    double noise_ns = fmax(JSI_CALL_NOISE * baseline_ns, strayed_ns / 2 - baseline_ns);
    return fmax(by_quickest_ns, excess->extra_call_ns + fmin(excess->extra_ns, 0) - noise_ns - now->sum.polling_ns);
}

/* How much later than this rank the latest was. */
static double behind_ns(const segment *now, double lateness) {
    return fmax(lateness * jsi_interval_ns(&now->sum) - fmax(now->excess.extra_ns + now->excess.novel_ns, 0), 0);
}

/* Extra time in calls is waiting as far as another rank was late, whatever the waiting rank's core did meanwhile. */
static void explain_calls(segment *now) {
    jsi_excess *excess = &now->excess;
    const jsi_lateness *late = &now->others.lateness;
    double slower_ns = compare_calls(now), length_ns = jsi_interval_ns(&now->sum), *by = excess->by_symptom;
    /* Polling loops may hold any of the program's code. */
    double left_ns =
        jsi_clamp(excess->extra_call_ns + excess->novel_call_ns + now->sum.polling_ns - behind_ns(now, late->outside),
                  0, now->sum.mpi_ns);
    double delay_ns = fmax(take(&left_ns, &now->spare.delay_ns), 0);
    by[JSI_SYMPTOM_DELAY] += delay_ns;
    if (!jsi_sleeps_by_design(now->baseline) || now->sum.polling_ns == 0)
        by[JSI_SYMPTOM_STOPPED] = fmax(take(&left_ns, &now->spare.asleep_ns), 0);
    double paging_ns = take_churn(now, &left_ns);
    by[JSI_SYMPTOM_PAGES] += paging_ns;
    /* Two ranks that are off their cores at different moments each wait for all of the other's time. */
    double waited_ns =
        fmin(behind_ns(now, late->anywhere) + fmax(by[JSI_SYMPTOM_DELAY], 0) + fmax(by[JSI_SYMPTOM_SLEEP], 0),
             late->anywhere * length_ns);
    /* Slow messages that hold the job up keep even its busiest rank in calls. Between ranks that always wait for cores,
     * calls take as long as the turns happen to fall. */
    if (late->anywhere < 1 && !jsi_always_waits_for_cpu(now->baseline))
        by[JSI_SYMPTOM_TRANSFER] = jsi_clamp(slower_ns - waited_ns, 0, JSI_MIN(left_ns, (1 - late->busy) * length_ns));
    excess->inside_ns = delay_ns + paging_ns + by[JSI_SYMPTOM_STOPPED] + by[JSI_SYMPTOM_TRANSFER];
    if (excess->inside_ns == 0) excess->harmless_ns = -excess->extra_call_ns;
    if (now->peers && by[JSI_SYMPTOM_SLOW_CORE] > (excess->extra_ns + excess->novel_ns) / 2)
        excess->background_ns = now->peers->baseline_slowdown * now->work.baseline_ns;
}

/* A halt is never the program's own sleep, and no rank's lateness excuses it. The cost says whether it held anyone up.
 */
static void explain_halt(segment *now) {
    double in_calls_ns = 0, *by = now->excess.by_symptom;
    for (size_t i = now->first; i < now->end; i++) {
        const jsi_interval *interval = &now->history->intervals.items[i];
        now->halted_ns += jsi_halted_ns(interval);
        in_calls_ns += JSI_MIN(jsi_halted_ns(interval), interval->mpi_ns);
    }
    by[JSI_SYMPTOM_SLEEP] -= jsi_clamp(by[JSI_SYMPTOM_SLEEP], 0, now->halted_ns);
    now->excess.inside_ns += in_calls_ns - by[JSI_SYMPTOM_STOPPED];
    by[JSI_SYMPTOM_STOPPED] = now->halted_ns;
    now->excess.harmless_ns = 0;
}

/* ---- Back to intervals ---- */

static double part_of(double part, double whole, double otherwise) { return whole > 0 ? part / whole : otherwise; }

static double *amount_at(const jsi_excess *excess, size_t offset) { return (double *)((char *)excess + offset); }

/* Each symptom goes to the intervals that hold its evidence. */
static jsi_excess spread(const segment *now, const jsi_interval *interval) {
    double time = part_of(jsi_interval_ns(interval), jsi_interval_ns(&now->sum), 0);
    double outside = part_of(jsi_outside_ns(interval), jsi_outside_ns(&now->sum), time);
    double inside = part_of(interval->mpi_ns, now->sum.mpi_ns, time),
           asleep = part_of(interval->asleep_ns, now->sum.asleep_ns, outside);
    const double parts[JSI_SYMPTOMS] = {
        [JSI_SYMPTOM_WORK] = outside,
        [JSI_SYMPTOM_COMMON] = outside,
        [JSI_SYMPTOM_SLOW_CORE] = outside,
        [JSI_SYMPTOM_DELAY] = part_of(jsi_off_core_ns(interval), jsi_off_core_ns(&now->sum), time),
        [JSI_SYMPTOM_SLEEP] = asleep,
        [JSI_SYMPTOM_PAGES] = part_of(interval->system_ns, now->sum.system_ns, outside),
        [JSI_SYMPTOM_STOPPED] = part_of(jsi_halted_ns(interval), now->halted_ns, asleep),
        [JSI_SYMPTOM_TRANSFER] = inside};
    jsi_excess own = now->excess;
    for (jsi_symptom symptom = 0; symptom < JSI_SYMPTOMS; symptom++) own.by_symptom[symptom] *= parts[symptom];
    for (size_t at = offsetof(jsi_excess, baseline_ns); at < offsetof(jsi_excess, inside_ns); at += sizeof(double))
        *amount_at(&own, at) *= at < offsetof(jsi_excess, extra_call_ns) ? outside : inside;
    own.inside_ns *= part_of(jsi_halted_ns(interval), now->halted_ns, inside);
    return own;
}

void jsi_attribute_excess(const jsi_history *history, const jsi_baseline *baseline, const jsi_peers *peers,
                          jsi_attribution *attribution) {
    jsi_need(JSI_RESERVE(*attribution, history->intervals.count));
    attribution->count = history->intervals.count;
    for (segment now = {history, baseline, .peers = peers}; now.end < attribution->count;) {
        start_segment(&now);
        explain_computing(&now);
        explain_novel(&now);
        explain_calls(&now);
        if (now.sum.halted) explain_halt(&now);
        for (size_t i = now.first; i < now.end; i++)
            attribution->items[i] = now.end == now.first + 1 ? now.excess : spread(&now, &history->intervals.items[i]);
    }
}

void jsi_excess_add(jsi_excess *sum, const jsi_excess *more) {
    for (size_t at = 0; at < sizeof *sum; at += sizeof(double)) *amount_at(sum, at) += *amount_at(more, at);
}

typedef JSI_ARRAY(jsi_attributed) by_thread;

jsi_attributed *jsi_read_and_attribute(jsi_stream *stream, int32_t thread, const jsi_peers *peers) {
    const by_thread *work = jsi_map_find(&stream->job->work->shared_results, (uintptr_t)jsi_prepare_attribution);
    jsi_attributed *rank = &work->items[stream->thread];
    uint64_t visit = thread == JSI_WHOLE_RANK && !peers ? stream->visits : 0;
    if (visit && rank->visit == visit) return rank;
    rank->visit = visit;
    jsi_read_history(stream, thread, &rank->history);
    jsi_find_baseline(&rank->history, peers, &rank->baseline);
    jsi_attribute_excess(&rank->history, &rank->baseline, peers, &rank->excess);
    return rank;
}

static void free_work(void *work) {
    JSI_EACH (rank, *(by_thread *)work) {
        jsi_history_free(&rank->history);
        jsi_baseline_free(&rank->baseline);
        free(rank->excess.items);
    }
}

void jsi_prepare_attribution(const jsi_job *job) {
    by_thread *work;
    if (!JSI_IS_NEW_RESULT(job, work, jsi_prepare_attribution)) return;
    while (work->count < job->workers->threads) JSI_APPEND(job, *work, (jsi_attributed){0});
    jsi_release_at_close(job, free_work, work);
}
