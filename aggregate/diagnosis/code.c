#include "aggregate/diagnosis/code.h"

#include "aggregate/openmp/slow_threads.h"

#include <math.h>

/* Enough ranks to show the usual stacks, and few enough to read at once in any job. */
enum { MAX_WITNESSES = 16 };
/* Fewer samples than these are no picture of a fault, or of the usual. */
static const double MIN_SAMPLES = 3, MIN_USUAL_SAMPLES = 30;
/* A function is named when it holds this share of the extra time, by this many deviations of the sampling. */
static const double MIN_EXTRA_SHARE = 0.3, SURE_DEVIATIONS = 3;

/* A function is new when it holds this share of the samples, and this many times its usual share. */
static const double MIN_NEW_CODE_SHARE = 0.08, NEW_CODE_FACTOR = 10;
/* The mix of code is the same as usual while no function has grown by this factor. */
static const double GROWN_FACTOR = 1.5;
/* Where one function seems to hold this multiple of all the extra time, the usual stacks are of another phase. */
static const double MAX_EXTRA_MULTIPLE = 2.5;
/* The extra time is known only to about this share, which a function's usual samples must not turn into blame. */
static const double EXTRA_DOUBT = 0.5;

/* After the fault itself, the sources of usual stacks, the best first. */
typedef enum { IN_FAULT, OTHERS_MEANWHILE, ITSELF_OTHERWISE, OTHERS_OTHERWISE, ROLES } role;

typedef struct {
    uint64_t key, path;
    uint32_t finding;
    role role;
    double weight_ns, samples;
} path_row;

/* A function, or a line of one. */
typedef struct {
    uint64_t key;
    const jsi_frame *frame;
    double weight_ns[ROLES];
} place_row;

typedef struct {
    const jsi_findings *findings;
    jsi_rank_set ranks;
} pass_context;

typedef struct {
    double weight_ns[ROLES], samples[ROLES];
    role usual;         /* IN_FAULT where there are no usual stacks */
    double extra_share; /* of the time that the fault's samples stand for */
} comparison;

bool jsi_cause_lies_in_code(const jsi_finding *finding) {
    if (finding->cause == JSI_CAUSE_DEVICE) return false;
    jsi_sign sign = finding->lead.sign;
    return finding->cause != JSI_CAUSE_SLOW_CPU && sign != JSI_SIGN_DELAY && sign != JSI_SIGN_STOPPED &&
           sign != JSI_SIGN_TRANSFER;
}

static bool wants_samples(const jsi_finding *finding) {
    return jsi_cause_lies_in_code(finding) || finding->cause == JSI_CAUSE_SLOW_CPU;
}

static void merge_paths(void *into, const void *from) {
    path_row *sum = into;
    const path_row *more = from;
    *sum = (path_row){more->key,
                      more->path,
                      more->finding,
                      more->role,
                      sum->weight_ns + more->weight_ns,
                      sum->samples + more->samples};
}

/* ROLES for a sample that says nothing about the finding. */
static role role_of(const jsi_finding *finding, uint32_t rank, const jsi_record *record) {
    const jsi_episode *lead = &finding->lead;
    double time_ns = (double)record->sample.time_ns;
    bool during = time_ns >= lead->begin_ns && time_ns <= lead->end_ns,
         culprit = jsi_rank_set_has(&finding->ranks, rank);
    bool asleep = record->sample.flags & JSI_SAMPLE_BLOCKED;
    if (!wants_samples(finding) || asleep != (lead->sign == JSI_SIGN_SLEEP)) return ROLES;
    if (!jsi_is_episodes_thread(lead, &record->sample)) return ROLES;
    if (culprit && during) return IN_FAULT;
    if (record->window.reason != JSI_WINDOW_PLANNED) return ROLES;
    if (culprit) return ITSELF_OTHERWISE;
    return during ? OTHERS_MEANWHILE : OTHERS_OTHERWISE;
}

/* Where samples see the kernel, those outside it take no page faults, and count for no function. */
static bool is_blameless(const jsi_finding *finding, const jsi_record *record) {
    return finding->lead.sign == JSI_SIGN_PAGES && record->window.source == JSI_SOURCE_PERF &&
           !(record->sample.flags & JSI_SAMPLE_KERNEL);
}

