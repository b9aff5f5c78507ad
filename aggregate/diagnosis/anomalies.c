#include "aggregate/diagnosis/anomalies.h"

#include "aggregate/devices/blame.h"
#include "aggregate/diagnosis/code.h"
#include "aggregate/diagnosis/cost.h"
#include "aggregate/diagnosis/picture.h"
#include "aggregate/diagnosis/standing.h"
#include "aggregate/diagnosis/words.h"
#include "aggregate/hang/snapshot.h"
#include "aggregate/openmp/slow_threads.h"

/* A finding is worth reporting from this share of the wall time, but never under the first time or over the second. */
static const double MIN_SHARE = 0.01, SLIGHT_NS = 50e6, NOTABLE_NS = 1e9;
/* A rank slept in company when the others on average slept this share of that time. */
static const double COMPANY_SHARE = 0.7;

enum { LARGE_JOB_RANKS = 256 };

typedef struct {
    const jsi_norms *norms;
    jsi_examined *work;
    double least_ns;
} pass_context;

/* In a large job this spares reading most ranks again. In a small one a single rank's lateness can hide another's loss
 * from the first pass. */
static bool is_suspect(const jsi_rank *rank, const void *argument) {
    const pass_context *context = argument;
    const jsi_peers *peers = context->norms->peers;
    const jsi_profile *profile = jsi_peers_profile(peers, rank->rank);
    return peers->rank_count < LARGE_JOB_RANKS || !profile ||
           profile->most_loss_ns + peers->most_transfer_ns >= context->least_ns || jsi_stands_out(profile) ||
           profile->phases_ns >= context->least_ns;
}

static void map_rank(jsi_stream *stream, jsi_table *out, const void *argument) {
    const pass_context *context = argument;
    jsi_examined *rank = &context->work[stream->thread];
    jsi_examine(rank, stream, context->norms->peers);
    jsi_find_standing(context->norms, rank, context->least_ns, out);
    jsi_find_episodes(rank, stream, context->least_ns, out);
}

static void add_ranks(jsi_rank_set *into, const jsi_rank_set *more) {
    JSI_EACH (range, *more) jsi_need(jsi_rank_set_add(into, range->first, range->last));
}

/* The whole job stands still, whichever ranks are in scope. */
static void add_hang(jsi_job *job, const jsi_snapshot *snapshot, jsi_findings *findings) {
    jsi_finding hang = {.lead = {.bursts = 1,
                                 .begin_ns = (double)JSI_MAX(snapshot->still_since_ns, job->from_ns),
                                 .end_ns = (double)job->until_ns},
                        .cause = JSI_CAUSE_HANG};
    hang.lost_ns = jsi_episode_ns(&hang.lead);
    add_ranks(&hang.ranks, &snapshot->suspects);
    add_ranks(&hang.delayed, &snapshot->waiting);
    const jsi_rank_set *first = snapshot->suspects.count ? &snapshot->suspects : &snapshot->waiting;
    hang.lead.rank = first->count ? first->items[0].first : 0;
    const jsi_rank_snapshot *suspect = snapshot->suspects.count ? jsi_snapshot_of(job, snapshot, hang.lead.rank) : NULL;
    if (suspect) hang.code.frame = jsi_program_frame(job, jsi_snapshot_path(job, suspect));
    if (suspect && suspect->state.in_call) hang.lead.site = suspect->site;
    JSI_PUSH(findings->faults, hang);
}

/* A hang has no end to its cost. */
static int costliest_first(const void *left, const void *right) {
    const jsi_finding *a = left, *b = right;
    if ((a->cause == JSI_CAUSE_HANG) != (b->cause == JSI_CAUSE_HANG)) return a->cause == JSI_CAUSE_HANG ? -1 : 1;
    if (a->lost_ns != b->lost_ns) return JSI_ORDER(b->lost_ns, a->lost_ns);
    return a->lead.rank != b->lead.rank ? JSI_ORDER(a->lead.rank, b->lead.rank)
                                        : JSI_ORDER(a->lead.begin_ns, b->lead.begin_ns);
}

static void note_the_others(const jsi_peers *peers, jsi_episode *episode) {
    double own_ns = episode->excess.by_sign[JSI_SIGN_SLEEP];
    episode->lopsided = jsi_peers_were_lopsided(peers, episode->begin_ns, episode->end_ns);
    if (episode->sign != JSI_SIGN_SLEEP) return;
    double others_ns = jsi_peers_asleep_ns(peers, episode->begin_ns, episode->end_ns) - own_ns;
    double asleep_ns = own_ns + episode->excess.by_sign[JSI_SIGN_STOPPED];
    episode->in_company = others_ns > COMPANY_SHARE * asleep_ns * (peers->rank_count - 1);
}

