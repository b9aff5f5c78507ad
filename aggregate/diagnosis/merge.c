#include "aggregate/diagnosis/merge.h"

/* More than anyone reads. It bounds the work of the later stages. */
enum { MAX_FINDINGS = 100 };

/* What no two episodes of one fault differ in. */
enum { DEFINING_EVIDENCE = JSI_PERSISTENT | JSI_TENTATIVE | JSI_WAITED_FOR_DEVICE | JSI_BACKLOG };

typedef JSI_ARRAY(const jsi_episode *) member_list;

static bool are_of_a_kind(const jsi_episode *a, const jsi_episode *b) {
    return (a->symptom == b->symptom || jsi_shows(a, JSI_WAITED_FOR_DEVICE)) &&
           !((a->evidence ^ b->evidence) & DEFINING_EVIDENCE) && jsi_is_halt(a) == jsi_is_halt(b);
}

static bool are_at_once(const jsi_episode *lead, const jsi_episode *other) {
    return lead->rank != other->rank && are_of_a_kind(lead, other) && 2 * jsi_shared_share(lead, other) >= 1 &&
           jsi_are_alike(jsi_episode_rate(lead), jsi_episode_rate(other)) &&
           jsi_are_alike(lead->active_ns, other->active_ns);
}

static double burst_ns(const jsi_episode *episode) { return episode->excess_ns / episode->bursts; }

static bool is_short_stall(const jsi_episode *episode) {
    return jsi_lies_in_code(episode) && jsi_shows(episode, JSI_WAITED_FOR) &&
           episode->active_ns < JSI_MOMENT_NS * episode->bursts;
}

/* Short stalls on one edge, or that recur anywhere, are one fault, whichever rank has each, and whenever. */
static bool take_turns(const jsi_episode *lead, const jsi_episode *other) {
    bool belong_together = (lead->site && lead->site == other->site) || lead->bursts >= JSI_MIN_RECURRENCES;
    return are_of_a_kind(lead, other) && is_short_stall(lead) && is_short_stall(other) && belong_together &&
           jsi_are_alike(burst_ns(lead), burst_ns(other));
}

/* Code that lives on a shared cache can feel a neighbour far more than the probe does. */
static bool is_core_under(const jsi_episode *core, const jsi_episode *work) {
    return core->symptom == JSI_SYMPTOM_SLOW_CORE && work->symptom == JSI_SYMPTOM_WORK && core->rank == work->rank &&
           !jsi_shows(work, DEFINING_EVIDENCE) && jsi_shared_share(work, core) >= JSI_COINCIDING_SHARE &&
           jsi_are_alike(jsi_episode_rate(work), jsi_episode_rate(core));
}

/* Slow cores and uneven shares of work are everywhere, and of interest only where they hold the job up. */
static bool is_hidden_by(const jsi_episode *episode, const jsi_episode *stronger) {
    bool background =
        episode->symptom == JSI_SYMPTOM_SLOW_CORE || episode->evidence & stronger->evidence & JSI_PERSISTENT;
    return background && jsi_shared_ns(episode, stronger) > jsi_episode_ns(episode) / 2 &&
           JSI_COINCIDING_SHARE * jsi_episode_rate(stronger) > jsi_episode_rate(episode);
}

/* Slow messages are felt first in their own ranks' exchanges, and by the rest later or less. */
static bool only_felt_it(const jsi_episode *episode, const jsi_episode *lead) {
    return episode->symptom == JSI_SYMPTOM_TRANSFER && lead->excess.exchange_ns > lead->excess_ns / 2 &&
           episode->excess.exchange_ns < lead->excess.exchange_ns / 2;
}

static double weight_of(const jsi_episode *episode) {
    return episode->own_loss_ns +
           (episode->symptom == JSI_SYMPTOM_TRANSFER ? JSI_MAX(episode->excess.exchange_ns, 0) : 0);
}

