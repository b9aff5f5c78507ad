/* The pipeline. Each rank goes through baseline, attribution and detection, and the episodes of all ranks through
 * merging, code, classification and cost. */
#include "aggregate/diagnosis/anomalies.h"

#include "aggregate/diagnosis/backlog.h"
#include "aggregate/diagnosis/classify.h"
#include "aggregate/diagnosis/clocks.h"
#include "aggregate/diagnosis/code.h"
#include "aggregate/diagnosis/cost.h"
#include "aggregate/diagnosis/devices.h"
#include "aggregate/diagnosis/merge.h"
#include "aggregate/diagnosis/persistent.h"
#include "aggregate/diagnosis/threads.h"
#include "aggregate/hang/snapshot.h"
#include "aggregate/profile/named.h"

typedef struct {
    const jsi_peers *peers;
    const jsi_placement *placement;
    const jsi_device_baselines *devices; /* null without --gpu */
    bool has_threads;
    double min_loss_ns;
    jsi_rank_set sound; /* ranks that need no second reading */
} pass_context;

/* The first reading gives bounds, which spare reading most ranks of a large job again. */
static bool may_have_episodes(const jsi_profile *own, const pass_context *context) {
    return context->devices || context->has_threads || context->peers->has_backlog ||
           own->most_burst_ns >= JSI_SLIGHT_NS ||
           own->most_loss_ns + context->peers->most_transfer_ns >= context->min_loss_ns ||
           own->baseline_delay_share > JSI_NOISE_SHARE || jsi_quicker_peers(context->peers, own);
}

static bool is_in_doubt(const jsi_rank *rank, const void *context) {
    return !jsi_rank_set_has(&((const pass_context *)context)->sound, rank->rank);
}

static void detect_in_rank(jsi_stream *stream, jsi_table *out, const void *argument) {
    const pass_context *context = argument;
    jsi_detection how = {context->peers, context->min_loss_ns,
                         jsi_rank_set_has(&context->placement->with_own_cpus, stream->rank->rank)};
    jsi_episodes episodes = {0};
    jsi_attributed *rank = jsi_read_and_attribute(stream, JSI_WHOLE_RANK, context->peers);
    jsi_detect_persistent(rank, &how, &episodes);
    jsi_detect_backlog(rank, &how, &episodes);
    jsi_detect(rank, &how, &episodes);
    if (context->devices) jsi_detect_in_devices(stream, context->devices, context->min_loss_ns, &episodes);
    if (context->has_threads) jsi_detect_in_threads(stream, context->min_loss_ns, &episodes);
    jsi_table_add(out, episodes.items, episodes.count);
    free(episodes.items);
}

static jsi_episodes detect(const jsi_job *job, pass_context context) {
    jsi_device_baselines devices = jsi_has_devices(job) ? jsi_device_baselines_find(job) : (jsi_device_baselines){0};
    context.devices = jsi_has_devices(job) ? &devices : NULL;
    context.has_threads = jsi_has_openmp(job);
    JSI_EACH_ROW (jsi_profile, own, context.peers->profiles)
        if (!may_have_episodes(own, &context)) jsi_add_rank(&context.sound, own->rank);
    jsi_gather_ranks(job->workers, &context.sound);
    jsi_table table = JSI_LIST(jsi_episode);
    jsi_run_pass(job, &(jsi_pass){"Looking for slow ranks", 0, detect_in_rank, &context, .takes = is_in_doubt}, &table,
                 1);
    jsi_rank_set_free(&context.sound);
    jsi_table_free(&devices.kernels);
    return (jsi_episodes){table.items, table.count, table.capacity};
}

/* What may be the program's own doing must cost much to be a fault. */
static void set_routines_aside(const jsi_job *job, jsi_anomalies *result) {
    double phases_ns = 0;
    JSI_EACH (finding, result->anomalies)
        phases_ns += finding->lead.symptom == JSI_SYMPTOM_COMMON ? finding->lost_ns : 0;
    JSI_EACH (finding, result->anomalies) {
        /* Noise can cut one slowdown into several. */
        double lost_ns = finding->lead.symptom == JSI_SYMPTOM_COMMON
                             ? fmin(phases_ns, JSI_ALIKE_FACTOR * finding->lost_ns)
                             : finding->lost_ns;
        double share = jsi_shows(&finding->lead, JSI_RECURS) ? JSI_DOMINANT_SHARE : JSI_PHASE_SHARE;
        if (!jsi_shows(&finding->lead, JSI_LIKE_A_ROUTINE) || lost_ns >= share * result->wall_ns) continue;
        JSI_APPEND(job, result->routines, *finding);
        finding->lost_ns = 0;
    }
}

