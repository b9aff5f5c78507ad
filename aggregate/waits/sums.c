#include "aggregate/waits/sums.h"

/* A large job has a row for each rank at each site. The sums by site and by pattern count them all. Where not all
 * can be listed, a brief result has only a few more than any view shows. */
enum { MAX_WAITS = 10000, BRIEF_WAITS = 50 };
/* More than the label of a set of ranks can show. */
enum { MAX_RANGES = 32 };

typedef struct {
    uint64_t key;
    jsi_wait latest;
    double time_ns;
    bool estimated;
    jsi_rank_set ranks, late_ranks;
} wait_sum;

typedef struct {
    const jsi_job *job;
    const jsi_wait_tables *found;
    jsi_table traced, joined; /* the present rank's waits, with and without regard to the late site */
    jsi_table sums[JSI_WAIT_GROUPINGS];
    jsi_table longest;
    jsi_wait shortest; /* no wait after this one can be among the longest */
    uint64_t count;
    double waited_ns;
    jsi_table *all_waits;
} summing;

static int longest_first(const void *left, const void *right) {
    const jsi_wait *a = left, *b = right;
    if (a->time_ns != b->time_ns) return JSI_ORDER(b->time_ns, a->time_ns);
    return a->rank != b->rank ? JSI_ORDER(a->rank, b->rank) : JSI_ORDER(a->key, b->key);
}

static void drop_short_waits(summing *work) {
    jsi_table_sort(&work->longest, longest_first);
    if (work->longest.count <= MAX_WAITS) return;
    work->longest.count = MAX_WAITS;
    work->shortest = *(jsi_wait *)jsi_table_at(&work->longest, MAX_WAITS - 1);
}

static const jsi_rank *late_rank_of(const jsi_job *job, const jsi_wait *wait) {
    return wait->late_rank >= 0 ? jsi_job_rank(job, (uint32_t)wait->late_rank) : NULL;
}

static uint64_t group_of(const jsi_job *job, const jsi_wait *wait, jsi_wait_grouping by) {
    if (by == JSI_BY_CULPRIT_HOST) return late_rank_of(job, wait) ? late_rank_of(job, wait)->host : UINT64_MAX;
    return by == JSI_BY_CULPRIT ? (uint64_t)wait->late_rank : wait->pattern + (by == JSI_BY_SITE ? wait->site : 0);
}

/* Ranks come in order. Of those that the label will not show only the number matters, so they lengthen the last range.
 */
static void add_waiting_rank(wait_sum *sum, uint32_t rank) {
    if (sum->ranks.count && sum->latest.rank == rank) return;
    if (sum->ranks.count == MAX_RANGES)
        sum->ranks.items[MAX_RANGES - 1].last++;
    else
        jsi_add_rank(&sum->ranks, rank);
}

static void count_wait(summing *work, const jsi_wait *wait) {
    if (work->all_waits) jsi_table_add(work->all_waits, wait, 1);
    work->count++;
    work->waited_ns += wait->time_ns;
    if (longest_first(wait, &work->shortest) < 0) jsi_table_add(&work->longest, wait, 1);
    if (work->longest.count / 2 == MAX_WAITS) drop_short_waits(work);
    for (jsi_wait_grouping by = 0; by < JSI_WAIT_GROUPINGS; by++) {
        wait_sum *sum = jsi_table_row(&work->sums[by], group_of(work->job, wait, by));
        add_waiting_rank(sum, wait->rank);
        sum->latest = *wait;
        sum->time_ns += wait->time_ns;
        sum->estimated |= wait->estimated;
        if (by == JSI_BY_CULPRIT_HOST && wait->late_rank >= 0)
            jsi_add_rank(&sum->late_ranks, (uint32_t)wait->late_rank);
    }
}

static void join_traced_wait(summing *work, jsi_wait wait) {
    if (work->found->estimated) {
        const jsi_wait_scale *scale = jsi_table_find(&work->found->scales, jsi_place_key(wait.rank, wait.site));
        if (!scale) return;
        wait.time_ns *= scale->factor;
        wait.estimated = scale->estimated != 0;
    }
    jsi_add_wait(&work->joined, wait, false);
}

/* Emptying a table takes time for all the room that it has, and one rank may need far more than the others. */
static void end_rank(summing *work) {
    JSI_EACH_ROW (jsi_wait, wait, work->traced) join_traced_wait(work, *wait);
    JSI_EACH_ROW (jsi_wait, wait, work->joined) count_wait(work, wait);
    jsi_table_free(&work->traced);
    jsi_table_free(&work->joined);
}

static void read_waits(summing *work) {
    uint32_t rank = 0;
    for (const jsi_sorted_wait *row; (row = jsi_sorter_next(work->found->waits));) {
        if (row->wait.rank != rank) end_rank(work);
        rank = row->wait.rank;
        if (work->job->rank_count > 1 && jsi_job_rank(work->job, rank)->in_scope)
            jsi_table_add(row->wait.estimated ? &work->joined : &work->traced, &row->wait, 1);
    }
    end_rank(work);
    drop_short_waits(work);
}

static void list_sums(summing *work, jsi_wait_grouping by, double all_ns, jsi_wait_sums *all) {
    jsi_table rows = JSI_LIST(jsi_wait_sum);
    JSI_EACH_ROW (wait_sum, sum, work->sums[by]) {
        *(jsi_wait_sum *)jsi_table_append(&rows) = (jsi_wait_sum){sum->latest.pattern,
                                                                  sum->latest.late_rank,
                                                                  sum->latest.site,
                                                                  sum->time_ns,
                                                                  sum->time_ns / all_ns,
                                                                  sum->estimated,
                                                                  jsi_rank_set_label(&sum->ranks),
                                                                  jsi_rank_set_label(&sum->late_ranks)};
        jsi_rank_set_free(&sum->ranks);
        jsi_rank_set_free(&sum->late_ranks);
    }
    jsi_table_free(&work->sums[by]);
    jsi_share_table(work->job->workers, &rows);
    JSI_TAKE_ROWS(work->job, all->by[by], rows);
    JSI_SORT_WORST_FIRST(all->by[by], time_ns);
}

/* Only the first process has read the waits. */
static jsi_wait_sums shared_totals(const summing *work) {
    jsi_table own = JSI_LIST(jsi_wait_sums);
    jsi_table_add(&own, &(jsi_wait_sums){work->waited_ns, .unlisted_waits = work->count - work->longest.count},
                  work->job->workers->process == 0);
    jsi_share_table(work->job->workers, &own);
    jsi_wait_sums totals = *(jsi_wait_sums *)own.items;
    jsi_table_free(&own);
    return totals;
}

jsi_wait_sums jsi_sum_waits(const jsi_job *job, const jsi_wait_tables *found, jsi_extent extent, double all_ns,
                            jsi_table *all_waits) {
    summing work = {
        job, found, jsi_wait_table(), jsi_wait_table(), .longest = JSI_LIST(jsi_wait), .all_waits = all_waits};
    for (jsi_wait_grouping by = 0; by < JSI_WAIT_GROUPINGS; by++) work.sums[by] = JSI_KEYED(wait_sum, jsi_keep_first);
    read_waits(&work);
    if (extent == JSI_BRIEF && work.count > MAX_WAITS) work.longest.count = BRIEF_WAITS;
    jsi_wait_sums all = shared_totals(&work);
    for (jsi_wait_grouping by = 0; by < JSI_WAIT_GROUPINGS; by++) list_sums(&work, by, all_ns, &all);
    jsi_share_table(job->workers, &work.longest);
    JSI_TAKE_ROWS(job, all.longest, work.longest);
    return all;
}
