#include "aggregate/diagnosis/excess.h"

#include <math.h>

/* Where most of the computing is a common change, what is left of a rank's own is too uncertain to scale up fully. */
static const double MIN_UNCHANGED_SHARE = 0.4;
/* Messages are larger than usual from this factor. A rank churns when it faults in this many times what it grew by. */
static const double LARGER_MESSAGES = 1.25, CHURN_FACTOR = 4;
/* Calls vary by this share of their usual time, and two ranks wait for each other this share of their steps' deviation.
 */
static const double CALL_NOISE = 0.3, JITTER_WAITING = 0.6;
/* This many sleeps in a lap are taken to be spread over it. */
static const double MANY_SLEEPS = 10;

/* What the OS counted above the usual. */
typedef struct {
    double delay_ns, asleep_ns, paging_ns;
} surplus;

typedef struct {
    size_t first, end;
    jsi_stretch sum;
    jsi_usual_stretch work;
    jsi_excess excess;
    surplus spare; /* what no excess has accounted for */
    double halted_ns;
} lap;

/* Moves to a sign as much of `*left_ns` as the evidence bears. Noise of either sign then cancels over time. */
static double take(double *left_ns, double *evidence_ns) {
    double taken_ns = jsi_clamp(*left_ns, -fabs(*evidence_ns), JSI_MAX(*evidence_ns, 0));
    *left_ns -= taken_ns;
    *evidence_ns -= taken_ns;
    return taken_ns;
}

static surplus surplus_of(const jsi_usual *usual, const jsi_stretch *sum, double work_ns) {
    double asleep_ns = sum->asleep_ns - usual->asleep_share * work_ns;
    /* A thread that sleeps while the program's other threads work is not blocked. */
    double helping_ns = jsi_clamp(sum->helper_ns - usual->helper_share * work_ns, 0, JSI_MAX(asleep_ns, 0));
    return (surplus){.delay_ns = sum->delay_ns + sum->steal_ns - usual->delay_share * jsi_stretch_ns(sum),
                     .asleep_ns = asleep_ns - helping_ns,
                     .paging_ns = jsi_paging_ns(sum) - usual->paging_share * work_ns};
}

/* The part of `left_ns` that a slow core most likely accounts for. Where it is too much, the work makes up for it. */
static double slow_core_ns(const jsi_usual *usual, lap *now, double left_ns) {
    if (usual->instructions_per_ns > 0 && now->sum.instructions > 0) {
        double work_ns = now->sum.instructions / usual->instructions_per_ns - now->work.novel_ns;
        return left_ns - JSI_MAX(work_ns - now->work.usual_ns, 0);
    }
    if (usual->core.probe_ns == 0 || now->sum.nearby_probe_ns == 0) return 0;
    double running_ns = now->work.usual_ns * JSI_MAX(1 - usual->asleep_share, 0);
    double likely_ns = running_ns * jsi_core_slowdown(&usual->core, &now->sum);
    double most_ns = running_ns * usual->core.reach * (now->sum.nearby_probe_ns / usual->core.probe_ns - 1);
    /* The usual times hold some that were brought to full speed by a guess, and may have been brought too far. */
    now->excess.doubt_ns = JSI_MAX(JSI_MAX(most_ns, running_ns * usual->core.middle_slowdown) - likely_ns, 0);
    return likely_ns;
}

/* The rank's part in a change that like ranks went through at the same time. */
static double common_ns(const jsi_examined *rank, const jsi_peers *peers, const lap *now, double own_ns) {
    if (!peers || now->work.usual_ns <= 0) return 0;
    double share = jsi_peers_common(peers, rank->history.group, now->sum.begin_ns, now->sum.end_ns);
    double unchanged = JSI_MAX(1 - share, MIN_UNCHANGED_SHARE);
    double beyond_ns = (own_ns - share * (now->work.usual_ns + own_ns)) / unchanged;
    return share > 0 ? jsi_clamp(own_ns - beyond_ns, 0, JSI_MAX(own_ns, share * now->work.usual_ns)) : 0;
}

/* Tracing comes and goes, and what it costs is not the program's work. */
static double tracing_ns(const jsi_usual *usual, const lap *now) {
    return JSI_MAX(now->sum.recorder_ns / jsi_stretch_ns(&now->sum) - usual->recorder_share, 0) *
           jsi_outside_ns(&now->sum);
}