static int costliest_first(const void *left, const void *right) {
    const jsi_episode *a = left, *b = right;
    if (weight_of(a) != weight_of(b)) return JSI_ORDER(weight_of(b), weight_of(a));
    return a->rank != b->rank ? JSI_ORDER(a->rank, b->rank) : JSI_ORDER(a->begin_ns, b->begin_ns);
}

/* The lead then stands for the stalls of all. Those that several ranks have at once cost the job once. The waiting that
 * a rank saves by its own stall is only that for the others', so it counts too. */
static void add_turn(jsi_episode *lead, const jsi_episode *other) {
    if (!jsi_shows(lead, JSI_IN_TURNS)) lead->own_loss_ns = lead->excess_ns / round(lead->ranks_at_once);
    lead->evidence |= JSI_IN_TURNS;
    lead->own_loss_ns += other->excess_ns / round(other->ranks_at_once);
    lead->begin_ns = fmin(lead->begin_ns, other->begin_ns);
    lead->end_ns = fmax(lead->end_ns, other->end_ns);
    lead->rejoined_ns = fmax(lead->rejoined_ns, other->rejoined_ns);
    lead->bursts += other->bursts;
    lead->active_ns += other->active_ns;
    lead->excess_ns += other->excess_ns;
    jsi_excess_add(&lead->excess, &other->excess);
    jsi_interval_add(&lead->metrics, &other->metrics);
}

/* False where the episode is a fault of its own. */
static bool join(const jsi_episode *episode, jsi_findings *findings, member_list *members) {
    for (size_t i = 0; i < findings->count; i++) {
        jsi_episode *lead = &findings->items[i].lead;
        bool in_turn = take_turns(lead, episode);
        if (!in_turn && !are_at_once(lead, episode)) continue;
        if (in_turn) add_turn(lead, episode);
        if (!only_felt_it(episode, lead)) JSI_PUSH(members[i], episode);
        return true;
    }
    JSI_EACH (finding, *findings) {
        jsi_episode *lead = &finding->lead;
        if (is_core_under(episode, lead)) {
            lead->evidence |= JSI_WITH_SLOW_CORE;
            lead->excess_ns += episode->excess_ns;
            lead->own_loss_ns += episode->own_loss_ns;
        }
        if (is_core_under(episode, lead) || is_hidden_by(episode, lead)) return true;
    }
    return false;
}

static int by_rank(const void *a, const void *b) {
    return JSI_ORDER((*(const jsi_episode *const *)a)->rank, (*(const jsi_episode *const *)b)->rank);
}

static void list_bursts(const jsi_job *job, const member_list *members, jsi_finding *finding) {
    JSI_EACH (member, *members)
        if (finding->lead.bursts == 1 || !(*member)->spans[0].until_ns) return;
    JSI_EACH (member, *members)
        for (uint32_t i = 0; i < JSI_MIN((*member)->bursts, JSI_MAX_KEPT_BURSTS); i++)
            JSI_APPEND(job, finding->bursts, (jsi_rank_burst){(*member)->rank, (*member)->spans[i]});
}

/* Noise can cut the ranks' checkpoints into different episodes, which are then not one finding. */
static bool is_on_most(const jsi_finding *finding, uint32_t rank_count) {
    const jsi_episode *lead = &finding->lead;
    bool in_company =
        lead->symptom == JSI_SYMPTOM_SLEEP && lead->ranks_at_once - 1 > JSI_COINCIDING_SHARE * (rank_count - 1);
    return in_company || (!jsi_shows(lead, JSI_IN_TURNS) && jsi_rank_set_size(&finding->ranks) > rank_count / 2);
}

static bool is_common_pause(const jsi_episode *lead) {
    return jsi_shows(lead, JSI_ON_MOST_RANKS) && lead->symptom == JSI_SYMPTOM_SLEEP &&
           lead->metrics.sleeps < JSI_MANY * lead->bursts;
}

static void mark_recurring_pauses(jsi_findings *findings) {
    JSI_EACH (finding, *findings) {
        jsi_episode *lead = &finding->lead;
        JSI_EACH (other, *findings)
            if (is_common_pause(lead) && is_common_pause(&other->lead) &&
                (other->lead.bursts > 1 || jsi_shared_ns(lead, &other->lead) == 0))
                lead->evidence |= JSI_RECURS;
    }
}

