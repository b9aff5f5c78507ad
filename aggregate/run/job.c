#include "aggregate/run/job.h"

#include "aggregate/parallel/gather.h"
#include "aggregate/run/names.h"
#include "base/text.h"

const jsi_rank *jsi_job_rank(const jsi_job *job, uint32_t rank) {
    if (rank < job->ranks.count && job->ranks.items[rank].rank == rank) return &job->ranks.items[rank];
    return bsearch(&rank, job->ranks.items, job->ranks.count, sizeof *job->ranks.items, jsi_by_rank);
}

void jsi_add_in_scope(jsi_rank_set *set, const jsi_scope *scope, uint32_t first, uint32_t last) {
    if (!scope->ranks.count) jsi_need(jsi_rank_set_add(set, first, last));
    JSI_EACH (range, scope->ranks)
        if (range->first <= last && range->last >= first)
            jsi_need(jsi_rank_set_add(set, JSI_MAX(first, range->first), JSI_MIN(last, range->last)));
}

jsi_rank_set jsi_missing_ranks(const jsi_job *job) {
    jsi_rank_set missing = {0};
    uint32_t expected = 0;
    for (size_t i = 0; i <= job->ranks.count; i++) {
        uint32_t next = i < job->ranks.count ? job->ranks.items[i].rank : job->rank_count;
        if (next > expected) jsi_add_in_scope(&missing, job->scope, expected, next - 1);
        expected = next + 1;
    }
    return missing;
}

const char *jsi_job_attribute(const jsi_job *job, const char *key) {
    const jsi_job_attribute_row *row = jsi_table_find(&job->attributes, jsi_hash_text(key, 0));
    return row ? jsi_job_text(job, row->value) : NULL;
}

bool jsi_job_ran_with(const jsi_job *job, const char *flag) {
    const char *text = jsi_job_attribute(job, flag);
    bool on = false;
    return text && jsi_parse_switch(text, &on, NULL) && on;
}

const char *jsi_job_counter(const jsi_job *job, size_t counter) {
    char key[sizeof JSI_KEY_COUNTER + 1];
    bool possible = counter < JSI_MAX_COUNTERS && jsi_print(key, sizeof key, JSI_KEY_COUNTER "%zu", counter);
    return possible ? jsi_job_attribute(job, key) : NULL;
}

bool jsi_job_switch_is_off(const jsi_job *job, const char *flag) {
    const char *text = jsi_job_attribute(job, flag);
    bool on;
    return text && jsi_parse_switch(text, &on, NULL) && !on;
}

const char *jsi_job_text(const jsi_job *job, uint64_t key) {
    const char *text = jsi_catalog_text(job->catalog, key);
    return text ? text : JSI_UNKNOWN_NAME;
}

bool jsi_all_ended_in_order(const jsi_job *job) {
    JSI_EACH (rank, job->ranks)
        if (!jsi_is_orderly(rank->ending)) return false;
    return true;
}

const char *jsi_ending_name(jsi_ending ending) {
    static const char *const names[] = {"unknown", "finalized", "exited", "aborted", "signalled", "missing"};
    return names[ending];
}
