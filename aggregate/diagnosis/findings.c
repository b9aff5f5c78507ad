#include "aggregate/diagnosis/findings.h"

#include <math.h>

/* More than anyone reads. It bounds the work of joining and costing. */
enum { MAX_FINDINGS = 100 };
/* A host's devices can all turn slow together. When more than that do, the kernel was given more work. */
enum { MAX_DEVICES_AT_FAULT = 8 };

/* Two episodes are one fault when they share this much of their joint span, and their rates and the lengths of
 * their bursts are within this factor.
 * Ranks of one host have more in common than others. */
typedef struct {
    double shared, factor;
} likeness;
static const likeness ON_ONE_HOST = {0.5, 3}, BETWEEN_HOSTS = {0.7, 2};
/* An episode is hidden by one that is this many times as strong: the job was waiting for that one anyway. */
static const double HIDING_FACTOR = 1.5;
/* Slow messages are felt first in their own ranks' exchanges, and by the rest later or less. */
static const double OWN_EXCHANGE_SHARE = 0.6;
/* A rank that stops in a call sleeps once. One that sleeps this often in its calls is waiting for its messages. */
static const double MANY_SLEEPS = 10, MANY_SLEEPS_PER_S = 10;
/* Signs of a checkpoint: this many times the usual I/O and at least this much, or only this many sleeps a burst. */
static const double CHECKPOINT_IO_FACTOR = 4, CHECKPOINT_BYTES = 65536, CHECKPOINT_SLEEPS = 8;

static bool has(const jsi_episode *episode, jsi_metric figure) { return episode->observed >> figure & 1; }

static jsi_cause cause_of_work(const jsi_episode *episode) {
    if (episode->device.at_fault) return JSI_CAUSE_DEVICE;
    if (episode->standing) return JSI_CAUSE_IMBALANCE;
    bool core_was_watched = episode->figures.probe_ns > 0 || episode->figures.instructions > 0;
    return has(episode, JSI_MAIN_CPU_NS) && core_was_watched ? JSI_CAUSE_SLOW_CODE : JSI_CAUSE_UNKNOWN;
}

/* Without run delay or a count of sleeps, time off the core could as well be another process' turn. */
static jsi_cause cause_of_sleep(const jsi_episode *episode) {
    const jsi_stretch *figures = &episode->figures;
    if (figures->major_faults > figures->sleeps / 2 && figures->major_faults >= MANY_SLEEPS) return JSI_CAUSE_MEMORY;
    bool slept = has(episode, JSI_RUN_DELAY_NS) || figures->sleeps > 0;
    return slept ? JSI_CAUSE_BLOCKED : JSI_CAUSE_UNKNOWN;
}

static jsi_cause cause_of(const jsi_episode *episode) {
    double many = JSI_MAX(MANY_SLEEPS, MANY_SLEEPS_PER_S * jsi_seconds(episode->active_ns));
    /* Between polls it is the program that sleeps, and not MPI. */
    bool in_polling = episode->figures.polling_ns > episode->figures.mpi_ns / 2;
    if (jsi_is_halt(episode)) return JSI_CAUSE_BLOCKED;
    switch (episode->sign) {
    case JSI_SIGN_WORK: return cause_of_work(episode);
    case JSI_SIGN_SLOW_CORE: return JSI_CAUSE_SLOW_CPU;
    case JSI_SIGN_DELAY: return JSI_CAUSE_CPU_CONTENTION;
    case JSI_SIGN_SLEEP: return cause_of_sleep(episode);
    case JSI_SIGN_PAGES: return JSI_CAUSE_MEMORY;
    case JSI_SIGN_STOPPED:
        return episode->figures.sleeps >= many && !episode->in_file_calls && !in_polling ? JSI_CAUSE_NETWORK
                                                                                         : cause_of_sleep(episode);
    default: return episode->in_file_calls ? JSI_CAUSE_BLOCKED : JSI_CAUSE_NETWORK;
    }
}

static double shared_ns(const jsi_episode *a, const jsi_episode *b) {
    return jsi_overlap(a->begin_ns, a->end_ns, b->begin_ns, b->end_ns);
}