/* Sleep is counted exactly. Short sleeps that find no room in calls or in new code lay in the usual steps, even where
 * the steps' noise hides them. A few long ones may all belong to a pass that has not ended. */
static double take_sleep(const jsi_usual *usual, lap *now, double *left_ns) {
    double ended_share = fmin(now->work.observed_ns / JSI_MAX(jsi_outside_ns(&now->sum), 1), 1);
    double sure_ns = ended_share * (now->spare.asleep_ns - now->sum.mpi_ns - now->work.novel_ns);
    bool dozes = now->sum.sleeps >= MANY_SLEEPS && sure_ns > JSI_INTERRUPTED_SHARE * jsi_stretch_ns(&now->sum);
    if (!dozes || jsi_sleeps_by_design(usual) || sure_ns <= *left_ns) return take(left_ns, &now->spare.asleep_ns);
    *left_ns -= sure_ns;
    now->spare.asleep_ns -= sure_ns;
    return sure_ns;
}

static void explain_computing(const jsi_examined *rank, const jsi_peers *peers, lap *now) {
    double *sign = now->excess.by_sign, left_ns = now->excess.extra_ns;
    sign[JSI_SIGN_SLEEP] = take_sleep(&rank->usual, now, &left_ns);
    sign[JSI_SIGN_DELAY] = take(&left_ns, &now->spare.delay_ns);
    sign[JSI_SIGN_PAGES] = take(&left_ns, &now->spare.paging_ns);
    sign[JSI_SIGN_SLOW_CORE] = slow_core_ns(&rank->usual, now, left_ns);
    left_ns -= sign[JSI_SIGN_SLOW_CORE];
    sign[JSI_SIGN_WORK] = left_ns;
    now->excess.doubt_ns += tracing_ns(&rank->usual, now);

    double designed_ns = jsi_sleeps_by_design(&rank->usual) ? sign[JSI_SIGN_SLEEP] : 0;
    now->excess.common_ns = common_ns(rank, peers, now, left_ns + designed_ns);
    double sleeping_ns = jsi_clamp(designed_ns, 0, now->excess.common_ns);
    sign[JSI_SIGN_SLEEP] -= sleeping_ns;
    sign[JSI_SIGN_WORK] -= now->excess.common_ns - sleeping_ns;
}

/* Touching new memory is part of any new piece of work. Faulting in much more than the rank grew by is not. */
static double take_churn(lap *now, double *left_ns) {
    bool churns = now->sum.faults * JSI_PAGE_BYTES > CHURN_FACTOR * fabs(now->sum.grown_bytes);
    return churns ? fmax(take(left_ns, &now->spare.paging_ns), 0) : 0;
}

/* Code that has no usual time can still be seen to be off its core, or in the kernel. */
static void explain_novel(const jsi_examined *rank, lap *now) {
    double left_ns = now->excess.novel_ns;
    bool in_main_loop = now->sum.end_ns > rank->main_begin_ns && now->sum.begin_ns < rank->main_end_ns;
    double asleep_ns = fmax(take(&left_ns, &now->spare.asleep_ns), 0);
    if (in_main_loop && !jsi_sleeps_by_design(&rank->usual)) now->excess.by_sign[JSI_SIGN_SLEEP] += asleep_ns;
    now->excess.by_sign[JSI_SIGN_DELAY] += take(&left_ns, &now->spare.delay_ns);
    now->excess.by_sign[JSI_SIGN_PAGES] += take_churn(now, &left_ns);
}

/* A lap's calls against the usual. */
typedef struct {
    double usual_ns, held_up_ns, extra_least_ns;
    double jitter_ns; /* how far the passes' computing strayed from its mean, in all */
    double novel_ns;  /* in calls that have no usual, and in polling loops, which may hold any of the program's code */
} call_sums;

