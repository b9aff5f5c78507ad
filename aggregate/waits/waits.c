#include "aggregate/waits/waits.h"

#include "aggregate/run/warnings.h"
#include "aggregate/waits/sums.h"
#include "aggregate/waits/traced.h"
#include "aggregate/waits/untraced.h"

#include <inttypes.h>
#include <math.h>

/* ---- Code ---- */

/* The samples of one owner, by function. */
typedef struct {
    uint64_t key, owner;
    const jsi_frame *frame; /* of the heaviest path; null where it has none */
    double weight_ns, path_weight_ns;
} function_weight;

typedef struct {
    uint64_t key; /* the owner */
    double computing_ns, in_mpi_ns;
    const function_weight *heaviest;
} owner_weight;

typedef struct {
    jsi_table functions, owners;
} code_profile;

static code_profile profile_of(const jsi_job *job, const jsi_table *code) {
    code_profile profile = {JSI_KEYED(function_weight, jsi_keep_first), JSI_KEYED(owner_weight, jsi_keep_first)};
    JSI_EACH_ROW (jsi_code_weight, row, *code) {
        owner_weight *owner = jsi_table_row(&profile.owners, row->owner);
        *(row->path == JSI_PATH_WHOLE ? &owner->in_mpi_ns : &owner->computing_ns) += row->weight_ns;
        if (row->path == JSI_PATH_WHOLE || row->weight_ns == 0) continue;
        const jsi_frame *frame = jsi_program_frame(job, row->path);
        function_weight *function =
            jsi_table_row(&profile.functions, jsi_hash_pair(row->owner, frame ? frame->function_key : 0));
        function->owner = row->owner;
        function->weight_ns += row->weight_ns;
        if (row->weight_ns > function->path_weight_ns) function->frame = frame;
        function->path_weight_ns = fmax(function->path_weight_ns, row->weight_ns);
    }
    JSI_EACH_ROW (function_weight, function, profile.functions) {
        owner_weight *owner = jsi_table_row(&profile.owners, function->owner);
        if (!owner->heaviest || function->weight_ns > owner->heaviest->weight_ns) owner->heaviest = function;
    }
    return profile;
}

static void free_profile(code_profile *profile) {
    jsi_table_free(&profile->functions);
    jsi_table_free(&profile->owners);
}

static json_t *frame_json(const jsi_frame *frame) {
    return json_pack("{s:o, s:o}", "function", jsi_json_text(frame ? frame->function : NULL), "location",
                     jsi_json_location(frame));
}

static json_t *late_code_json(const code_profile *profile, const jsi_wait *wait) {
    const owner_weight *owner =
        jsi_table_find(&profile->owners, jsi_place_key((uint64_t)wait->late_rank, wait->late_site));
    double all_ns = owner ? owner->computing_ns + owner->in_mpi_ns : 0;
    if (all_ns == 0) return json_null();
    json_t *code = frame_json(owner->heaviest ? owner->heaviest->frame : NULL);
    jsi_set(code, "share", jsi_json_number(owner->heaviest ? owner->heaviest->weight_ns / all_ns : 0));
    jsi_set(code, "in_mpi_share", jsi_json_number(owner->in_mpi_ns / all_ns));
    return code;
}

/* ---- Waits ---- */

static json_t *wait_json(const jsi_job *job, const jsi_wait *wait, const code_profile *late_code) {
    json_t *row = json_pack("{s:s, s:I, s:o, s:o, s:o}", "pattern", jsi_pattern_name(wait->pattern), "rank",
                            (json_int_t)wait->rank, "caused_by", jsi_json_late_rank(wait->late_rank), "time_s",
                            jsi_json_seconds(wait->time_ns), "basis", jsi_json_basis(wait->estimated));
    json_object_update_new(row, jsi_json_site(job, wait->site));
    jsi_set(row, "traced_s", jsi_json_seconds(wait->traced_ns));
    jsi_set(row, "late_call", wait->late_site ? jsi_json_site(job, wait->late_site) : json_null());
    jsi_set(row, "late_code", late_code_json(late_code, wait));
    return row;
}

static void describe_waits(json_t *result, const jsi_job *job, const jsi_wait_findings *findings, jsi_extent extent,
                           double all_ns) {
    jsi_wait_sums sums = jsi_sum_waits(job, findings, extent, all_ns);
    code_profile late_code = profile_of(job, &findings->late_code);
    json_t *rows = json_array();
    JSI_EACH_ROW (jsi_wait, wait, sums.longest) jsi_append(rows, wait_json(job, wait, &late_code));
    json_object_update_new(result, sums.report);
    jsi_set(result, "waits", rows);
    free_profile(&late_code);
    jsi_table_free(&sums.longest);
}

/* ---- The critical path ---- */

static void add_path_row(json_t *rows, json_t *row, uint64_t rank, double time_ns, double path_ns, bool estimated) {
    jsi_set(row, "rank", jsi_json_count(rank));
    jsi_set(row, "time_s", jsi_json_seconds(time_ns));
    jsi_set(row, "share", jsi_json_number(time_ns / path_ns));
    jsi_set(row, "basis", jsi_json_basis(estimated));
    if (time_ns > 0) json_array_append(rows, row);
    json_decref(row);
}