/* Gloo's calls run on threads that compete with the program's, so they vary far more than MPI's. */
static bool is_jitter_of_calls(const jsi_job *job, const jsi_finding *finding, double wall_ns) {
    return finding->lead.symptom == JSI_SYMPTOM_TRANSFER && jsi_talks_without_mpi(job) &&
           !finding->lead.device.device_name && finding->lost_ns < JSI_NOISE_SHARE * wall_ns;
}

static void find_faults(const jsi_job *job, const jsi_peers *peers, jsi_episodes *episodes, jsi_anomalies *result) {
    jsi_findings *findings = &result->anomalies;
    *findings = jsi_merge_episodes(job, episodes, peers->rank_count, &result->left_out);
    jsi_find_code_of(job, peers, findings);
    JSI_EACH (finding, *findings) jsi_classify(finding, job->hosts.count);
    JSI_KEEP_IF(finding, *findings, finding->cause != JSI_CAUSE_NONE);
    jsi_find_costs_alone(job, episodes, peers->rank_count, findings);
    if (jsi_account_of(job)->has_cuda) result->left_out += jsi_blame_slow_clocks(job, findings);
    set_routines_aside(job, result);
    JSI_KEEP_IF(finding, *findings,
                finding->lost_ns >= result->least_lost_ns && !is_jitter_of_calls(job, finding, result->wall_ns));
    jsi_share_costs(findings);
    /* A fault that shares its cost with another is still worth knowing of, unless it is only a slow core. */
    JSI_KEEP_IF(finding, *findings,
                finding->lost_ns >= result->least_lost_ns / (finding->cause == JSI_CAUSE_SLOW_CPU ? 1 : 2));
    JSI_SORT_WORST_FIRST(*findings, lost_ns);
    jsi_merge_slow_cores(job, findings);
    JSI_SORT_WORST_FIRST(*findings, lost_ns);
}

/* The call whose count is nearest to the backlog, unless other messages go through it too. */
static jsi_site_name source_of_backlog(const jsi_job *job, double backlog) {
    const jsi_site_row *nearest = NULL;
    double distance = log(JSI_ALIKE_FACTOR);
    JSI_EACH (site, jsi_account_of(job)->sites) {
        double own = fabs(log((double)site->sum.count / fabs(backlog)));
        if (own < distance &&
            jsi_catalog_site(job->catalog, site->key)->kind == (backlog > 0 ? JSI_CALL_SEND : JSI_CALL_RECEIVE))
            nearest = site, distance = own;
    }
    return jsi_site_named(job, nearest ? nearest->key : 0);
}

static void name_sources(const jsi_job *job, jsi_findings *findings) {
    JSI_EACH (finding, *findings) {
        const jsi_episode *lead = &finding->lead;
        if (finding->cause == JSI_CAUSE_BACKLOG) finding->source = source_of_backlog(job, lead->backlog);
        if (lead->device.device_name) {
            jsi_table health = jsi_find_health(job, (jsi_span){(uint64_t)lead->begin_ns, (uint64_t)lead->end_ns});
            finding->health = jsi_health_of(job, &health, lead->rank, lead->device.device_name);
            jsi_table_free(&health);
        }
        if (!jsi_shows(lead, JSI_IN_FILES)) continue;
        jsi_file file = jsi_busiest_file(job, lead->rank, (jsi_span){(uint64_t)lead->begin_ns, (uint64_t)lead->end_ns});
        finding->file = file.path;
        finding->mount = file.mount;
    }
}

static void name_regions(const jsi_job *job, jsi_anomalies *result) {
    JSI_EACH (finding, result->anomalies) {
        const jsi_episode *lead = &finding->lead;
        if (finding->code.frame && finding->cause != JSI_CAUSE_SLOW_CPU)
            finding->code.region =
                jsi_region_of_samples(job, lead->rank, (jsi_span){(uint64_t)lead->begin_ns, (uint64_t)lead->end_ns},
                                      finding->code.frame->function_key);
    }
    JSI_EACH (found, result->bottlenecks)
        if (found->code.frame)
            found->code.region =
                jsi_region_of_samples(job, found->worst->rank, jsi_scope_span(job), found->code.frame->function_key);
}