static call_sums compare_calls(const jsi_examined *rank, lap *now) {
    const jsi_stretch *last = &rank->history.stretches.items[now->end - 1];
    call_sums sums = {.novel_ns = last->first_passes == last->end_passes ? now->sum.mpi_ns : now->sum.polling_ns};
    double observed_ns = 0, usual_bytes = 0;
    for (uint32_t at = last->first_passes; at < last->end_passes; at++) {
        const jsi_passes *passes = &rank->history.passes.items[at];
        const jsi_usual_edge *usual = &rank->usual.edges.items[passes->edge];
        double strayed_ns = sqrt(passes->count * passes->spread);
        sums.jitter_ns += strayed_ns;
        if (usual->known) now->excess.unsteady_ns += fmax(strayed_ns - passes->count * sqrt(usual->variance), 0);
        if (!usual->call_known) {
            sums.novel_ns += passes->call_ns;
            continue;
        }
        double usual_ns = passes->count * usual->call_ns;
        if (!rank->history.edges.items[passes->edge].collective) now->excess.exchange_ns += passes->call_ns - usual_ns;
        sums.usual_ns += usual_ns;
        sums.held_up_ns += passes->count * usual->held_up_ns;
        sums.extra_least_ns += passes->count * (passes->least_call_ns - usual->least_call_ns);
        observed_ns += passes->call_ns;
        usual_bytes += passes->call_ns * usual->bytes_per_call;
    }
    now->excess.extra_call_ns = observed_ns - sums.usual_ns;
    now->excess.larger_messages = last->bytes_per_call * observed_ns > LARGER_MESSAGES * usual_bytes;
    return sums;
}

/* The quickest calls hold no waiting, but miss a delay that strikes only some. The mean is noisier, and also grows
 * when the rank comes early or works between polls. Within a host, a slow core makes slow messages. */
static double slower_calls_ns(const jsi_usual *usual, const lap *now, const call_sums *sums) {
    double noise_ns = fmax(CALL_NOISE * sums->usual_ns, JITTER_WAITING * sums->jitter_ns - sums->usual_ns);
    double by_mean_ns = now->excess.extra_call_ns + fmin(now->excess.extra_ns, 0) - noise_ns - now->sum.polling_ns;
    double slowdown = usual->core.probe_ns > 0 ? fmax(now->sum.probe_ns / usual->core.probe_ns - 1, 0) : 0;
    return fmax(sums->extra_least_ns, by_mean_ns) - slowdown * sums->usual_ns;
}

/* How much later than this rank the latest was. */
static double behind_ns(double lateness, const lap *now) {
    return fmax(lateness * jsi_stretch_ns(&now->sum) - fmax(now->excess.extra_ns + now->excess.novel_ns, 0), 0);
}

/* Two ranks that are off their cores at different moments each wait for all of the other's time. */
static double most_behind_ns(double lateness, const lap *now) {
    const double *sign = now->excess.by_sign;
    double off_core_ns = fmax(sign[JSI_SIGN_DELAY], 0) + fmax(sign[JSI_SIGN_SLEEP], 0);
    return fmin(behind_ns(lateness, now) + off_core_ns, lateness * jsi_stretch_ns(&now->sum));
}

/* Extra time in calls is waiting as far as another rank was late, whatever the waiting rank's core did meanwhile. */
static void explain_calls(const jsi_examined *rank, const jsi_peers *peers, lap *now) {
    call_sums calls = compare_calls(rank, now);
    double slower_ns = slower_calls_ns(&rank->usual, now, &calls);
    jsi_lateness late = peers ? jsi_peers_lateness(peers, now->sum.begin_ns, now->sum.end_ns) : (jsi_lateness){0};
    double own_ns = now->excess.extra_ns + now->excess.novel_ns, *sign = now->excess.by_sign;
    double awaited_ns = behind_ns(late.outside, now);
    double left_ns = jsi_clamp(now->excess.extra_call_ns + calls.novel_ns - awaited_ns, 0, now->sum.mpi_ns);
    double delay_ns = fmax(take(&left_ns, &now->spare.delay_ns), 0);
    sign[JSI_SIGN_DELAY] += delay_ns;
    /* In polling loops, a program that sleeps by design may do so while it waits. */
    if (!jsi_sleeps_by_design(&rank->usual) || now->sum.polling_ns == 0)
        sign[JSI_SIGN_STOPPED] = fmax(take(&left_ns, &now->spare.asleep_ns), 0);
    double paging_ns = take_churn(now, &left_ns);
    sign[JSI_SIGN_PAGES] += paging_ns;
    /* Slow messages that hold the job up keep even its busiest rank in calls. */
    left_ns = JSI_MIN(left_ns, (1 - late.busy) * jsi_stretch_ns(&now->sum));
    /* Calls between ranks that are often off their cores take as long as the turns happen to fall. */
    if (late.anywhere < 1 && !jsi_is_crowded(&rank->usual))
        sign[JSI_SIGN_TRANSFER] = jsi_clamp(slower_ns - most_behind_ns(late.anywhere, now), 0, left_ns);
    now->excess.inside_ns = delay_ns + paging_ns + sign[JSI_SIGN_STOPPED] + sign[JSI_SIGN_TRANSFER];
    /* What it usually waits for another rank's slow core is no time to spare. */
    double saved_ns = -now->excess.extra_call_ns;
    if (now->excess.inside_ns == 0) now->excess.harmless_ns = saved_ns - jsi_clamp(saved_ns, 0, calls.held_up_ns);
    if (peers && sign[JSI_SIGN_SLOW_CORE] > own_ns / 2)
        now->excess.background_ns = peers->usual_slowdown * now->work.usual_ns;
}