static void map_rank(jsi_stream *stream, jsi_table *out, const void *argument) {
    const jsi_findings *findings = ((const pass_context *)argument)->findings;
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        if (record->sample.flags & (JSI_SAMPLE_IN_MPI | JSI_SAMPLE_IDLE)) continue;
        uint64_t own_path = jsi_stream_path_key(stream, record->sample.path);
        for (uint32_t i = 0; i < findings->faults.count; i++) {
            role found = role_of(&findings->faults.items[i], stream->rank->rank, record);
            if (found == ROLES) continue;
            uint64_t path = is_blameless(&findings->faults.items[i], record) ? 0 : own_path;
            path_row row = {path + i * ROLES + found, path, i, found, (double)record->sample.weight_ns, 1};
            jsi_table_add(out, &row, 1);
        }
    }
}

static bool takes(const jsi_rank *rank, const void *context) {
    return jsi_rank_set_has(&((const pass_context *)context)->ranks, rank->rank);
}

static int most_data_first(const void *left, const void *right) {
    const jsi_rank *a = *(const jsi_rank *const *)left, *b = *(const jsi_rank *const *)right;
    uint64_t a_bytes = a->index.stored_bytes, b_bytes = b->index.stored_bytes;
    return a_bytes != b_bytes ? JSI_ORDER(b_bytes, a_bytes) : JSI_ORDER(a->rank, b->rank);
}

/* Ranks with samples have the most data. Those that run the culprit's code are the better witnesses. */
static void choose_ranks(const jsi_job *job, const jsi_peers *peers, pass_context *context) {
    JSI_ARRAY(const jsi_rank *) traced = {0};
    JSI_EACH (rank, job->ranks)
        if (rank->in_scope && rank->index.has_detail) JSI_PUSH(traced, rank);
    JSI_SORT(traced, most_data_first);
    JSI_EACH (finding, context->findings->faults) {
        if (!wants_samples(finding)) continue;
        size_t culprits = 0, alike = 0, others = 0;
        JSI_EACH (rank, traced) {
            uint32_t number = (*rank)->rank;
            const jsi_profile *profile = jsi_peers_profile(peers, number);
            bool wanted = jsi_rank_set_has(&finding->ranks, number)          ? culprits++ < MAX_WITNESSES
                          : profile && profile->group == finding->lead.group ? alike++ < MAX_WITNESSES
                                                                             : !alike && !others++;
            if (wanted) jsi_need(jsi_rank_set_add(&context->ranks, number, number));
        }
    }
    free(traced.items);
}

static double extra_share_of(const jsi_episode *lead) {
    double diluted = jsi_episode_ns(lead) / lead->active_ns,
           own_ns = lead->sign == JSI_SIGN_SLOW_CORE ? lead->excess_ns : lead->excess.by_sign[lead->sign];
    double sampled_ns = lead->excess.usual_ns + lead->excess.extra_ns + lead->excess.novel_ns;
    double asleep_ns = jsi_clamp(lead->figures.asleep_ns, 0, sampled_ns);
    double usual_ns = (lead->sign == JSI_SIGN_SLEEP ? asleep_ns : sampled_ns - asleep_ns) - own_ns;
    return own_ns / (own_ns + diluted * JSI_MAX(usual_ns, 0));
}

static comparison compare(const jsi_table *paths, const jsi_finding *finding, uint32_t number) {
    comparison made = {.extra_share = extra_share_of(&finding->lead)};
    JSI_EACH_ROW (path_row, row, *paths) {
        if (row->finding != number) continue;
        made.weight_ns[row->role] += row->weight_ns;
        made.samples[row->role] += row->samples;
    }
    for (role each = ROLES - 1; each > IN_FAULT; each--)
        if (made.samples[each] >= MIN_USUAL_SAMPLES && made.weight_ns[each] > 0) made.usual = each;
    return made;
}

/* The place's part of the extra time, as a share of the fault's samples. With no usual stacks it is the least that the
 * place must hold. */
static double extra_in(const place_row *place, const comparison *of, double doubt) {
    double usual_share = of->usual == IN_FAULT ? 1 : place->weight_ns[of->usual] / of->weight_ns[of->usual];
    return place->weight_ns[IN_FAULT] / of->weight_ns[IN_FAULT] - usual_share * (1 - (1 - doubt) * of->extra_share);
}

