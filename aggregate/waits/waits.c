#include "aggregate/waits/waits.h"

#include "aggregate/waits/open_calls.h"
#include "aggregate/waits/traced.h"
#include "aggregate/waits/untraced.h"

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

/* ---- Waits ---- */

static jsi_named_wait name_wait(const jsi_job *job, const jsi_wait *wait, const code_profile *profile) {
    jsi_named_wait row = {wait->pattern,
                          wait->rank,
                          wait->late_rank,
                          wait->estimated,
                          wait->time_ns,
                          wait->traced_ns,
                          jsi_site_named(job, wait->site),
                          .late_call = jsi_site_named(job, wait->late_site)};
    const owner_weight *owner =
        jsi_table_find(&profile->owners, jsi_place_key((uint64_t)wait->late_rank, wait->late_site));
    double all_ns = owner ? owner->computing_ns + owner->in_mpi_ns : 0;
    if (!owner || all_ns == 0) return row;
    row.late_code.known = true;
    row.late_code.frame = owner->heaviest ? owner->heaviest->frame : NULL;
    row.late_code.share = owner->heaviest ? owner->heaviest->weight_ns / all_ns : 0;
    row.late_code.in_mpi_share = owner->in_mpi_ns / all_ns;
    return row;
}

static void list_waits(const jsi_job *job, const jsi_wait_tables *found, jsi_extent extent, double all_ns,
                       jsi_table *all_waits, jsi_waits *result) {
    result->sums = jsi_sum_waits(job, found, extent, all_ns, all_waits);
    result->wait_share = result->sums.wait_ns / all_ns;
    if (!(all_ns > 0)) result->sums.wait_ns = NAN;
    code_profile late_code = profile_of(job, &found->late_code);
    JSI_EACH (wait, result->sums.longest) JSI_APPEND(job, result->waits, name_wait(job, wait, &late_code));
    free_profile(&late_code);
}

/* ---- The critical path ---- */

static void finish_path(jsi_path_rows *rows, double path_ns) {
    JSI_KEEP_IF(row, *rows, row->time_ns > 0);
    JSI_EACH (row, *rows) row->share = row->time_ns / path_ns;
    JSI_SORT_WORST_FIRST(*rows, time_ns);
}

/* The trace gives each rank's computing on the path, and its samples share that out. */
static void list_path(const jsi_job *job, const jsi_wait_tables *found, jsi_waits *result) {
    code_profile profile = profile_of(job, &found->path_code);
    double path_ns = 0;
    JSI_EACH_ROW (jsi_path_part, part, found->path) {
        const owner_weight *sampled = jsi_table_find(&profile.owners, part->key);
        uint32_t rank = (uint32_t)part->key;
        path_ns += part->time_ns;
        if (!jsi_job_rank(job, rank)->in_scope) continue;
        JSI_APPEND(job, result->critical_ranks, (jsi_path_row){rank, .time_ns = part->time_ns});
        JSI_APPEND(job, result->critical_path, (jsi_path_row){rank, true, .time_ns = part->time_ns - part->useful_ns});
        if (!sampled || !sampled->heaviest)
            JSI_APPEND(job, result->critical_path, (jsi_path_row){rank, .time_ns = part->useful_ns});
    }
    JSI_EACH_ROW (function_weight, function, profile.functions) {
        const jsi_path_part *part = jsi_table_find(&found->path, function->owner);
        const owner_weight *sampled = jsi_table_find(&profile.owners, function->owner);
        if (part && jsi_job_rank(job, (uint32_t)part->key)->in_scope)
            JSI_APPEND(job, result->critical_path,
                       (jsi_path_row){(uint32_t)part->key, .frame = function->frame,
                                      .time_ns = part->useful_ns * function->weight_ns / sampled->computing_ns});
    }
    finish_path(&result->critical_path, path_ns);
    finish_path(&result->critical_ranks, path_ns);
    free_profile(&profile);
}

static void warn_of_gaps(const jsi_job *job, const jsi_coverage *coverage, const jsi_matching *matching) {
    const jsi_match_counts *counts = &matching->counts;
    uint64_t lone = counts->unmatched_sends + counts->unmatched_receives + counts->unmatched_collectives;
    if (coverage->whole && lone) JSI_WARN(job, UNMATCHED_ENDS, .number = (double)lone);
    if (counts->early_receives) JSI_WARN(job, EARLY_RECEIVES, .number = (double)counts->early_receives);
    if (!matching->sites.count && job->rank_count > 1) JSI_WARN(job, NOTHING_TRACED);
}

/* A trace cannot tell time in which measuring was stopped from time in MPI, so a path through it would be false. */
static void drop_path_across_stops(const jsi_job *job, const jsi_coverage *coverage, jsi_wait_tables *found) {
    const double least_measured_share = 0.97;
    JSI_EACH_ROW (jsi_rank_coverage, covered, coverage->ranks) {
        const jsi_rank *rank = jsi_job_rank(job, (uint32_t)covered->key);
        double span_ns =
            jsi_overlap((double)rank->start_ns, (double)rank->end_ns, (double)job->from_ns, (double)job->until_ns);
        if ((double)covered->wall_ns >= least_measured_share * span_ns) continue;
        jsi_table_clear(&found->path);
        JSI_WARN(job, PATH_ACROSS_STOPS);
        return;
    }
}

const jsi_waits *jsi_find_waits(const jsi_job *job, jsi_extent extent, jsi_table *all_waits, jsi_error *error) {
    const jsi_coverage *coverage = jsi_coverage_of(job, true);
    jsi_wait_tables found = jsi_wait_tables_new(job->workers);
    jsi_waits *result = NULL;
    if (jsi_find_traced_waits(job, coverage, &found, error)) {
        job = found.matching.job;
        if (coverage->whole)
            drop_path_across_stops(job, coverage, &found);
        else
            jsi_estimate_waits(job, &found);
        jsi_add_open_waits(job, &found);
        double all_ns = 0;
        JSI_EACH_ROW (jsi_rank_coverage, rank, coverage->ranks)
            all_ns += jsi_job_rank(job, (uint32_t)rank->key)->in_scope ? (double)rank->wall_ns : 0;
        result = JSI_RESULT(job, jsi_waits);
        *result = (jsi_waits){job, !coverage->whole, .matching = found.matching.counts};
        list_waits(job, &found, extent, all_ns, all_waits, result);
        list_path(job, &found, result);
        warn_of_gaps(job, coverage, &found.matching);
    }
    return jsi_wait_tables_close(&found, result ? error : NULL) ? result : NULL;
}
