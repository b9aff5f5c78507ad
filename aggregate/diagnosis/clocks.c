#include "aggregate/diagnosis/clocks.h"

#include "aggregate/math/bursts.h"
#include "aggregate/math/statistics.h"
#include "aggregate/parallel/gather.h"
#include "aggregate/run/engine.h"

enum { DEVICES, TROUBLES, TABLES };
enum { MAX_OWN_FINDINGS = 16 };
/* Under a heavy load a sound device meets its power limit, so that and a setting count only against its peers. */
enum { TROUBLE = JSI_TOO_HOT | JSI_POWER_BRAKE | JSI_HARDWARE_SLOWDOWN };

/* A time of one rank's device. Its clock is the mean while it was busy. */
typedef struct {
    uint32_t rank;
    bool is_lasting, is_explained; /* the first where the device was hardly ever better */
    uint64_t name;
    double begin_ns, end_ns, busy_ns, throttled_ns;
    double clock_mhz, baseline_mhz, highest_mhz;
} stretch;

typedef JSI_ARRAY(stretch) stretches;

static stretch stretch_of(const jsi_health *first, const jsi_health *end, uint32_t without_reasons) {
    stretch made = {first->rank, .name = first->name, first->begin_ns, end[-1].end_ns, .highest_mhz = NAN};
    for (const jsi_health *each = first; each < end; each++) {
        if (each->throttle_reasons & without_reasons || isnan(each->clock_mhz)) continue;
        double busy_ns = isnan(each->busy_ns) ? each->read_ns : each->busy_ns;
        made.busy_ns += busy_ns;
        made.throttled_ns += each->throttle_reasons ? busy_ns : 0;
        made.clock_mhz += each->clock_mhz * busy_ns;
        made.highest_mhz = fmax(made.highest_mhz, each->highest_clock_mhz);
    }
    made.clock_mhz /= made.busy_ns;
    return made;
}

static void add_device(const jsi_health *spans, size_t count, jsi_table *out) {
    stretch usual = stretch_of(spans, spans + count, TROUBLE);
    double *scores = JSI_NEW(double, count);
    if (usual.busy_ns > (usual.end_ns - usual.begin_ns) / 2) jsi_table_add(&out[DEVICES], &usual, 1);
    for (size_t i = 0; i < count; i++) scores[i] = spans[i].read_ns * (spans[i].throttle_reasons & TROUBLE ? 1 : -1);
    for (jsi_burst burst = {0}; (burst = jsi_next_burst(scores, burst.end, count)).first < count;) {
        stretch trouble = stretch_of(spans + burst.first, spans + burst.end, 0);
        trouble.baseline_mhz = usual.busy_ns > JSI_MINOR_SHARE * trouble.busy_ns ? usual.clock_mhz : NAN;
        if (trouble.busy_ns > 0) jsi_table_add(&out[TROUBLES], &trouble, 1);
    }
    free(scores);
}

static void map_rank(jsi_stream *stream, jsi_table *out, const void *context) {
    jsi_health_spans spans = jsi_read_health(stream);
    (void)context;
    for (size_t first = 0, end = 0; first < spans.count; first = end) {
        while (end < spans.count && spans.items[end].device == spans.items[first].device) end++;
        add_device(spans.items + first, end - first, out);
    }
    free(spans.items);
}

/* Of the highest clock, on the job's middle device among the busy ones, or the better of two. */
static double usual_share(const jsi_table *devices) {
    JSI_ARRAY(double) shortfalls = {0};
    JSI_EACH_ROW (stretch, each, *devices)
        if (each->highest_mhz > 0) JSI_PUSH(shortfalls, 1 - each->clock_mhz / each->highest_mhz);
    double share = 1 - jsi_quantile(shortfalls.items, shortfalls.count, 0.5);
    free(shortfalls.items);
    return share;
}

/* Kernels that wait for memory lose less. */
static double most_lost_ns(const stretch *of) { return of->busy_ns * (1 - of->clock_mhz / of->baseline_mhz); }
static bool is_clearly_slow(const stretch *of) { return of->baseline_mhz > (1 + JSI_CLEAR_SHARE) * of->clock_mhz; }

static int costliest_first(const void *left, const void *right) {
    const stretch *a = left, *b = right;
    if (most_lost_ns(a) != most_lost_ns(b)) return JSI_ORDER(most_lost_ns(b), most_lost_ns(a));
    return a->rank != b->rank ? JSI_ORDER(a->rank, b->rank) : JSI_ORDER(a->begin_ns, b->begin_ns);
}

static stretches find_slow_stretches(const jsi_job *job) {
    jsi_table tables[TABLES] = {JSI_LIST(stretch), JSI_LIST(stretch)};
    jsi_span span = jsi_scope_span(job);
    jsi_pass pass = {"Comparing devices' clocks", JSI_WANT(DEVICE_HEALTH), map_rank, .whole_run = true, .span = &span};
    jsi_run_pass(job, &pass, tables, TABLES);
    double share = usual_share(&tables[DEVICES]);
    stretches slow = {0};
    JSI_EACH_ROW (stretch, each, tables[TROUBLES]) {
        each->is_lasting = isnan(each->baseline_mhz);
        if (each->is_lasting) each->baseline_mhz = share * each->highest_mhz;
        if (most_lost_ns(each) > 0) JSI_PUSH(slow, *each);
    }
    JSI_EACH_ROW (stretch, each, tables[DEVICES]) {
        each->is_lasting = true;
        each->baseline_mhz = share * each->highest_mhz;
        if (each->throttled_ns > each->busy_ns / 2 && is_clearly_slow(each)) JSI_PUSH(slow, *each);
    }
    for (int i = 0; i < TABLES; i++) jsi_table_free(&tables[i]);
    JSI_KEEP_IF(each, slow, jsi_scope_has_rank(job->scope, each->rank));
    JSI_SORT(slow, costliest_first);
    return slow;
}