/* A halt is never the program's own sleep, and no rank's lateness excuses it. The cost says whether it held anyone up.
 */
static void explain_halt(const jsi_examined *rank, lap *now) {
    double in_calls_ns = 0, *sign = now->excess.by_sign;
    for (size_t i = now->first; i < now->end; i++) {
        const jsi_stretch *stretch = &rank->history.stretches.items[i];
        now->halted_ns += jsi_halted_ns(stretch);
        in_calls_ns += JSI_MIN(jsi_halted_ns(stretch), stretch->mpi_ns);
    }
    sign[JSI_SIGN_SLEEP] -= jsi_clamp(sign[JSI_SIGN_SLEEP], 0, now->halted_ns);
    now->excess.inside_ns += in_calls_ns - sign[JSI_SIGN_STOPPED];
    sign[JSI_SIGN_STOPPED] = now->halted_ns;
    now->excess.harmless_ns = 0;
}

static double part_of(double part, double whole, double otherwise) { return whole > 0 ? part / whole : otherwise; }

/* Each sign goes to the stretches that hold its evidence. */
static void spread(const lap *now, const jsi_stretch *stretch, jsi_excess *into) {
    const jsi_excess *all = &now->excess;
    double time = part_of(jsi_stretch_ns(stretch), jsi_stretch_ns(&now->sum), 0);
    double outside = part_of(jsi_outside_ns(stretch), jsi_outside_ns(&now->sum), time);
    double inside = part_of(stretch->mpi_ns, now->sum.mpi_ns, time);
    double asleep = part_of(stretch->asleep_ns, now->sum.asleep_ns, outside);
    const double parts[JSI_SIGNS] = {
        [JSI_SIGN_WORK] = outside,
        [JSI_SIGN_SLOW_CORE] = outside,
        [JSI_SIGN_DELAY] = part_of(stretch->delay_ns + stretch->steal_ns, now->sum.delay_ns + now->sum.steal_ns, time),
        [JSI_SIGN_SLEEP] = asleep,
        [JSI_SIGN_PAGES] = part_of(stretch->system_ns, now->sum.system_ns, outside),
        [JSI_SIGN_STOPPED] = part_of(jsi_halted_ns(stretch), now->halted_ns, asleep),
        [JSI_SIGN_TRANSFER] = inside};
    double inside_signs = part_of(jsi_halted_ns(stretch), now->halted_ns, inside);
    *into = (jsi_excess){.usual_ns = outside * all->usual_ns,
                         .extra_ns = outside * all->extra_ns,
                         .variance = outside * all->variance,
                         .novel_ns = outside * all->novel_ns,
                         .common_ns = outside * all->common_ns,
                         .doubt_ns = outside * all->doubt_ns,
                         .extra_call_ns = inside * all->extra_call_ns,
                         .harmless_ns = outside * all->harmless_ns,
                         .background_ns = outside * all->background_ns,
                         .unsteady_ns = outside * all->unsteady_ns,
                         .inside_ns = inside_signs * all->inside_ns,
                         .exchange_ns = inside * all->exchange_ns,
                         .larger_messages = all->larger_messages};
    for (unsigned sign = 0; sign < JSI_SIGNS; sign++) into->by_sign[sign] = parts[sign] * all->by_sign[sign];
}

