#include "aggregate/profile/groups.h"

#include <math.h>

/* Of groups with sampled ranks, and again of those without. Beyond it a rank joins the nearest of its kind. */
enum { MAX_GROUPS = 64 };

typedef struct {
    uint64_t key; /* jsi_edge_id */
    jsi_edge_sum first;
    double compute_ns;
} edge_row;

typedef JSI_ARRAY(const jsi_behaviour *) leaders;

static void add_epoch(jsi_member *member, jsi_table *edges, const jsi_epoch *epoch) {
    member->begin_ns = JSI_MIN(member->begin_ns, epoch->begin_ns);
    member->end_ns = JSI_MAX(member->end_ns, epoch->end_ns);
    member->wall_ns += (double)(epoch->end_ns - epoch->begin_ns);
    JSI_EACH (edge, epoch->edges) {
        if (edge->flags & JSI_EDGE_WAITING || edge->compute_ns == 0) continue;
        edge_row *row = jsi_table_row(edges, jsi_edge_id(edge));
        if (row->compute_ns == 0) row->first = *edge;
        row->compute_ns += edge->compute_ns;
    }
}

static void add_sample(jsi_member *member, const jsi_record *record) {
    const jsi_window_record *window = &record->window;
    double gap_ns = fmin((double)(window->end_ns - window->begin_ns) * (1 / window->chance - 1), JSI_LONGEST_NS);
    member->sampled |= !(record->sample.flags & JSI_SAMPLE_IN_MPI);
    member->seen_from_ns = JSI_MIN(member->seen_from_ns, jsi_minus_or_zero(window->begin_ns, (uint64_t)gap_ns));
    member->seen_until_ns = JSI_MAX(member->seen_until_ns, window->end_ns + (uint64_t)gap_ns);
}

static void describe_rank(jsi_stream *stream, jsi_table *out, const void *context) {
    (void)context;
    jsi_member member = {.rank = stream->rank->rank, .begin_ns = UINT64_MAX, .seen_from_ns = UINT64_MAX};
    jsi_table edges = JSI_KEYED(edge_row, jsi_keep_first);
    double slow_ns = 0;
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        const jsi_epoch *epoch = &record->epoch;
        if (record->type == JSI_RECORD_EPOCH) add_epoch(&member, &edges, epoch);
        if (record->type == JSI_RECORD_EPOCH && epoch->flags & (JSI_EPOCH_PROMOTED | JSI_EPOCH_UNUSUAL))
            slow_ns += (double)jsi_minus_or_zero(epoch->end_ns - epoch->begin_ns, epoch->metrics[JSI_MPI_NS]);
        if (jsi_is_sample_of(record, JSI_WINDOW_PLANNED)) add_sample(&member, record);
        if (jsi_is_sample_of(record, JSI_WINDOW_PROMOTED) && !(record->sample.flags & JSI_SAMPLE_IN_MPI))
            member.promoted_ns = slow_ns;
    }
    JSI_EACH_ROW (edge_row, edge, edges)
        jsi_behaviour_add(&member.behaviour, jsi_stream_edge_key(stream, &edge->first), edge->compute_ns);
    member.behaviour = jsi_behaviour_over(&member.behaviour, member.wall_ns);
    jsi_table_add(out, &member, 1);
    jsi_table_free(&edges);
}

static size_t nearest(const leaders *all, size_t first, const jsi_behaviour *behaviour, double *distance) {
    size_t best = first;
    *distance = INFINITY;
    for (size_t i = first; i < all->count; i++) {
        double apart = jsi_behaviour_distance(all->items[i], behaviour);
        if (apart < *distance) best = i;
        *distance = fmin(*distance, apart);
    }
    return best;
}

/* A rank that is unlike every leader so far leads a new group. Sampled ranks go first, so that each rank joins a
 * group with samples if there is one near it. */
static size_t assign_groups(const jsi_table *members) {
    leaders all = {0};
    double distance;
    JSI_EACH_ROW (jsi_member, member, *members) {
        if (!member->sampled) continue;
        nearest(&all, 0, &member->behaviour, &distance);
        if (distance >= JSI_ALIKE && all.count < MAX_GROUPS) JSI_PUSH(all, &member->behaviour);
    }
    leaders with_samples = {.count = all.count};
    JSI_EACH_ROW (jsi_member, member, *members) {
        with_samples.items = all.items;
        member->group = (uint32_t)nearest(&with_samples, 0, &member->behaviour, &distance);
        if (member->sampled || distance < JSI_ALIKE) continue;
        member->group = (uint32_t)nearest(&all, with_samples.count, &member->behaviour, &distance);
        if (distance < JSI_ALIKE || all.count == with_samples.count + MAX_GROUPS) continue;
        member->group = (uint32_t)all.count;
        JSI_PUSH(all, &member->behaviour);
    }
    free(all.items);
    return all.count;
}

static double surplus_of(const jsi_behaviour *mean, const double *sampled_sum, double sampled_count) {
    double total = 0, surplus = 0;
    for (int i = 0; i < JSI_BEHAVIOUR_PARTS; i++) {
        total += mean->part[i];
        surplus += fmax(mean->part[i] - sampled_sum[i] / fmax(sampled_count, 1), 0);
    }
    return total > 0 ? surplus / total : 0;
}