static bool is_within(double ratio, double factor) { return ratio <= factor && 1 / ratio <= factor; }

static bool is_same_fault(const jsi_job *job, const jsi_episode *lead, const jsi_episode *other) {
    if (lead->sign != other->sign || lead->standing != other->standing || lead->rank == other->rank) return false;
    if (lead->device.at_fault != other->device.at_fault || lead->doubtful != other->doubtful) return false;
    if (jsi_is_halt(lead) != jsi_is_halt(other)) return false;
    double shared = jsi_shared_share(lead, other), ratio = jsi_episode_rate(lead) / jsi_episode_rate(other);
    if (shared < ON_ONE_HOST.shared) return false;
    bool one_host = jsi_job_rank(job, lead->rank)->host == jsi_job_rank(job, other->rank)->host;
    likeness wanted = one_host ? ON_ONE_HOST : BETWEEN_HOSTS;
    return shared >= wanted.shared && is_within(ratio, wanted.factor) &&
           is_within(lead->active_ns / other->active_ns, wanted.factor);
}

/* Slow cores and uneven shares of work are everywhere, and of interest only where they hold the job up. */
static bool is_hidden_by(const jsi_episode *episode, const jsi_episode *stronger) {
    bool background = episode->sign == JSI_SIGN_SLOW_CORE || (episode->standing && stronger->standing);
    return background && shared_ns(episode, stronger) > jsi_episode_ns(episode) / 2 &&
           jsi_episode_rate(stronger) > HIDING_FACTOR * jsi_episode_rate(episode);
}

static bool only_felt_it(const jsi_episode *episode, const jsi_episode *lead) {
    return episode->sign == JSI_SIGN_TRANSFER && lead->excess.exchange_ns > lead->excess_ns / 2 &&
           episode->excess.exchange_ns < OWN_EXCHANGE_SHARE * lead->excess.exchange_ns;
}

static double weight_of(const jsi_episode *episode) {
    return episode->own_loss_ns + (episode->sign == JSI_SIGN_TRANSFER ? JSI_MAX(episode->excess.exchange_ns, 0) : 0);
}

static int costliest_first(const void *left, const void *right) {
    const jsi_episode *a = left, *b = right;
    if (weight_of(a) != weight_of(b)) return JSI_ORDER(weight_of(b), weight_of(a));
    return a->rank != b->rank ? JSI_ORDER(a->rank, b->rank) : JSI_ORDER(a->begin_ns, b->begin_ns);
}

typedef JSI_ARRAY(uint32_t) rank_list;

static void place_episode(const jsi_job *job, const jsi_episode *episode, jsi_findings *findings, rank_list *members) {
    JSI_EACH (finding, findings->faults) {
        if (!is_same_fault(job, &finding->lead, episode)) continue;
        if (!only_felt_it(episode, &finding->lead)) JSI_PUSH(members[finding - findings->faults.items], episode->rank);
        return;
    }
    JSI_EACH (finding, findings->faults) {
        bool same_messages = episode->sign == JSI_SIGN_TRANSFER && finding->cause == JSI_CAUSE_NETWORK &&
                             shared_ns(episode, &finding->lead) > jsi_episode_ns(episode) / 2;
        if (same_messages || is_hidden_by(episode, &finding->lead)) return;
    }
    if (findings->faults.count == MAX_FINDINGS) {
        findings->left_out++;
        return;
    }
    JSI_PUSH(members[findings->faults.count], episode->rank);
    JSI_PUSH(findings->faults, (jsi_finding){.lead = *episode, .cause = cause_of(episode)});
}

static int rising(const void *a, const void *b) { return JSI_ORDER(*(const uint32_t *)a, *(const uint32_t *)b); }

/* Noise can cut the ranks' checkpoints into different episodes, which are then not one finding. */
static bool is_on_most(const jsi_finding *finding, uint32_t rank_count) {
    return finding->lead.in_company || jsi_rank_set_size(&finding->ranks) > rank_count / 2;
}

