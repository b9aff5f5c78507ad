#include "aggregate/run/result.h"

/* More than anyone reads. A thousand hosts can each have something of their own to say. */
enum { MAX_WARNINGS = 50 };
/* A chunk can claim millions of ranks, so those without data get rows only in proportion to those with. */
enum { ROWS_PER_RANK = 16, ROWS_ANYWAY = 4096 };

void *jsi_keep(const jsi_job *job, void *block) {
    if (block) jsi_map_keep(&job->work->kept, (uintptr_t)block, block);
    return block;
}

jsi_rank_set jsi_keep_ranks(const jsi_job *job, jsi_rank_set ranks) {
    jsi_keep(job, ranks.items);
    return ranks;
}

jsi_rank_set jsi_join_ranks(const jsi_job *job, const jsi_rank_set *a, const jsi_rank_set *b) {
    jsi_rank_set both = {0};
    JSI_EACH (range, *a) jsi_need(jsi_rank_set_add(&both, range->first, range->last));
    JSI_EACH (range, *b) jsi_need(jsi_rank_set_add(&both, range->first, range->last));
    return jsi_keep_ranks(job, both);
}

jsi_rank_set jsi_copy_ranks(const jsi_job *job, const jsi_rank_set *ranks) {
    return jsi_join_ranks(job, ranks, &(jsi_rank_set){0});
}

void *jsi_take_rows(const jsi_job *job, jsi_table *table) {
    void *rows = jsi_keep(job, table->items);
    table->items = NULL;
    jsi_table_free(table);
    return rows;
}

void jsi_make_room(const jsi_job *job, void *items, size_t *capacity, size_t wanted, size_t item_bytes) {
    if (wanted <= *capacity) return;
    void *block;
    memcpy(&block, items, sizeof block);
    if (block) jsi_map_remove(&job->work->kept, (uintptr_t)block);
    jsi_need(jsi_array_reserve(&block, capacity, wanted, item_bytes));
    memcpy(items, &block, sizeof block);
    jsi_keep(job, block);
}

typedef struct {
    double value;
    size_t position;
} sort_key;

static int worst_first(const void *left, const void *right) {
    const sort_key *a = left, *b = right;
    return a->value != b->value ? JSI_ORDER(b->value, a->value) : JSI_ORDER(a->position, b->position);
}

void jsi_sort_worst_first(void *items, size_t count, size_t item_bytes, const double *first_value) {
    sort_key *keys = JSI_NEW(sort_key, count);
    char *copy = memcpy(jsi_allocate(count, item_bytes), items, count * item_bytes);
    for (size_t i = 0; i < count; i++) {
        double value = first_value[i * item_bytes / sizeof value];
        keys[i] = (sort_key){isnan(value) ? -INFINITY : value, i};
    }
    qsort(keys, count, sizeof *keys, worst_first);
    for (size_t i = 0; i < count; i++)
        memcpy((char *)items + i * item_bytes, copy + keys[i].position * item_bytes, item_bytes);
    free(copy);
    free(keys);
}

static bool is_same(const jsi_warning *a, const jsi_warning *b) {
    return a->kind == b->kind && a->text == b->text && a->number == b->number &&
           strcmp(jsi_rank_set_label(&a->ranks).text, jsi_rank_set_label(&b->ranks).text) == 0;
}

void jsi_warn(const jsi_job *job, jsi_warning warning) {
    jsi_warnings *all = &job->work->warnings;
    if (all->count > MAX_WARNINGS) return;
    if (warning.text) warning.text = jsi_job_text(job, jsi_catalog_add_text(job->catalog, warning.text));
    JSI_EACH (known, *all)
        if (is_same(known, &warning)) return;
    warning.ranks = jsi_copy_ranks(job, &warning.ranks);
    if (all->count == MAX_WARNINGS) warning = (jsi_warning){.kind = JSI_WARN_MORE};
    JSI_APPEND(job, *all, warning);
}

void jsi_warn_of_ranks(const jsi_job *job, jsi_warning_kind kind, jsi_rank_set *ranks) {
    if (ranks->count) jsi_warn(job, (jsi_warning){kind, .ranks = *ranks});
    jsi_rank_set_free(ranks);
}

jsi_rank_set jsi_listed_ranks(const jsi_job *job) {
    jsi_rank_set listed = {0};
    jsi_add_in_scope(&listed, job->scope, 0, job->rank_count - 1);
    if (jsi_rank_set_size(&listed) > ROWS_ANYWAY + ROWS_PER_RANK * job->ranks.count) {
        JSI_WARN(job, UNLISTED_RANKS);
        listed.count = 0;
        JSI_EACH (rank, job->ranks)
            if (rank->in_scope) jsi_add_rank(&listed, rank->rank);
    }
    return jsi_keep_ranks(job, listed);
}

void jsi_keep_table(const jsi_job *job, const jsi_table *table) {
    jsi_keep(job, table->items);
    jsi_keep(job, table->positions.entries);
}

bool jsi_is_new_result(const jsi_job *job, void **result, size_t size, uintptr_t owner) {
    if ((*result = jsi_map_find(&job->work->shared_results, owner))) return false;
    jsi_map_keep(&job->work->shared_results, owner, *result = jsi_keep(job, jsi_allocate(1, size)));
    return true;
}