static void find_main_loop(jsi_examined *rank) {
    rank->main_begin_ns = INFINITY;
    rank->main_end_ns = -INFINITY;
    double lap_begin_ns = rank->history.stretches.count ? rank->history.stretches.items[0].begin_ns : 0;
    JSI_EACH (stretch, rank->history.stretches) {
        for (uint32_t at = stretch->first_passes; at < stretch->end_passes; at++) {
            if (!rank->usual.edges.items[rank->history.passes.items[at].edge].main) continue;
            rank->main_begin_ns = JSI_MIN(rank->main_begin_ns, lap_begin_ns);
            rank->main_end_ns = stretch->end_ns;
            break;
        }
        if (stretch->first_passes < stretch->end_passes) lap_begin_ns = stretch->end_ns;
    }
}

static void start_lap(const jsi_examined *rank, size_t first, lap *now) {
    now->first = first;
    now->end = jsi_history_lap(&rank->history, first, &now->sum);
    jsi_usual_stretch work = rank->usual.stretches.items[now->end - 1];
    if (work.observed_ns + work.novel_ns == 0) work.novel_ns = jsi_outside_ns(&now->sum);
    now->work = work;
    now->halted_ns = 0;
    now->excess = (jsi_excess){.usual_ns = work.usual_ns,
                               .extra_ns = work.observed_ns - work.usual_ns,
                               .variance = work.variance,
                               .novel_ns = work.novel_ns};
}

/* A pass leaves some of its evidence in the lap before the one in which it ends. */
static double left_to_carry(double own_ns, double spare_ns) {
    return jsi_clamp(spare_ns, JSI_MIN(own_ns, 0), JSI_MAX(own_ns, 0));
}

void jsi_examine(jsi_examined *rank, jsi_stream *stream, const jsi_peers *peers) {
    jsi_history_read(&rank->history, stream);
    jsi_usual_find(&rank->history, peers, &rank->usual);
    size_t count = rank->history.stretches.count;
    jsi_need(JSI_RESERVE(rank->excess, count));
    rank->excess.count = count;
    find_main_loop(rank);
    const jsi_profile *profile = peers ? jsi_peers_profile(peers, rank->history.rank) : NULL;
    rank->has_hidden_rival = profile && profile->has_hidden_rival;
    surplus carried = {0};
    for (lap now = {0}; now.end < count;) {
        start_lap(rank, now.end, &now);
        surplus own = surplus_of(&rank->usual, &now.sum, now.work.usual_ns + now.work.novel_ns);
        now.spare = (surplus){own.delay_ns + carried.delay_ns, own.asleep_ns + carried.asleep_ns,
                              own.paging_ns + carried.paging_ns};
        explain_computing(rank, peers, &now);
        explain_novel(rank, &now);
        explain_calls(rank, peers, &now);
        if (now.sum.halted) explain_halt(rank, &now);
        carried = (surplus){left_to_carry(own.delay_ns, now.spare.delay_ns),
                            left_to_carry(own.asleep_ns, now.spare.asleep_ns),
                            left_to_carry(own.paging_ns, now.spare.paging_ns)};
        if (now.end == now.first + 1)
            rank->excess.items[now.first] = now.excess;
        else
            for (size_t i = now.first; i < now.end; i++)
                spread(&now, &rank->history.stretches.items[i], &rank->excess.items[i]);
    }
}

void jsi_excess_add(jsi_excess *sum, const jsi_excess *more) {
    for (unsigned sign = 0; sign < JSI_SIGNS; sign++) sum->by_sign[sign] += more->by_sign[sign];
    sum->usual_ns += more->usual_ns;
    sum->extra_ns += more->extra_ns;
    sum->variance += more->variance;
    sum->novel_ns += more->novel_ns;
    sum->common_ns += more->common_ns;
    sum->doubt_ns += more->doubt_ns;
    sum->extra_call_ns += more->extra_call_ns;
    sum->harmless_ns += more->harmless_ns;
    sum->background_ns += more->background_ns;
    sum->inside_ns += more->inside_ns;
    sum->exchange_ns += more->exchange_ns;
}

jsi_examined *jsi_examined_new(const jsi_job *job) { return JSI_NEW(jsi_examined, job->workers->threads); }

void jsi_examined_free(const jsi_job *job, jsi_examined *work) {
    for (jsi_examined *rank = work; rank < work + job->workers->threads; rank++) {
        jsi_history_free(&rank->history);
        jsi_usual_free(&rank->usual);
        free(rank->excess.items);
    }
    free(work);
}