/* Among functions, or with `function` among the lines of that one. */
static place_row worst_place(const jsi_job *job, const jsi_table *paths, uint32_t finding, const comparison *of,
                             const jsi_frame *function) {
    jsi_table places = JSI_KEYED(place_row, jsi_keep_first);
    JSI_EACH_ROW (path_row, row, *paths) {
        if (row->finding != finding) continue;
        const jsi_frame *frame = jsi_program_frame(job, row->path);
        if (!frame || (function && frame->function_key != function->function_key)) continue;
        place_row *place = jsi_table_row(&places, function ? (uint64_t)frame->line : frame->function_key);
        place->frame = frame;
        place->weight_ns[row->role] += row->weight_ns;
    }
    place_row worst = {0};
    JSI_EACH_ROW (place_row, place, places)
        if (place->weight_ns[IN_FAULT] > 0 &&
            (!worst.frame || extra_in(place, of, EXTRA_DOUBT) > extra_in(&worst, of, EXTRA_DOUBT)))
            worst = *place;
    jsi_table_free(&places);
    return worst;
}

static double share_elsewhere(const place_row *place, const comparison *of) {
    double own_ns = 0, all_ns = 0;
    for (role each = IN_FAULT + 1; each < ROLES; each++) {
        own_ns += place->weight_ns[each];
        all_ns += of->weight_ns[each];
    }
    return all_ns > 0 ? own_ns / all_ns : NAN;
}

static void name_code(const jsi_job *job, const jsi_table *paths, jsi_finding *finding, uint32_t number) {
    comparison of = compare(paths, finding, number);
    finding->code = (jsi_blamed_code){.samples = of.samples[IN_FAULT]};
    if (of.weight_ns[IN_FAULT] <= 0 || of.samples[IN_FAULT] < MIN_SAMPLES) return;
    place_row worst = worst_place(job, paths, number, &of, NULL);
    if (extra_in(&worst, &of, 0) > MAX_EXTRA_MULTIPLE * of.extra_share) {
        of.usual = IN_FAULT;
        worst = worst_place(job, paths, number, &of, NULL);
    }
    double share = worst.weight_ns[IN_FAULT] / of.weight_ns[IN_FAULT];
    double usual_share = of.usual == IN_FAULT ? NAN : worst.weight_ns[of.usual] / of.weight_ns[of.usual];
    double variance = share * (1 - share) / of.samples[IN_FAULT];
    if (of.usual != IN_FAULT) variance += usual_share * (1 - usual_share) / of.samples[of.usual];
    finding->code = (jsi_blamed_code){.samples = of.samples[IN_FAULT],
                                      .share = share,
                                      .usual_share = usual_share,
                                      .share_elsewhere = share_elsewhere(&worst, &of)};
    if (worst.frame &&
        extra_in(&worst, &of, 0) >= JSI_MAX(MIN_EXTRA_SHARE * of.extra_share, SURE_DEVIATIONS * sqrt(variance)))
        finding->code.frame = worst_place(job, paths, number, &of, worst.frame).frame;
}

/* A slow core slows all code, so a function that hardly ran before is more work, whatever the probe says. One that
 * runs only every so many steps can be missing from a short window, so all the other samples have their say. */
bool jsi_shows_new_code(const jsi_finding *finding) {
    const jsi_blamed_code *code = &finding->code;
    return code->frame && code->share > NEW_CODE_FACTOR * code->usual_share &&
           code->share > NEW_CODE_FACTOR * code->share_elsewhere && code->share > MIN_NEW_CODE_SHARE;
}

static double hosts_calm_probe_ns(const jsi_job *job, const jsi_peers *peers, const jsi_episode *lead) {
    double least_ns = lead->usual_probe_ns;
    uint32_t host = jsi_job_rank(job, lead->rank)->host;
    JSI_EACH_ROW (jsi_profile, profile, peers->profiles)
        if (profile->probe_ns > 0 && profile->probe_ns < least_ns && jsi_job_rank(job, profile->rank)->host == host)
            least_ns = profile->probe_ns;
    return least_ns;
}

/* A core that was slow for the whole run has no fast times to learn from, and its host's other cores stand in. */
static void blame_a_core_that_was_never_fast(const jsi_job *job, const jsi_peers *peers, jsi_finding *finding) {
    jsi_episode *lead = &finding->lead;
    double calm_ns = hosts_calm_probe_ns(job, peers, lead);
    double running_ns = lead->excess.usual_ns - jsi_clamp(lead->figures.asleep_ns, 0, lead->excess.usual_ns);
    if (lead->usual_probe_ns <= JSI_NEVER_FAST * calm_ns ||
        lead->excess_ns >= running_ns * (lead->figures.probe_ns / calm_ns - 1))
        return;
    lead->usual_probe_ns = calm_ns;
    finding->cause = JSI_CAUSE_SLOW_CPU;
}