/* A wait for the device that is not seen passes for computing or sleep, and in a collective for slow messages. */
static bool may_be_a_device(const jsi_finding *finding) {
    const unsigned causes = 1 << JSI_CAUSE_DEVICE | 1 << JSI_CAUSE_SLOW_CODE | 1 << JSI_CAUSE_IMBALANCE |
                            1 << JSI_CAUSE_BLOCKED | 1 << JSI_CAUSE_NETWORK | 1 << JSI_CAUSE_UNKNOWN;
    return causes >> finding->cause & 1 && !jsi_shows(&finding->lead, JSI_NEW_CODE | JSI_IN_FILES | JSI_HALTED);
}

static bool explains(const stretch *slow, const jsi_finding *finding) {
    const jsi_episode *lead = &finding->lead;
    double shared_ns = jsi_overlap(slow->begin_ns, slow->end_ns, lead->begin_ns, lead->end_ns);
    bool is_among = jsi_rank_set_has(&finding->ranks, slow->rank);
    if (lead->device.kernel) return is_among && shared_ns > 0;
    return may_be_a_device(finding) && (is_among || jsi_shows(lead, JSI_ON_MOST_RANKS)) &&
           slow->is_lasting == jsi_shows(lead, JSI_PERSISTENT) && shared_ns >= jsi_episode_ns(lead) / 2 &&
           most_lost_ns(slow) * shared_ns / (slow->end_ns - slow->begin_ns) >= finding->lost_ns / 2;
}

/* The finding's other ranks then only waited for those of the slow devices. */
static void blame(const jsi_job *job, stretches *slow, jsi_finding *finding) {
    JSI_ARRAY(uint32_t) culprits = {0};
    const stretch *worst = NULL;
    JSI_EACH (each, *slow) {
        if (!explains(each, finding)) continue;
        each->is_explained = true;
        JSI_PUSH(culprits, each->rank);
        if (!worst) worst = each;
    }
    jsi_episode *lead = &finding->lead;
    if (worst && !lead->device.kernel) {
        jsi_rank_set all = jsi_join_ranks(job, &finding->ranks, &finding->delayed), ranks = {0}, delayed = {0};
        JSI_SORT(culprits, jsi_by_rank);
        JSI_EACH (rank, culprits) jsi_add_rank(&ranks, *rank);
        JSI_EACH_RANK (rank, all)
            if (!jsi_rank_set_has(&ranks, rank)) jsi_add_rank(&delayed, rank);
        *finding = (jsi_finding){*lead,
                                 jsi_keep_ranks(job, ranks),
                                 .cause = JSI_CAUSE_DEVICE,
                                 jsi_keep_ranks(job, delayed),
                                 finding->lost_ns,
                                 finding->others_waited_ns};
        lead->rank = worst->rank;
        lead->evidence = (lead->evidence | JSI_WAITED_FOR_DEVICE) & ~(uint32_t)JSI_LIKE_A_ROUTINE;
        lead->device = (jsi_device_evidence){.device_name = worst->name, .baseline_mhz = worst->baseline_mhz};
    }
    free(culprits.items);
}

/* Devices that are as slow at the same time join it. */
static jsi_finding finding_of(const stretch *slow) {
    uint32_t evidence = JSI_WAITED_FOR_DEVICE | JSI_ON_MOST_RANKS | JSI_BOUND | (slow->is_lasting ? JSI_PERSISTENT : 0);
    jsi_episode lead = {slow->rank, JSI_WHOLE_RANK, .evidence = evidence, .bursts = 1, .ranks_at_once = 1};
    lead.begin_ns = slow->begin_ns;
    lead.end_ns = lead.rejoined_ns = slow->end_ns;
    lead.active_ns = jsi_episode_ns(&lead);
    lead.excess_ns = lead.own_loss_ns = most_lost_ns(slow);
    return (jsi_finding){lead, .cause = JSI_CAUSE_DEVICE, .lost_ns = lead.own_loss_ns, .others_waited_ns = NAN};
}

size_t jsi_blame_slow_clocks(const jsi_job *job, jsi_findings *findings) {
    stretches slow = find_slow_stretches(job);
    JSI_EACH (finding, *findings) blame(job, &slow, finding);
    JSI_KEEP_IF(each, slow, !each->is_explained && is_clearly_slow(each));
    for (unsigned added = 0; slow.count && added < MAX_OWN_FINDINGS; added++) {
        JSI_APPEND(job, *findings, finding_of(slow.items));
        blame(job, &slow, &findings->items[findings->count - 1]);
        JSI_KEEP_IF(each, slow, !each->is_explained);
    }
    free(slow.items);
    return slow.count;
}
