#include "aggregate/hang/mismatch.h"

#include "aggregate/hang/steps.h"

typedef struct {
    uint64_t key;                           /* the communicator */
    const jsi_rank_snapshot *first, *other; /* two that are in different collectives */
    uint64_t waiting;
} communicator;

static bool is_in_collective(const jsi_rank_snapshot *rank) {
    return rank->live && rank->state.in_call && rank->state.communicator && rank->site;
}

/* Only the world's collectives are numbered. */
static uint64_t number_of(const jsi_rank_snapshot *rank) {
    return rank->state.communicator == JSI_WORLD_COMMUNICATOR ? rank->state.world_collectives : 0;
}

static bool are_in_one(const jsi_job *job, const jsi_rank_snapshot *a, const jsi_rank_snapshot *b) {
    return a->state.communicator == b->state.communicator && number_of(a) == number_of(b) &&
           jsi_catalog_site(job->catalog, a->site)->function == jsi_catalog_site(job->catalog, b->site)->function;
}

static jsi_rank_set ranks_with(const jsi_job *job, const jsi_states *states, const jsi_rank_snapshot *one) {
    jsi_rank_set ranks = {0};
    JSI_EACH (rank, *states)
        if (is_in_collective(rank) && are_in_one(job, rank, one)) jsi_add_rank(&ranks, rank->rank);
    return jsi_keep_ranks(job, ranks);
}

static jsi_past_steps past_of(const jsi_job *job, const jsi_states *states, const jsi_rank_snapshot *rank,
                              uint64_t other_site) {
    jsi_table table = jsi_read_past_steps(
        job, states, &(jsi_rank_set){&(jsi_rank_range){rank->rank, rank->rank}, .count = 1}, other_site);
    jsi_past_steps past = *(jsi_past_steps *)jsi_table_row(&table, rank->rank);
    jsi_table_free(&table);
    return past;
}

/* The odd side came to its call in a way that is rare. Where the past does not tell, it is the smaller one. */
static jsi_suspects odd_side(const jsi_job *job, const jsi_states *states, const communicator *of) {
    const jsi_rank_snapshot *sides[] = {of->first, of->other};
    jsi_rank_set ranks[] = {ranks_with(job, states, sides[0]), ranks_with(job, states, sides[1])};
    jsi_past_steps past[] = {past_of(job, states, sides[0], sides[1]->site),
                             past_of(job, states, sides[1], sides[0]->site)};
    bool past_tells = 2 * fmin(past[0].arrivals, past[1].arrivals) < fmax(past[0].arrivals, past[1].arrivals);
    size_t odd =
        past_tells ? past[1].arrivals < past[0].arrivals : jsi_rank_set_size(&ranks[1]) < jsi_rank_set_size(&ranks[0]);
    bool is_ahead = (past_tells && past[odd].follows_other) || number_of(sides[odd]) > number_of(sides[!odd]);
    return (jsi_suspects){ranks[odd], JSI_MISMATCHED_COLLECTIVES, ranks[odd], is_ahead};
}

bool jsi_find_mismatch(const jsi_job *job, const jsi_states *states, jsi_suspects *found) {
    jsi_table all = JSI_KEYED(communicator, jsi_keep_first);
    communicator mismatched = {0};
    JSI_EACH (rank, *states) {
        if (!is_in_collective(rank)) continue;
        communicator *own = jsi_table_row(&all, rank->state.communicator);
        if (!own->first) own->first = rank;
        if (!own->other && !are_in_one(job, own->first, rank)) own->other = rank;
        uint32_t members = own->key == JSI_WORLD_COMMUNICATOR ? job->rank_count : rank->state.member_count;
        if (++own->waiting == members && own->other && !mismatched.other) mismatched = *own;
    }
    jsi_table_free(&all);
    if (mismatched.other) *found = odd_side(job, states, &mismatched);
    return mismatched.other;
}