/* The whole job stands still, whichever ranks are in scope. That has no end to its cost, so it comes first. */
static void add_standstill(const jsi_job *job, jsi_findings *findings) {
    jsi_snapshot snapshot =
        jsi_all_ended_in_order(job) ? (jsi_snapshot){.state = JSI_FINISHED} : jsi_take_snapshot(job);
    if (!jsi_stands_still(snapshot.state)) return;
    jsi_finding hang = {{.thread = JSI_WHOLE_RANK,
                         .bursts = 1,
                         .begin_ns = (double)JSI_MAX(snapshot.still_since_ns, job->from_ns),
                         .end_ns = (double)job->until_ns},
                        snapshot.blame.suspects,
                        .cause = JSI_CAUSE_HANG,
                        .is_standstill = true,
                        .delayed = snapshot.waiting};
    hang.lost_ns = jsi_episode_ns(&hang.lead);
    const jsi_rank_set *first = snapshot.blame.origins.count ? &snapshot.blame.origins
                                : hang.ranks.count           ? &hang.ranks
                                                             : &hang.delayed;
    hang.lead.rank = first->count ? first->items[0].first : 0;
    const jsi_rank_snapshot *suspect = hang.ranks.count ? jsi_state_of(job, &snapshot.ranks, hang.lead.rank) : NULL;
    if (suspect) hang.code.frame = jsi_program_frame(job, jsi_snapshot_path(job, suspect));
    if (suspect && snapshot.state == JSI_STALLED)
        hang.cause = suspect->state.idle_ns < JSI_HANG_NS ? JSI_CAUSE_SLOW_CODE : JSI_CAUSE_BLOCKED;
    if (suspect && suspect->state.in_call) hang.lead.site = suspect->site;
    JSI_KEEP_IF(finding, *findings, jsi_shared_ns(&finding->lead, &hang.lead) < jsi_episode_ns(&finding->lead) / 2);
    JSI_APPEND(job, *findings, hang);
    memmove(findings->items + 1, findings->items, (findings->count - 1) * sizeof hang);
    findings->items[0] = hang;
}

typedef struct {
    uint32_t rank;
    double events;
} rank_events;

static double counted(const jsi_job *job, const char *event) {
    JSI_ARRAY(rank_events) counts = {0};
    for (unsigned i = 0; jsi_job_counter(job, i); i++)
        if (strcmp(jsi_job_counter(job, i), event) == 0)
            JSI_EACH (rank, jsi_account_of(job)->own)
                JSI_PUSH(counts, (rank_events){rank->rank, jsi_total(rank, JSI_FIRST_COUNTER + i)});
    JSI_GATHER(job->workers, counts);
    double sum = 0;
    JSI_EACH (count, counts) sum += count->events;
    free(counts.items);
    return sum > 0 ? sum : NAN;
}

const jsi_anomalies *jsi_find_anomalies(const jsi_job *job) {
    jsi_anomalies *result;
    if (!JSI_IS_NEW_RESULT(job, result, jsi_find_anomalies)) return result;
    result->job = job;
    result->wall_ns = (double)(job->until_ns - job->from_ns);
    result->least_lost_ns = jsi_clamp(JSI_MIN_LOST_SHARE * result->wall_ns, JSI_SLIGHT_NS, JSI_NOTABLE_NS);

    jsi_request_account(job);
    const jsi_compared *compared = jsi_compare_peers(job);
    const jsi_peers *peers = &compared->peers;
    result->coverage = compared->coverage;
    jsi_placement placement = jsi_find_placement(job);
    result->ranks_sharing_cpus = jsi_rank_set_size(&placement.sharing);
    result->lacked_cpus =
        jsi_account_of(job)->waiting_for_cpu_ns >= fmax(JSI_MAJOR_SHARE * result->wall_ns, JSI_MIN_UNNAMED_DELAY_NS);
    result->instructions_per_cycle = counted(job, "PAPI_TOT_INS") / counted(job, "PAPI_TOT_CYC");
    jsi_episodes episodes = detect(job, (pass_context){peers, &placement, .min_loss_ns = result->least_lost_ns});
    find_faults(job, peers, &episodes, result);
    free(episodes.items);
    add_standstill(job, &result->anomalies);
    result->bottlenecks = jsi_find_bottlenecks(job, peers, &placement, &result->anomalies);
    name_sources(job, &result->anomalies);
    name_regions(job, result);
    result->picture = jsi_draw_picture(job, peers, &result->anomalies);
    JSI_EACH (finding, result->anomalies) result->lost_ns += finding->lost_ns;
    JSI_EACH (bottleneck, result->bottlenecks) result->lost_ns += bottleneck->lost_ns;
    result->lost_ns = fmin(result->lost_ns, result->wall_ns);
    return result;
}
