#include "aggregate/waits/sums.h"

#include <math.h>

/* A large job has a row for each rank at each site. The sums by site and by pattern count them all. Where not all
 * can be listed, a brief result has only a few more than any view shows. */
enum { MAX_WAITS = 10000, BRIEF_WAITS = 50 };
/* More than the label of a set of ranks can show. */
enum { MAX_RANGES = 32 };

typedef enum { BY_PATTERN, BY_SITE, BY_CULPRIT, BY_CULPRIT_HOST, GROUPINGS } grouping;

typedef struct {
    uint64_t key;
    jsi_wait latest;
    double time_ns;
    bool estimated;
    jsi_rank_set ranks, late_ranks;
} wait_sum;

typedef struct {
    const jsi_job *job;
    const jsi_wait_findings *findings;
    jsi_table traced, joined; /* the present rank's waits, with and without regard to the late site */
    jsi_table sums[GROUPINGS];
    jsi_table longest;
    jsi_wait shortest; /* no wait after this one can be among the longest */
    uint64_t count;
    double waited_ns;
} summing;

/* ---- Adding up ---- */

static int longest_first(const void *left, const void *right) {
    const jsi_wait *a = left, *b = right;
    return a->time_ns != b->time_ns ? JSI_ORDER(b->time_ns, a->time_ns) : JSI_ORDER(a->key, b->key);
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

static uint64_t group_of(const jsi_job *job, const jsi_wait *wait, grouping by) {
    if (by == BY_CULPRIT_HOST) return late_rank_of(job, wait) ? late_rank_of(job, wait)->host : UINT64_MAX;
    return by == BY_CULPRIT ? (uint64_t)wait->late_rank : wait->pattern + (by == BY_SITE ? wait->site : 0);
}

/* Ranks come in order. Of those that the label will not show only the number matters, so they lengthen the last range.
 */
static void add_waiting_rank(wait_sum *sum, uint32_t rank) {
    if (sum->ranks.count && sum->latest.rank == rank) return;
    if (sum->ranks.count == MAX_RANGES)
        sum->ranks.items[MAX_RANGES - 1].last++;
    else
        jsi_need(jsi_rank_set_add(&sum->ranks, rank, rank));
}

static void count_wait(summing *work, const jsi_wait *wait) {
    work->count++;
    work->waited_ns += wait->time_ns;
    if (longest_first(wait, &work->shortest) < 0) jsi_table_add(&work->longest, wait, 1);
    if (work->longest.count / 2 == MAX_WAITS) drop_short_waits(work);
    for (grouping by = 0; by < GROUPINGS; by++) {
        wait_sum *sum = jsi_table_row(&work->sums[by], group_of(work->job, wait, by));
        add_waiting_rank(sum, wait->rank);
        sum->latest = *wait;
        sum->time_ns += wait->time_ns;
        sum->estimated |= wait->estimated;
        if (by == BY_CULPRIT_HOST && wait->late_rank >= 0)
            jsi_need(jsi_rank_set_add(&sum->late_ranks, (uint32_t)wait->late_rank, (uint32_t)wait->late_rank));
    }
}

static void join_traced_wait(summing *work, jsi_wait wait) {
    if (work->findings->estimated) {
        const jsi_wait_scale *scale = jsi_table_find(&work->findings->scales, jsi_place_key(wait.rank, wait.site));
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
    for (const jsi_sorted_wait *row; (row = jsi_sorter_next(work->findings->waits));) {
        if (row->wait.rank != rank) end_rank(work);
        rank = row->wait.rank;
        if (work->job->rank_count > 1 && jsi_job_rank(work->job, rank)->in_scope)
            jsi_table_add(row->wait.estimated ? &work->joined : &work->traced, &row->wait, 1);
    }
    end_rank(work);
    drop_short_waits(work);
}

/* ---- The report ---- */

json_t *jsi_json_late_rank(int64_t rank) { return rank >= 0 ? json_integer(rank) : json_null(); }
json_t *jsi_json_basis(bool estimated) { return json_string(estimated ? "estimated" : "traced"); }

static json_t *sum_json(const jsi_job *job, const wait_sum *sum, grouping by, double all_ns) {
    json_t *row = by == BY_SITE ? jsi_json_site(job, sum->latest.site) : json_object();
    if (by == BY_CULPRIT) {
        jsi_set(row, "rank", jsi_json_late_rank(sum->latest.late_rank));
    } else if (by == BY_CULPRIT_HOST) {
        const jsi_rank *late = late_rank_of(job, &sum->latest);
        jsi_set(row, "host", jsi_json_text(late ? jsi_host_name(job, late) : NULL));
        jsi_set(row, "late_ranks", jsi_json_text(late ? jsi_rank_set_label(&sum->late_ranks).text : NULL));
    } else {
        jsi_set(row, "pattern", json_string(jsi_pattern_name(sum->latest.pattern)));
    }
    jsi_set(row, "time_s", jsi_json_seconds(sum->time_ns));
    jsi_set(row, "share", jsi_json_number(sum->time_ns / all_ns));
    jsi_set(row, "basis", jsi_json_basis(sum->estimated));
    jsi_set(row, "waiting_ranks", jsi_json_text(jsi_rank_set_label(&sum->ranks).text));
    return row;
}

/* Frees the sums. */
static json_t *list_json(summing *work, grouping by, double all_ns) {
    json_t *rows = json_array();
    JSI_EACH_ROW (wait_sum, sum, work->sums[by]) {
        jsi_append(rows, sum_json(work->job, sum, by, all_ns));
        jsi_rank_set_free(&sum->ranks);
        jsi_rank_set_free(&sum->late_ranks);
    }
    jsi_sort_worst_first(rows, "time_s");
    jsi_table_free(&work->sums[by]);
    return rows;
}

/* Gives every process the first one's, in place of its own. */
static json_t *share_json(const jsi_workers *workers, json_t *own) {
    if (workers->processes == 1) return own;
    jsi_buffer text = {0};
    if (workers->process == 0) {
        jsi_need((text.items = (uint8_t *)json_dumps(own, JSON_COMPACT)));
        text.count = text.capacity = strlen((char *)text.items);
    }
    jsi_workers_gather(workers, &text);
    if (workers->process != 0) {
        json_decref(own);
        jsi_need((own = json_loadb((char *)text.items, text.count, 0, NULL)));
    }
    free(text.items);
    return own;
}

jsi_wait_sums jsi_sum_waits(const jsi_job *job, const jsi_wait_findings *findings, jsi_extent extent, double all_ns) {
    static const char *const lists[GROUPINGS] = {"patterns", "sites", "culprits", "culprit_hosts"};
    summing work = {job, findings, jsi_wait_table(), jsi_wait_table(), .longest = JSI_LIST(jsi_wait)};
    for (grouping by = 0; by < GROUPINGS; by++) work.sums[by] = JSI_KEYED(wait_sum, jsi_keep_first);
    read_waits(&work);
    if (extent == JSI_BRIEF && work.count > MAX_WAITS) work.longest.count = BRIEF_WAITS;

    json_t *report = json_object();
    jsi_set(report, "wait_s", jsi_json_seconds(all_ns > 0 ? work.waited_ns : NAN));
    jsi_set(report, "wait_share", jsi_json_number(work.waited_ns / all_ns));
    jsi_set(report, "waits", json_null());
    jsi_set(report, "unlisted_waits", jsi_json_count(work.count - work.longest.count));
    for (grouping by = 0; by < GROUPINGS; by++) jsi_set(report, lists[by], list_json(&work, by, all_ns));
    jsi_share_table(job->workers, &work.longest);
    return (jsi_wait_sums){work.longest, share_json(job->workers, report)};
}
