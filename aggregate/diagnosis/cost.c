#include "aggregate/diagnosis/cost.h"

#include "aggregate/run/engine.h"
#include "format/epochs.h"

enum { LEVELS = 100 };
/* The others may wait during the fault, or only when they next meet the culprit. And the culprit may hold them up in
 * some parts of the fault, and wait for them in the rest. */
enum { PARTS = 6 };
enum { DURING, UNTIL_REJOINED, FIRST_PART, SPANS = FIRST_PART + PARTS };
enum { WAITS, DELAYED, TABLES };

/* The ranks' waiting in one span of a finding, by its share of the span. */
typedef struct {
    uint64_t key;
    uint32_t ranks_at[LEVELS];
    double waited_ns[LEVELS];
    double lead_waited_ns;
} wait_row;

typedef struct {
    uint32_t finding, rank;
} delayed_row;

typedef struct {
    const jsi_findings *findings;
    const jsi_episodes *episodes; /* by rank */
} pass_context;

typedef struct {
    double in_span_ns[SPANS];
} waiting;

static void merge_waits(void *into, const void *from) {
    wait_row *sum = into;
    const wait_row *more = from;
    for (unsigned i = 0; i < LEVELS; i++) {
        sum->ranks_at[i] += more->ranks_at[i];
        sum->waited_ns[i] += more->waited_ns[i];
    }
    sum->lead_waited_ns += more->lead_waited_ns;
}

static double part_ns(const jsi_episode *lead) { return jsi_episode_ns(lead) / PARTS; }

static double begin_of(const jsi_episode *lead, unsigned span) {
    return lead->begin_ns + (span < FIRST_PART ? 0 : (span - FIRST_PART) * part_ns(lead));
}

static double end_of(const jsi_episode *lead, unsigned span) {
    if (span >= FIRST_PART) return begin_of(lead, span + 1);
    return span == DURING ? lead->end_ns : lead->rejoined_ns;
}

/* `amount` is spread evenly from begin to end. */
static void add_to_spans(const jsi_episode *lead, waiting *sum, double begin_ns, double end_ns, double amount) {
    if (end_ns <= JSI_MAX(begin_ns, lead->begin_ns) || begin_ns >= lead->rejoined_ns) return;
    double rate = amount / (end_ns - begin_ns), from_ns = lead->begin_ns, length_ns = part_ns(lead);
    sum->in_span_ns[DURING] += rate * jsi_overlap(begin_ns, end_ns, from_ns, lead->end_ns);
    sum->in_span_ns[UNTIL_REJOINED] += rate * jsi_overlap(begin_ns, end_ns, from_ns, lead->rejoined_ns);
    for (unsigned span = FIRST_PART; span < SPANS && from_ns < end_ns; span++, from_ns += length_ns)
        sum->in_span_ns[span] += rate * jsi_overlap(begin_ns, end_ns, from_ns, from_ns + length_ns);
}

static void add_to_all(const jsi_findings *findings, waiting *sums, double begin_ns, double end_ns, double amount) {
    for (size_t i = 0; i < findings->count; i++)
        add_to_spans(&findings->items[i].lead, &sums[i], begin_ns, end_ns, amount);
}

/* A rank that has ended no longer holds anyone up, so the rest of the run counts as waiting. */
static double read_waiting(jsi_stream *stream, const jsi_findings *findings, waiting *sums) {
    double all_ns = 0;
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        jsi_epoch view;
        jsi_edge_sum step;
        const jsi_epoch *epoch = jsi_epoch_of_main_thread(&record->epoch, &step, &view) ? &view : &record->epoch;
        double mpi_ns = (double)JSI_MIN(epoch->metrics[JSI_MPI_NS], epoch->end_ns - epoch->begin_ns);
        add_to_all(findings, sums, (double)epoch->begin_ns, (double)epoch->end_ns, mpi_ns);
        all_ns += mpi_ns;
    }
    double ended_ns = (double)stream->rank->end_ns, last_ns = (double)stream->job->end_ns;
    if (stream->rank->ending != JSI_ENDED_UNKNOWN) add_to_all(findings, sums, ended_ns, last_ns, last_ns - ended_ns);
    return all_ns;
}

static const jsi_episode *first_episode_of(const jsi_episodes *episodes, uint32_t rank) {
    const jsi_episode *all = episodes->items;
    size_t low = 0, high = episodes->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (all[middle].rank < rank)
            low = middle + 1;
        else
            high = middle;
    }
    return all + low;
}