/* While one rank searches its queues, the others' calls wait for it. */
static void drop_waits_for_backlog(jsi_episodes *episodes) {
    jsi_episode all = {.begin_ns = INFINITY};
    JSI_EACH (each, *episodes)
        if (jsi_shows(each, JSI_BACKLOG))
            all.begin_ns = fmin(all.begin_ns, each->begin_ns), all.end_ns = fmax(all.end_ns, each->end_ns);
    JSI_KEEP_IF(each, *episodes,
                each->symptom != JSI_SYMPTOM_TRANSFER || jsi_shows(each, JSI_BACKLOG) ||
                    2 * jsi_shared_ns(each, &all) < jsi_episode_ns(each));
}

jsi_findings jsi_merge_episodes(const jsi_job *job, jsi_episodes *episodes, uint32_t rank_count, size_t *left_out) {
    jsi_findings findings = {0};
    member_list members[MAX_FINDINGS] = {0};
    drop_waits_for_backlog(episodes);
    JSI_SORT(*episodes, costliest_first);
    JSI_EACH (episode, *episodes) {
        if (join(episode, &findings, members)) continue;
        *left_out += findings.count == MAX_FINDINGS;
        if (findings.count == MAX_FINDINGS) continue;
        JSI_PUSH(members[findings.count], episode);
        JSI_APPEND(job, findings, (jsi_finding){.lead = *episode});
    }
    for (size_t i = 0; i < findings.count; i++) {
        jsi_finding *finding = &findings.items[i];
        JSI_SORT(members[i], by_rank);
        JSI_EACH (member, members[i]) jsi_add_rank(&finding->ranks, (*member)->rank);
        list_bursts(job, &members[i], finding);
        free(members[i].items);
        jsi_keep_ranks(job, finding->ranks);
        if (is_on_most(finding, rank_count)) finding->lead.evidence |= JSI_ON_MOST_RANKS;
    }
    mark_recurring_pauses(&findings);
    return findings;
}

static bool is_slow_core_of(const jsi_job *job, const jsi_finding *finding, uint32_t host) {
    bool on_host = finding->cause == JSI_CAUSE_SLOW_CPU && !jsi_shows(&finding->lead, JSI_PERSISTENT);
    JSI_EACH_RANK (rank, finding->ranks) on_host = on_host && jsi_job_rank(job, rank)->host == host;
    return on_host;
}

void jsi_merge_slow_cores(const jsi_job *job, jsi_findings *findings) {
    JSI_EACH (into, *findings) {
        jsi_episode *lead = &into->lead;
        uint32_t host = jsi_job_rank(job, lead->rank)->host;
        double rate = jsi_episode_rate(lead);
        for (jsi_finding *more = into + 1; more < findings->items + findings->count; more++) {
            if (!is_slow_core_of(job, into, host) || !is_slow_core_of(job, more, host) ||
                !jsi_are_alike(rate, jsi_episode_rate(&more->lead)))
                continue;
            into->ranks = jsi_join_ranks(job, &into->ranks, &more->ranks);
            into->delayed = jsi_join_ranks(job, &into->delayed, &more->delayed);
            into->lost_ns += more->lost_ns;
            lead->begin_ns = fmin(lead->begin_ns, more->lead.begin_ns);
            lead->end_ns = fmax(lead->end_ns, more->lead.end_ns);
            lead->bursts += more->lead.bursts;
            more->cause = JSI_CAUSE_NONE;
        }
        jsi_rank_set waited = {0};
        JSI_EACH_RANK (rank, into->delayed)
            if (!jsi_rank_set_has(&into->ranks, rank)) jsi_add_rank(&waited, rank);
        into->delayed = jsi_keep_ranks(job, waited);
    }
    JSI_KEEP_IF(finding, *findings, finding->cause != JSI_CAUSE_NONE);
}
