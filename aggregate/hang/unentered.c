#include "aggregate/hang/unentered.h"

#include "aggregate/run/engine.h"
#include "aggregate/symbols/symbols.h"

typedef struct {
    uint64_t key; /* the communicator */
    uint32_t rank, size;
    uint64_t time_ns, entered, sites[JSI_LATEST_COLLECTIVES];
} member;

/* A communicator that is not among the rank's last records has been closed. */
static void read_members(jsi_stream *stream, jsi_table *out, const void *context) {
    jsi_table own = JSI_KEYED(member, jsi_keep_first);
    uint64_t last_ns = 0;
    (void)context;
    for (const jsi_record *record; (record = jsi_stream_next(stream));) {
        const jsi_communicator *seen = &record->communicator;
        member *row = jsi_table_row(&own, seen->id);
        *row = (member){seen->id, stream->rank->rank, seen->size, last_ns = seen->time_ns, .entered = seen->entered};
        for (int i = 0; i < JSI_LATEST_COLLECTIVES; i++)
            row->sites[i] = seen->latest_sites[i] ? jsi_stream_site_key(stream, seen->latest_sites[i]) : 0;
    }
    JSI_EACH_ROW (member, row, own)
        if (row->time_ns == last_ns) jsi_table_add(out, row, 1);
    jsi_table_free(&own);
}

static int by_communicator_and_rank(const void *left, const void *right) {
    const member *a = left, *b = right;
    return a->key != b->key ? JSI_ORDER(a->key, b->key) : JSI_ORDER(a->rank, b->rank);
}

static jsi_unentered first_unentered(const jsi_job *job, const member *first, const member *end) {
    jsi_unentered found = {(uint32_t)first->key, first->size, .number = UINT64_MAX};
    for (const member *each = first; each < end; each++) found.number = JSI_MIN(found.number, each->entered + 1);
    for (const member *each = first; each < end; each++) {
        jsi_add_rank(each->entered < found.number ? &found.ranks : &found.entered_ranks, each->rank);
        uint64_t site = each->sites[found.number % JSI_LATEST_COLLECTIVES];
        if (each->entered - found.number < JSI_LATEST_COLLECTIVES && site) found.call = jsi_site_function(job, site);
    }
    jsi_keep_ranks(job, found.ranks);
    jsi_keep_ranks(job, found.entered_ranks);
    return found;
}

jsi_unentered_list jsi_find_unentered(const jsi_job *job, const jsi_states *states) {
    uint64_t from_ns = job->until_ns;
    JSI_EACH (rank, *states)
        if (rank->live && rank->known) from_ns = JSI_MIN(from_ns, jsi_minus_or_zero(rank->state.time_ns, JSI_S));
    jsi_table table = JSI_LIST(member);
    jsi_run_pass(job,
                 &(jsi_pass){"Reading communicators", JSI_WANT(COMMUNICATOR), read_members, .whole_run = true,
                             .span = &(jsi_span){from_ns, job->until_ns + 1}},
                 &table, 1);
    jsi_table_sort(&table, by_communicator_and_rank);
    jsi_unentered_list list = {0};
    const member *all = table.items;
    for (size_t first = 0, end = 0; first < table.count; first = end) {
        while (end < table.count && all[end].key == all[first].key) end++;
        jsi_unentered found = first_unentered(job, all + first, all + end);
        if (found.entered_ranks.count) JSI_APPEND(job, list, found);
    }
    jsi_table_free(&table);
    return list;
}

/* One that waits in a call of its own is only held up by another. */
jsi_suspects jsi_suspects_of_unentered(const jsi_job *job, const jsi_states *states, const jsi_unentered_list *list) {
    jsi_suspects found = {.suspicion = JSI_MISSING_FROM_COLLECTIVE};
    JSI_EACH (each, *list) found.suspects = jsi_join_ranks(job, &found.suspects, &each->ranks);
    JSI_EACH_RANK (rank, found.suspects)
        if (!jsi_is_waiting(jsi_state_of(job, states, rank))) jsi_add_rank(&found.origins, rank);
    found.origins = found.origins.count ? jsi_keep_ranks(job, found.origins) : found.suspects;
    return found;
}