/* Whether a rank's own episode is to be thought away when its waiting is set against a finding. Otherwise two faults at
 * once would excuse each other. But ranks that do the same at once are in a phase or a checkpoint, and a phase can pass
 * for a slow core on one rank and for more work on another. */
static bool is_separate(const jsi_episode *own, const jsi_episode *lead) {
    bool is_lead = own->rank == lead->rank;
    if (jsi_shows(own, JSI_PERSISTENT) || own->symptom == JSI_SYMPTOM_COMMON) return false;
    if (is_lead && own->thread != lead->thread) return false;
    if (own->symptom == JSI_SYMPTOM_SLOW_CORE)
        return !is_lead && (lead->symptom != JSI_SYMPTOM_WORK || jsi_shows(lead, JSI_TENTATIVE));
    if (own->symptom == JSI_SYMPTOM_WORK && !is_lead && !jsi_shows(lead, JSI_PERSISTENT) &&
        2 * jsi_shared_share(own, lead) < 1)
        return true;
    return own->symptom != lead->symptom || (own->symptom == JSI_SYMPTOM_DELAY && !is_lead);
}

static void add_own_faults(const pass_context *context, uint32_t rank, waiting *sums) {
    const jsi_episode *end = context->episodes->items + context->episodes->count;
    for (const jsi_episode *own = first_episode_of(context->episodes, rank); own < end && own->rank == rank; own++) {
        for (size_t i = 0; i < context->findings->count; i++) {
            const jsi_episode *lead = &context->findings->items[i].lead;
            if (is_separate(own, lead))
                add_to_spans(lead, &sums[i], own->begin_ns, own->end_ns, own->excess_ns - own->excess.inside_ns);
        }
    }
}

static bool was_delayed(const jsi_episode *lead, const waiting *sum, double all_ns, double length_ns) {
    double span_ns = lead->rejoined_ns - lead->begin_ns, waited_ns = sum->in_span_ns[UNTIL_REJOINED];
    double elsewhere =
        length_ns > (1 + JSI_MAJOR_SHARE) * span_ns ? JSI_MAX(all_ns - waited_ns, 0) / (length_ns - span_ns) : 0;
    double most_ns = JSI_MAX(span_ns - lead->own_loss_ns, 0) * elsewhere;
    /* What a rank waits elsewhere may be another fault's doing, so plainly outwaiting the culprit counts too. */
    double beyond_lead_ns = sum->in_span_ns[DURING] - lead->metrics.mpi_ns * jsi_episode_ns(lead) / lead->active_ns;
    return JSI_MAX(waited_ns - most_ns, beyond_lead_ns) > JSI_CLEAR_SHARE * lead->own_loss_ns;
}

static void map_rank(jsi_stream *stream, jsi_table *out, const void *argument) {
    const pass_context *context = argument;
    const jsi_findings *findings = context->findings;
    uint32_t rank = stream->rank->rank;
    waiting *sums = JSI_NEW(waiting, 2 * findings->count), *faults = sums + findings->count;
    double all_ns = read_waiting(stream, findings, sums);
    add_own_faults(context, rank, faults);
    for (uint32_t i = 0; i < findings->count; i++) {
        const jsi_finding *finding = &findings->items[i];
        bool culprit = jsi_rank_set_has(&finding->ranks, rank);
        for (unsigned span = 0; span < SPANS; span++) {
            wait_row *row = jsi_table_row(&out[WAITS], (uint64_t)i * SPANS + span);
            double waited_ns = sums[i].in_span_ns[span] + faults[i].in_span_ns[span];
            if (rank == finding->lead.rank) row->lead_waited_ns = waited_ns;
            if (culprit) continue;
            double share = waited_ns / (end_of(&finding->lead, span) - begin_of(&finding->lead, span));
            size_t level = (size_t)jsi_clamp(share * LEVELS, 0, LEVELS - 1);
            row->ranks_at[level]++;
            row->waited_ns[level] += waited_ns;
        }
        double length_ns = (double)(stream->job->until_ns - stream->job->from_ns);
        if (!culprit && was_delayed(&finding->lead, &sums[i], all_ns, length_ns))
            *(delayed_row *)jsi_table_append(&out[DELAYED]) = (delayed_row){i, rank};
    }
    free(sums);
}