static void describe_group(jsi_group *group, uint32_t number, const jsi_grouping *grouping) {
    const jsi_table *members = &grouping->members;
    jsi_member all = {.begin_ns = UINT64_MAX, .seen_from_ns = UINT64_MAX};
    double count = 0, sum[JSI_BEHAVIOUR_PARTS] = {0}, sampled_sum[JSI_BEHAVIOUR_PARTS] = {0}, squares = 0;
    JSI_EACH_ROW (jsi_member, member, *members) {
        if (member->group != number) continue;
        count++;
        jsi_add_rank(&group->ranks, member->rank);
        double covered = grouping->reason == JSI_WINDOW_PLANNED
                             ? 1
                             : fmin(member->promoted_ns / fmax(member->busy_ns[JSI_MAIN_THREAD], 1), 1);
        for (int i = 0; i < JSI_THREAD_KINDS; i++)
            group->busy_ns[i] += member->busy_ns[i], group->covered_ns[i] += covered * member->busy_ns[i];
        for (int i = 0; i < JSI_BEHAVIOUR_PARTS; i++) sum[i] += member->behaviour.part[i];
        if (!member->sampled) continue;
        jsi_add_rank(&group->sampled, member->rank);
        for (int i = 0; i < JSI_BEHAVIOUR_PARTS; i++) sampled_sum[i] += member->behaviour.part[i];
        member->ordinal = all.ordinal++;
        all.begin_ns = JSI_MIN(all.begin_ns, member->begin_ns);
        all.end_ns = JSI_MAX(all.end_ns, member->end_ns);
        all.seen_from_ns = JSI_MIN(all.seen_from_ns, member->seen_from_ns);
        all.seen_until_ns = JSI_MAX(all.seen_until_ns, member->seen_until_ns);
    }
    for (int i = 0; i < JSI_BEHAVIOUR_PARTS; i++) all.behaviour.part[i] = (float)(sum[i] / fmax(count, 1));
    JSI_EACH_ROW (jsi_member, member, *members)
        if (member->group == number) squares += pow(jsi_behaviour_distance(&all.behaviour, &member->behaviour), 2);
    group->spread = sqrt(squares / fmax(count, 1));
    group->surplus = surplus_of(&all.behaviour, sampled_sum, all.ordinal);
    if (grouping->reason == JSI_WINDOW_PROMOTED)
        group->coverage = 1;
    else if (all.end_ns > all.begin_ns)
        group->coverage =
            jsi_overlap((double)all.begin_ns, (double)all.end_ns, (double)all.seen_from_ns, (double)all.seen_until_ns) /
            (double)(all.end_ns - all.begin_ns);
}

#define MEMBERS_PASS                                                                                                   \
    (&(jsi_shared_pass){{"Grouping ranks", JSI_WANT(EPOCH) | JSI_WANT(SAMPLE), .map = describe_rank},                  \
                        {JSI_OWN_LIST(jsi_member)}})

void jsi_request_groups(const jsi_job *job) { jsi_request_pass(job, MEMBERS_PASS); }

void jsi_group_ranks(const jsi_job *job, jsi_grouping *grouping) {
    *grouping = (jsi_grouping){0};
    jsi_request_account(job);
    jsi_finish_pass(job, MEMBERS_PASS, &grouping->members);
    JSI_ARRAY(jsi_member) members = {grouping->members.items, grouping->members.count, 0};
    const jsi_account *account = jsi_account_of(job);
    JSI_EACH (member, members) {
        const jsi_rank_totals *totals = JSI_FIND_RANK(const jsi_rank_totals, account->own, member->rank);
        member->wall_ns = (double)totals->wall_ns;
        member->busy_ns[JSI_MAIN_THREAD] =
            totals->is_off_main ? 0 : member->wall_ns - fmax(jsi_total_mpi_ns(totals), 0);
        member->busy_ns[JSI_OTHER_THREADS] = fmax(jsi_total(totals, JSI_OTHER_CPU_NS), 0);
    }
    JSI_GATHER(job->workers, members);
    grouping->members = (jsi_table){members.items, members.count, members.capacity, .row_bytes = sizeof(jsi_member)};
    bool has_planned = !job->scope->ranks.count;
    JSI_EACH_ROW (jsi_member, member, grouping->members) has_planned |= member->sampled;
    JSI_EACH_ROW (jsi_member, member, grouping->members)
        if (!has_planned && member->promoted_ns > 0) member->sampled = true, grouping->reason = JSI_WINDOW_PROMOTED;
    size_t count = assign_groups(&grouping->members);
    jsi_need(JSI_RESERVE(grouping->groups, count));
    grouping->groups.count = count;
    for (uint32_t i = 0; i < count; i++) describe_group(&grouping->groups.items[i], i, grouping);
    JSI_EACH (group, grouping->groups) jsi_keep_ranks(job, group->ranks), jsi_keep_ranks(job, group->sampled);
    jsi_keep(job, grouping->groups.items);
    jsi_keep_table(job, &grouping->members);
}

const jsi_member *jsi_member_of(const jsi_grouping *grouping, uint32_t rank) {
    return JSI_FIND_RANK(const jsi_member, grouping->members, rank);
}
