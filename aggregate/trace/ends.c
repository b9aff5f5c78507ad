#include "aggregate/trace/ends.h"

/* Requests whose end is never traced would pile up. No program has this many in progress. */
enum { MAX_IN_PROGRESS = 1 << 17, MAX_WILDCARDS = 1 << 10 };
/* MPI promises this many tags. Larger ones share their counts, which bounds the memory. */
enum { COUNTED_TAGS = 1 << 15 };
/* An interval of the messages between two ranks has neighbouring keys, which makes it a group in the shuffle. So has a
 * interval of a communicator's collectives, a shorter one in a large job, since a group is in memory at once. */
enum { GROUP_NUMBERS = 128, GROUP_TAGS = 32, GROUP_COLLECTIVE_ENDS = 1 << 14 };

void jsi_ends_free(jsi_ends *ends) {
    jsi_map_free(&ends->counts);
    jsi_map_free(&ends->posts);
    jsi_map_free(&ends->renumbered);
    free(ends->wildcards.items);
}

static bool is_outgoing(const jsi_message *message) {
    return message->direction == JSI_SENT || message->direction == JSI_SEND_FINISHED;
}

static uint64_t message_key(const jsi_ends *ends, const jsi_message *message, uint32_t number) {
    uint32_t own = ends->stream->rank->rank, peer = (uint32_t)message->peer;
    uint32_t tag = (uint32_t)message->tag, member = tag % GROUP_TAGS * GROUP_NUMBERS + number % GROUP_NUMBERS;
    const uint32_t group[] = {is_outgoing(message) ? own : peer, is_outgoing(message) ? peer : own,
                              (uint32_t)message->communicator, tag / GROUP_TAGS, number / GROUP_NUMBERS};
    return (jsi_hash_bytes(group, sizeof group, 0) + member) << 1 | 1;
}

static uint64_t collective_key(const jsi_ends *ends, const jsi_message *message) {
    uint32_t in_group = JSI_MIN(1 + GROUP_COLLECTIVE_ENDS / ends->stream->job->rank_count, GROUP_NUMBERS);
    return (jsi_hash_pair(message->communicator, message->number / in_group) + message->number % in_group) << 1;
}

static uint64_t count_up(jsi_map *counts, uint64_t key, bool counted) {
    uint64_t before = jsi_map_get(counts, key);
    if (counted) jsi_need(jsi_map_put(counts, key, before + 1));
    return before;
}

/* The two ends number a lane differently where its tags are received out of order. A trace without gaps shows how
 * many of the earlier messages had other tags, and without those the numbers always agree. */
static uint32_t number_in_channel(jsi_ends *ends, const jsi_message *message, bool counted) {
    if (!ends->unbroken) return message->number;
    uint64_t route = (uint64_t)message->peer << 1 | is_outgoing(message);
    uint64_t lane = route * JSI_LANES + jsi_lane(message->communicator, message->tag);
    uint64_t channel =
        jsi_hash_pair(route * COUNTED_TAGS + (uint32_t)message->tag % COUNTED_TAGS, message->communicator);
    uint64_t others = count_up(&ends->counts, lane, counted) - count_up(&ends->counts, channel, counted);
    return message->number - (uint32_t)others;
}

static void remember(jsi_map *in_progress, uint64_t recorded, uint64_t key) {
    if (in_progress->count >= MAX_IN_PROGRESS) jsi_map_clear(in_progress);
    jsi_need(jsi_map_put(in_progress, recorded, key));
}

static uint64_t recall(jsi_map *in_progress, uint64_t recorded) {
    uint64_t key = jsi_map_get(in_progress, recorded);
    if (key) jsi_map_remove(in_progress, recorded);
    return key;
}

static void drop_wildcard(jsi_ends *ends, jsi_end *post) {
    size_t later = --ends->wildcards.count - (size_t)(post - ends->wildcards.items);
    memmove(post, post + 1, later * sizeof *post);
}

/* MPI gives a message to the oldest receive that fits it. */
static void resolve_wildcard(jsi_ends *ends, const jsi_message *message, uint64_t key) {
    JSI_EACH (post, ends->wildcards) {
        if (post->communicator != (uint32_t)message->communicator ||
            (post->peer != JSI_ANY_PEER && post->peer != message->peer) ||
            (post->tag != JSI_ANY_TAG && post->tag != message->tag))
            continue;
        post->key = key;
        jsi_shuffle_put(ends->shuffle, ends->stream->thread, post, post->direction);
        drop_wildcard(ends, post);
        return;
    }
}

static uint64_t key_of_message(jsi_ends *ends, const jsi_call_site *site, const jsi_message *message) {
    uint64_t recorded = message_key(ends, message, message->number), key = 0;
    jsi_direction direction = message->direction;
    if (direction == JSI_SEND_FINISHED) return (key = recall(&ends->renumbered, recorded)) ? key : recorded;
    if (direction == JSI_RECEIVED) key = recall(&ends->posts, recorded);
    if (direction == JSI_POSTED) key = jsi_map_get(&ends->posts, recorded);
    if (key) return key;

    bool claims = direction != JSI_PROBED || site->takes_message;
    uint32_t number = number_in_channel(ends, message, claims);
    key = number == message->number ? recorded : message_key(ends, message, number);
    if (direction == JSI_SENT && site->nonblocking && key != recorded) remember(&ends->renumbered, recorded, key);
    if (direction == JSI_POSTED || (direction == JSI_PROBED && claims)) remember(&ends->posts, recorded, key);
    if (direction == JSI_RECEIVED && (site->kind == JSI_CALL_WAIT || site->kind == JSI_CALL_POLL))
        resolve_wildcard(ends, message, key);
    return key;
}

/* Collectives have even keys, and messages odd ones. An end that cannot be named gets a key of its own. */
static uint64_t key_of(jsi_ends *ends, const jsi_calls *calls, const jsi_message *message) {
    bool collective = jsi_is_collective_end(message->direction);
    if (message->number && collective) return collective_key(ends, message);
    if (message->number && message->peer >= 0) return key_of_message(ends, calls->site, message);
    uint64_t place = (uint64_t)calls->call.rank << 32 | (uint64_t)(message - calls->messages);
    return jsi_hash_pair(place, calls->call.end_ns) << 1 | !collective;
}

void jsi_put_ends(jsi_ends *ends, const jsi_calls *calls) {
    for (size_t i = 0; i < calls->message_count; i++) {
        const jsi_message *message = &calls->messages[i];
        jsi_end end = {0,
                       calls->call,
                       message->bytes,
                       (uint32_t)message->communicator,
                       message->peer,
                       message->tag,
                       message->direction};
        if (message->direction == JSI_POSTED && !message->number) {
            if (ends->wildcards.count == MAX_WILDCARDS) drop_wildcard(ends, ends->wildcards.items);
            JSI_PUSH(ends->wildcards, end);
            continue;
        }
        end.key = key_of(ends, calls, message);
        jsi_shuffle_put(ends->shuffle, ends->stream->thread, &end, end.direction);
    }
}