/* How much longer than the lead the middle one of the other ranks waited. NAN where there are none. */
static double waited_in(const jsi_table *waits, size_t finding, const jsi_episode *lead, unsigned span) {
    const wait_row *row = jsi_table_find(waits, finding * SPANS + span);
    if (!row) return NAN;
    uint64_t count = 0, below = 0;
    for (unsigned level = 0; level < LEVELS; level++) count += row->ranks_at[level];
    if (!count) return NAN;
    unsigned level = 0;
    while ((below += row->ranks_at[level]) < (count + 1) / 2) level++;
    double inside_ns = lead->excess.inside_ns / (span < FIRST_PART ? 1 : PARTS);
    return row->waited_ns[level] / row->ranks_at[level] - (row->lead_waited_ns - inside_ns);
}

/* Going by parts also adds up the chance waits, so it is only for a steady fault that the OS counted. */
static double others_waited_ns(const jsi_table *waits, size_t finding, const jsi_episode *lead) {
    double whole_ns = fmax(waited_in(waits, finding, lead, DURING), waited_in(waits, finding, lead, UNTIL_REJOINED));
    bool counted = lead->symptom == JSI_SYMPTOM_DELAY || lead->symptom == JSI_SYMPTOM_PAGES ||
                   (lead->symptom == JSI_SYMPTOM_SLEEP && !jsi_shows(lead, JSI_SLEEPS_BY_DESIGN));
    bool steady = !jsi_shows(lead, JSI_PERSISTENT) && lead->active_ns > jsi_episode_ns(lead) - part_ns(lead);
    /* Summaries do not show when in an epoch a rank waited. */
    if (isnan(whole_ns) || !counted || !steady || part_ns(lead) < JSI_EPOCH_NS * 3 / 2.0) return whole_ns;
    double parts_ns = 0;
    for (unsigned span = FIRST_PART; span < SPANS; span++)
        parts_ns += jsi_clamp(waited_in(waits, finding, lead, span), 0, lead->own_loss_ns / PARTS);
    return JSI_MAX(whole_ns, parts_ns);
}

static double loss_alone_ns(const jsi_finding *finding, uint32_t rank_count) {
    const jsi_episode *lead = &finding->lead;
    /* Where ranks take turns or are all slow, the culprits wait as much as the rest. */
    if (isnan(finding->others_waited_ns) || jsi_shows(lead, JSI_IN_TURNS | JSI_LIKE_A_ROUTINE))
        return lead->own_loss_ns;
    /* Where work goes to whoever is free, nobody waits, and the job loses the culprits' part of its capacity. */
    bool in_step = jsi_shows(lead, JSI_IN_STEP) || lead->excess.novel_ns > lead->excess.baseline_ns;
    double capacity_ns = in_step ? 0 : lead->own_loss_ns * (double)jsi_rank_set_size(&finding->ranks) / rank_count;
    return JSI_MIN(lead->own_loss_ns, JSI_MAX(finding->others_waited_ns, capacity_ns));
}

/* What is there throughout, or on all ranks, is part of the pace against which the others are measured. */
static bool shares_its_cost(const jsi_finding *finding) {
    return !jsi_shows(&finding->lead, JSI_PERSISTENT) && finding->lead.symptom != JSI_SYMPTOM_COMMON;
}

static bool goes_on_at(const jsi_finding *finding, double moment_ns) {
    return shares_its_cost(finding) && finding->lead.begin_ns <= moment_ns && moment_ns < finding->lead.end_ns;
}

static double rate_of(const jsi_finding *finding) { return finding->lost_ns / jsi_episode_ns(&finding->lead); }

/* Faults on one rank add up. */
static double ranks_rate(const jsi_findings *findings, uint32_t rank, double moment_ns) {
    double rate = 0;
    JSI_EACH (finding, *findings)
        if (finding->lead.rank == rank && goes_on_at(finding, moment_ns)) rate += rate_of(finding);
    return rate;
}

typedef struct {
    size_t finding;
    double rate, part; /* of its rank's faults together, and its own part of that */
} claim;

static int mildest_first(const void *a, const void *b) {
    return JSI_ORDER(((const claim *)a)->rate, ((const claim *)b)->rate);
}

/* Ranks that are slow at one moment cost the job only what the worst of them does. Each step of that rate is shared
 * among those that reach it. */