static jsi_findings find(jsi_job *job, jsi_peers *peers, jsi_examined *work, double least_ns) {
    jsi_norms norms = jsi_norms_find(peers);
    jsi_table episodes = JSI_LIST(jsi_episode);
    jsi_pass pass = {"Looking for slow ranks", JSI_HISTORY_RECORDS, map_rank, &(pass_context){&norms, work, least_ns},
                     .takes = is_suspect};
    jsi_run_pass(job, &pass, &episodes, 1);
    JSI_EACH_ROW (jsi_episode, episode, episodes) note_the_others(peers, episode);
    jsi_blame_devices(job, least_ns, &episodes);
    jsi_findings findings = jsi_findings_of(job, &episodes, peers->rank_count);
    jsi_settle_doubts(job, peers, &findings);
    jsi_cost_findings(job, &findings, &episodes, peers->rank_count, least_ns);
    jsi_add_slow_threads(job, work, peers->rank_count, least_ns, &findings);
    jsi_find_code(job, peers, &findings);
    jsi_snapshot snapshot = {0};
    if (!jsi_all_ended_in_order(job)) jsi_take_snapshot(job, &snapshot);
    if (snapshot.state == JSI_HUNG) add_hang(job, &snapshot, &findings);
    jsi_snapshot_free(&snapshot);
    JSI_SORT(findings.faults, costliest_first);
    jsi_table_free(&episodes);
    jsi_norms_free(&norms);
    return findings;
}

static json_t *hosts_of(const jsi_job *job, const jsi_rank_set *ranks) {
    json_t *names = json_array();
    bool *named = JSI_NEW(bool, job->hosts.count);
    JSI_EACH (rank, job->ranks) {
        if (named[rank->host] || !jsi_rank_set_has(ranks, rank->rank)) continue;
        named[rank->host] = true;
        jsi_append(names, jsi_json_text(jsi_host_name(job, rank)));
    }
    free(named);
    return names;
}

static json_t *anomaly_of(const jsi_job *job, const jsi_finding *finding) {
    const jsi_episode *lead = &finding->lead;
    json_t *row = json_object(), *hosts = hosts_of(job, &finding->ranks);
    bool has_rival = finding->cause == JSI_CAUSE_CPU_CONTENTION && lead->rival.pid;
    jsi_set(row, "ranks", jsi_json_ranks(&finding->ranks));
    jsi_set(row, "hosts", hosts);
    jsi_set(row, "start_s", jsi_json_seconds(lead->begin_ns));
    jsi_set(row, "end_s", jsi_json_seconds(lead->end_ns));
    jsi_set(row, "cause", json_string(jsi_cause_name(finding->cause)));
    jsi_set(row, "lost_s", jsi_json_seconds(finding->lost_ns));
    jsi_set(row, "function", jsi_json_text(finding->code.frame ? finding->code.frame->function : NULL));
    jsi_set(row, "location", jsi_json_location(finding->code.frame));
    jsi_set(row, "thread", lead->omp_view ? jsi_json_count(lead->omp_view - 1) : json_null());
    jsi_set(row, "region", jsi_json_location(lead->omp_view ? jsi_site_frame(job, lead->site) : NULL));
    if (finding->cause == JSI_CAUSE_DEVICE) jsi_name_kernel(job, lead, row);
    jsi_set(row, "rival", jsi_json_text(has_rival ? lead->rival.name : NULL));
    jsi_set(row, "bursts", jsi_json_count(lead->bursts));
    jsi_set(row, "delayed_ranks", jsi_json_ranks(&finding->delayed));
    jsi_set(row, "headline", jsi_headline(job, finding, hosts));
    jsi_set(row, "evidence", jsi_evidence(job, finding));
    jsi_set(row, "advice", jsi_advice(finding));
    return row;
}

json_t *jsi_anomalies(jsi_job *job) {
    double wall_ns = (double)(job->until_ns - job->from_ns), lost_ns = 0;
    double least_ns = jsi_clamp(MIN_SHARE * wall_ns, SLIGHT_NS, NOTABLE_NS);
    jsi_examined *work = jsi_examined_new(job);
    jsi_peers peers = jsi_peers_find(job, work);
    jsi_findings findings = find(job, &peers, work, least_ns);

    json_t *result = json_object(), *anomalies = json_array();
    JSI_EACH (finding, findings.faults) {
        jsi_append(anomalies, anomaly_of(job, finding));
        lost_ns += finding->lost_ns;
    }
    jsi_set(result, "ranks_read", jsi_json_count(peers.rank_count));
    jsi_set(result, "wall_s", jsi_json_seconds(wall_ns));
    jsi_set(result, "lost_s", jsi_json_seconds(JSI_MIN(lost_ns, wall_ns)));
    jsi_set(result, "least_lost_s", jsi_json_seconds(least_ns));
    jsi_set(result, "anomalies", anomalies);
    jsi_set(result, "observations", jsi_observations(&peers, &findings));
    jsi_set(result, "picture", jsi_picture(job, &peers, work, &findings));
    jsi_findings_free(&findings);
    jsi_peers_free(&peers);
    jsi_examined_free(job, work);
    return result;
}