/* The trace gives each rank's computing on the path, and its samples share that out. */
static void describe_path(json_t *result, const jsi_job *job, const jsi_wait_findings *findings, bool estimated) {
    code_profile profile = profile_of(job, &findings->path_code);
    json_t *by_function = json_array(), *by_ranks = json_array();
    double path_ns = 0;
    JSI_EACH_ROW (jsi_path_part, part, findings->path) path_ns += part->time_ns;
    JSI_EACH_ROW (jsi_path_part, part, findings->path) {
        const owner_weight *sampled = jsi_table_find(&profile.owners, part->key);
        if (!jsi_job_rank(job, (uint32_t)part->key)->in_scope) continue;
        add_path_row(by_ranks, json_object(), part->key, part->time_ns, path_ns, estimated);
        add_path_row(by_function, json_pack("{s:s, s:n}", "function", "(MPI)", "location"), part->key,
                     part->time_ns - part->useful_ns, path_ns, estimated);
        if (!sampled || !sampled->heaviest)
            add_path_row(by_function, frame_json(NULL), part->key, part->useful_ns, path_ns, estimated);
    }
    JSI_EACH_ROW (function_weight, function, profile.functions) {
        const jsi_path_part *part = jsi_table_find(&findings->path, function->owner);
        const owner_weight *sampled = jsi_table_find(&profile.owners, function->owner);
        if (part && jsi_job_rank(job, (uint32_t)part->key)->in_scope)
            add_path_row(by_function, frame_json(function->frame), part->key,
                         part->useful_ns * function->weight_ns / sampled->computing_ns, path_ns, estimated);
    }
    jsi_sort_worst_first(by_function, "time_s");
    jsi_sort_worst_first(by_ranks, "time_s");
    jsi_set(result, "critical_path", by_function);
    jsi_set(result, "critical_ranks", by_ranks);
    free_profile(&profile);
}

static void warn_of_gaps(jsi_job *job, const jsi_coverage *coverage, const jsi_matching *matching) {
    const jsi_match_counts *counts = &matching->counts;
    uint64_t lone = counts->lone_sends + counts->lone_receives + counts->partial_collectives;
    if (coverage->whole && lone)
        jsi_warn(job, "messages and collectives with an end missing from the trace, whose waits are left out: %" PRIu64,
                 lone);
    if (counts->early_receives)
        jsi_warn(job, "messages that seem to arrive before they are sent, even with the clocks aligned: %" PRIu64,
                 counts->early_receives);
    if (!matching->sites.count && job->rank_count > 1)
        jsi_warn(job, "no call was traced, so waiting for messages is too low where every call waits: run with jsirun "
                      "--sample-ranks=5%% or --full");
}

/* A trace cannot tell time in which measuring was stopped from time in MPI, so a path through it would be false. */
static void drop_path_across_stops(jsi_job *job, const jsi_coverage *coverage, jsi_wait_findings *findings) {
    const double least_measured_share = 0.97;
    JSI_EACH_ROW (jsi_rank_coverage, covered, coverage->ranks) {
        const jsi_rank *rank = jsi_job_rank(job, (uint32_t)covered->key);
        double span_ns =
            jsi_overlap((double)rank->start_ns, (double)rank->end_ns, (double)job->from_ns, (double)job->until_ns);
        if ((double)covered->wall_ns >= least_measured_share * span_ns) continue;
        jsi_table_clear(&findings->path);
        jsi_warn(job, "the critical path is left out, since part of the time was not measured: choose one region with "
                      "--from and --until");
        return;
    }
}

json_t *jsi_waits(jsi_job *job, jsi_extent extent, jsi_error *error) {
    jsi_coverage coverage = jsi_find_coverage(job, true);
    jsi_wait_findings findings = jsi_wait_findings_new(job->workers);
    json_t *result = NULL;
    if (jsi_find_traced_waits(job, &coverage, &findings, error)) {
        if (coverage.whole)
            drop_path_across_stops(job, &coverage, &findings);
        else
            jsi_estimate_waits(job, &findings);
        double all_ns = 0;
        JSI_EACH_ROW (jsi_rank_coverage, rank, coverage.ranks)
            all_ns += jsi_job_rank(job, (uint32_t)rank->key)->in_scope ? (double)rank->wall_ns : 0;
        result = json_pack("{s:o}", "basis", jsi_json_basis(!coverage.whole));
        jsi_set(result, "host_count", jsi_json_count(job->hosts.count));
        describe_waits(result, job, &findings, extent, all_ns);
        describe_path(result, job, &findings, !coverage.whole);
        jsi_set(result, "matching", jsi_json_match_counts(&findings.matching.counts));
        warn_of_gaps(job, &coverage, &findings.matching);
    }
    jsi_table_free(&coverage.ranks);
    if (jsi_wait_findings_close(&findings, result ? error : NULL)) return result;
    json_decref(result);
    return NULL;
}