static void share_span(const jsi_findings *findings, double begin_ns, double end_ns, double *shares_ns) {
    JSI_ARRAY(claim) claims = {0};
    double ranks = 0, reached = 0, share = 0;
    JSI_EACH (finding, *findings) {
        if (!goes_on_at(finding, begin_ns)) continue;
        double rate = ranks_rate(findings, finding->lead.rank, begin_ns);
        JSI_PUSH(claims, (claim){(size_t)(finding - findings->items), rate, rate_of(finding) / rate});
        ranks += rate_of(finding) / rate;
    }
    JSI_SORT(claims, mildest_first);
    JSI_EACH (each, claims) {
        share += (each->rate - reached) / JSI_MAX(round(ranks), 1);
        shares_ns[each->finding] += (end_ns - begin_ns) * share * each->part;
        reached = each->rate;
        ranks -= each->part;
    }
    free(claims.items);
}

static int rising(const void *a, const void *b) { return JSI_ORDER(*(const double *)a, *(const double *)b); }

/* A core that is always taken costs a share of the time, but not of the time that other faults add. A long sleep has
 * already lowered that share. */
static void leave_out_passing_faults(const jsi_findings *findings, jsi_finding *lasting) {
    double passing_ns = 0;
    JSI_EACH (finding, *findings)
        if (shares_its_cost(finding) && finding->lead.symptom != JSI_SYMPTOM_SLEEP &&
            finding->lead.symptom != JSI_SYMPTOM_STOPPED)
            passing_ns += rate_of(finding) * jsi_shared_ns(&finding->lead, &lasting->lead);
    double left = fmax(1 - passing_ns / jsi_episode_ns(&lasting->lead), 0);
    lasting->lost_ns = fmin(lasting->lost_ns, left * lasting->lead.own_loss_ns);
}

void jsi_share_costs(jsi_findings *findings) {
    size_t count = findings->count;
    double *cuts = JSI_NEW(double, 2 * count), *shares_ns = JSI_NEW(double, count);
    for (size_t i = 0; i < count; i++) {
        cuts[2 * i] = findings->items[i].lead.begin_ns;
        cuts[2 * i + 1] = findings->items[i].lead.end_ns;
    }
    qsort(cuts, 2 * count, sizeof *cuts, rising);
    for (size_t cut = 0; cut + 1 < 2 * count; cut++) share_span(findings, cuts[cut], cuts[cut + 1], shares_ns);
    for (size_t i = 0; i < count; i++)
        if (shares_its_cost(&findings->items[i])) findings->items[i].lost_ns = shares_ns[i];
    JSI_EACH (finding, *findings)
        if (jsi_shows(&finding->lead, JSI_PERSISTENT) && finding->lead.symptom == JSI_SYMPTOM_DELAY)
            leave_out_passing_faults(findings, finding);
    free(cuts);
    free(shares_ns);
}

static int episodes_by_rank(const void *left, const void *right) {
    const jsi_episode *a = left, *b = right;
    return a->rank != b->rank ? JSI_ORDER(a->rank, b->rank) : JSI_ORDER(a->begin_ns, b->begin_ns);
}

static int delayed_by_rank(const void *a, const void *b) {
    return JSI_ORDER(((const delayed_row *)a)->rank, ((const delayed_row *)b)->rank);
}

void jsi_find_costs_alone(const jsi_job *job, jsi_episodes *episodes, uint32_t rank_count, jsi_findings *findings) {
    if (!findings->count) return;
    jsi_table tables[TABLES] = {JSI_KEYED(wait_row, merge_waits), JSI_LIST(delayed_row)};
    JSI_SORT(*episodes, episodes_by_rank);
    jsi_pass pass = {"Adding up the cost", JSI_WANT_METRICS, map_rank, .context = &(pass_context){findings, episodes}};
    jsi_run_pass(job, &pass, tables, TABLES);
    jsi_table_sort(&tables[DELAYED], delayed_by_rank);
    JSI_EACH_ROW (delayed_row, row, tables[DELAYED]) jsi_add_rank(&findings->items[row->finding].delayed, row->rank);
    for (size_t i = 0; i < findings->count; i++) {
        jsi_finding *finding = &findings->items[i];
        finding->others_waited_ns = others_waited_ns(&tables[WAITS], i, &finding->lead);
        jsi_keep_ranks(job, finding->delayed);
        finding->lost_ns = loss_alone_ns(finding, rank_count);
    }
    for (unsigned i = 0; i < TABLES; i++) jsi_table_free(&tables[i]);
}