/* Whether the function belongs to another fault on the rank at the time, and so says nothing of the core. */
static bool is_anothers_code(const jsi_findings *findings, const jsi_finding *finding) {
    const jsi_episode *lead = &finding->lead;
    JSI_EACH (other, findings->faults)
        if (other->lead.sign != JSI_SIGN_SLOW_CORE && other->code.frame &&
            other->code.frame->function_key == finding->code.frame->function_key &&
            jsi_rank_set_has(&other->ranks, lead->rank) &&
            jsi_overlap(lead->begin_ns, lead->end_ns, other->lead.begin_ns, other->lead.end_ns) > 0)
            return true;
    return false;
}

/* Counted instructions need no such help. */
static void settle_cause(const jsi_job *job, const jsi_peers *peers, const jsi_findings *findings,
                         jsi_finding *finding) {
    bool open = finding->lead.usual_instructions == 0;
    if (open && finding->cause == JSI_CAUSE_SLOW_CPU && jsi_shows_new_code(finding) &&
        !is_anothers_code(findings, finding))
        finding->cause = finding->lead.standing ? JSI_CAUSE_IMBALANCE : JSI_CAUSE_SLOW_CODE;
    else if (open && finding->cause == JSI_CAUSE_SLOW_CODE && !jsi_shows_new_code(finding))
        blame_a_core_that_was_never_fast(job, peers, finding);
    if (finding->cause == JSI_CAUSE_SLOW_CPU) finding->code = (jsi_blamed_code){0};
}

static void name_all_code(jsi_job *job, const jsi_peers *peers, jsi_findings *findings) {
    pass_context context = {.findings = findings};
    choose_ranks(job, peers, &context);
    jsi_table paths = JSI_KEYED(path_row, merge_paths);
    jsi_run_pass(job, &(jsi_pass){"Comparing stacks", JSI_WANT(SAMPLE), map_rank, &context, .takes = takes}, &paths, 1);
    for (uint32_t i = 0; i < findings->faults.count; i++) name_code(job, &paths, &findings->faults.items[i], i);
    jsi_table_free(&paths);
    jsi_rank_set_free(&context.ranks);
}

void jsi_find_code(jsi_job *job, const jsi_peers *peers, jsi_findings *findings) {
    name_all_code(job, peers, findings);
    JSI_EACH (finding, findings->faults) settle_cause(job, peers, findings, finding);
}

/* Code that lives on a shared cache can feel a neighbour far more than the probe does. So where the same code took
 * longer for just the time that the probe did, all of it is the core's. */
static void give_work_to_the_core(jsi_findings *findings, jsi_finding *work) {
    jsi_episode *lead = &work->lead;
    if (!lead->with_core || lead->doubtful || lead->usual_instructions > 0 || work->cause != JSI_CAUSE_SLOW_CODE ||
        work->code.samples < MIN_USUAL_SAMPLES || work->code.share > GROWN_FACTOR * work->code.usual_share)
        return;
    double core_ns = JSI_MAX(lead->excess.by_sign[JSI_SIGN_SLOW_CORE], 0);
    work->cause = JSI_CAUSE_SLOW_CPU;
    lead->excess_ns += core_ns;
    lead->own_loss_ns += core_ns;
    JSI_EACH (other, findings->faults)
        other->is_part_of_another |= other->lead.sign == JSI_SIGN_SLOW_CORE && other->lead.rank == lead->rank &&
                                     jsi_rank_set_size(&other->ranks) == 1 && jsi_goes_with(lead, &other->lead);
}

static bool is_borne_out(const jsi_finding *finding, const void *context) {
    (void)context;
    if (finding->is_part_of_another) return false;
    return !finding->lead.doubtful || finding->cause == JSI_CAUSE_DEVICE || jsi_shows_new_code(finding);
}

void jsi_settle_doubts(jsi_job *job, const jsi_peers *peers, jsi_findings *findings) {
    bool any = false;
    JSI_EACH (finding, findings->faults) any |= finding->lead.doubtful || finding->lead.with_core;
    if (!any) return;
    name_all_code(job, peers, findings);
    JSI_EACH (finding, findings->faults) give_work_to_the_core(findings, finding);
    jsi_keep_findings(findings, is_borne_out, NULL);
}