static bool is_pause(const jsi_episode *episode) {
    return episode->sign == JSI_SIGN_SLEEP && episode->figures.sleeps <= CHECKPOINT_SLEEPS * episode->bursts;
}

/* For what most ranks did at once. `pauses` counts the times that they all paused. */
static bool is_routine(const jsi_finding *finding, uint32_t pauses) {
    const jsi_episode *lead = &finding->lead;
    bool moved_data = lead->figures.io_bytes > JSI_MAX(CHECKPOINT_BYTES, CHECKPOINT_IO_FACTOR * lead->usual_io_bytes);
    if (lead->lopsided && (lead->sign == JSI_SIGN_WORK || lead->by_design)) return false;
    switch (lead->sign) {
    case JSI_SIGN_WORK: return !lead->device.kernel || jsi_rank_set_size(&finding->ranks) > MAX_DEVICES_AT_FAULT;
    case JSI_SIGN_SLEEP:
        return lead->by_design || moved_data || lead->excess.novel_ns > lead->excess.extra_ns ||
               (is_pause(lead) && pauses > 1);
    case JSI_SIGN_PAGES: return moved_data || lead->figures.grown_bytes > lead->figures.faults * JSI_PAGE_BYTES / 2;
    case JSI_SIGN_STOPPED: return finding->cause != JSI_CAUSE_NETWORK && !jsi_is_halt(lead);
    default: return false;
    }
}

/* Counts the times that most ranks paused. Findings that overlap are the same pauses on different ranks. */
static uint32_t count_pauses(const jsi_findings *findings, uint32_t rank_count) {
    uint32_t pauses = 0;
    JSI_EACH (finding, findings->faults) {
        bool counts = is_on_most(finding, rank_count) && is_pause(&finding->lead);
        for (const jsi_finding *other = findings->faults.items; counts && other < finding; other++)
            counts = !is_on_most(other, rank_count) || !is_pause(&other->lead) ||
                     shared_ns(&other->lead, &finding->lead) == 0;
        if (counts) pauses += finding->lead.bursts;
    }
    return pauses;
}

static void set_routines_aside(jsi_findings *findings, uint32_t rank_count) {
    uint32_t pauses = count_pauses(findings, rank_count);
    size_t kept = 0;
    JSI_EACH (finding, findings->faults) {
        if (is_on_most(finding, rank_count) && is_routine(finding, pauses))
            JSI_PUSH(findings->routines, *finding);
        else
            findings->faults.items[kept++] = *finding;
    }
    findings->faults.count = kept;
}

jsi_findings jsi_findings_of(const jsi_job *job, jsi_table *episodes, uint32_t rank_count) {
    jsi_findings findings = {0};
    rank_list members[MAX_FINDINGS] = {0};
    jsi_table_sort(episodes, costliest_first);
    JSI_EACH_ROW (jsi_episode, episode, *episodes) place_episode(job, episode, &findings, members);
    for (size_t i = 0; i < findings.faults.count; i++) {
        JSI_SORT(members[i], rising);
        JSI_EACH (rank, members[i]) jsi_need(jsi_rank_set_add(&findings.faults.items[i].ranks, *rank, *rank));
        free(members[i].items);
    }
    set_routines_aside(&findings, rank_count);
    return findings;
}

static void free_finding(jsi_finding *finding) {
    jsi_rank_set_free(&finding->ranks);
    jsi_rank_set_free(&finding->delayed);
}

void jsi_keep_findings(jsi_findings *findings, bool (*wanted)(const jsi_finding *, const void *), const void *context) {
    size_t kept = 0;
    JSI_EACH (finding, findings->faults) {
        if (wanted(finding, context))
            findings->faults.items[kept++] = *finding;
        else
            free_finding(finding);
    }
    findings->faults.count = kept;
}

void jsi_findings_free(jsi_findings *findings) {
    JSI_EACH (finding, findings->faults) free_finding(finding);
    JSI_EACH (finding, findings->routines) free_finding(finding);
    free(findings->faults.items);
    free(findings->routines.items);
}
