#include "sampler/calls/peers.h"

#include "base/map.h"
#include "format/writer.h"
#include "sampler/calls/edges.h"
#include "sampler/core/process.h"
#include "selector/ranks.h"

enum { MAX_PEERS_PER_RECORD = 4096 };

static jsi_peer unknown = {.rank = JSI_UNKNOWN_PEER};
static jsi_peer *peers = &unknown;
static jsi_map by_rank;
static pthread_mutex_t by_rank_lock = PTHREAD_MUTEX_INITIALIZER; /* the helper never has it */
static uint64_t present_interval = UINT64_MAX;
static pthread_mutex_t traffic_lock = PTHREAD_MUTEX_INITIALIZER;
static jsi_message_sizes written_sizes, stopped_sizes;
static bool stopped;

static bool is_selected(int32_t rank) {
    const jsi_settings *settings = &jsi_self.settings;
    uint64_t interval = JSI_LOAD(present_interval);
    if (interval == UINT64_MAX) interval = jsi_self.origin_unix_ns / settings->interval_ns;
    return rank >= 0 && jsi_rank_is_selected(settings, (uint32_t)rank, jsi_self.rank_count, interval);
}

jsi_peer *jsi_peer_of(int32_t world_rank) {
    if (world_rank < 0) return &unknown;
    pthread_mutex_lock(&by_rank_lock);
    jsi_peer *peer = (jsi_peer *)jsi_map_get(&by_rank, (uint64_t)world_rank);
    if (!peer && (peer = malloc(sizeof *peer))) {
        *peer = (jsi_peer){.rank = world_rank, .selected = is_selected(world_rank), .next = peers};
        jsi_map_put(&by_rank, (uint64_t)world_rank, (uintptr_t)peer);
        JSI_RELEASE(peers, peer);
    }
    pthread_mutex_unlock(&by_rank_lock);
    return peer ? peer : &unknown;
}

bool jsi_select_peers(uint64_t interval) {
    bool any = false, rotates = jsi_selection_rotates(&jsi_self.settings);
    JSI_STORE(present_interval, interval);
    for (jsi_peer *peer = JSI_ACQUIRE(peers); peer && (rotates || !any); peer = peer->next) {
        if (rotates) JSI_STORE(peer->selected, is_selected(peer->rank));
        any |= peer->selected;
    }
    return any;
}

static int by_peer(const void *a, const void *b) {
    return JSI_ORDER(((const jsi_peer_sum *)a)->peer, ((const jsi_peer_sum *)b)->peer);
}

static jsi_message_sizes all_sizes(void) {
    jsi_message_sizes all = {0};
    JSI_EACH_THREAD(thread) {
        jsi_message_sizes *sizes = (jsi_message_sizes *)thread->wrappers_state;
        for (size_t i = 0; i < JSI_COUNT(all.sizes); i++)
            all.sizes[JSI_MIN(i, JSI_SIZE_CLASSES - 1)] += JSI_LOAD(sizes->sizes[i]);
    }
    return all;
}

static uint64_t sent_to(const jsi_peer *peer) {
    uint64_t sent = 0;
    for (size_t lane = 0; lane < JSI_LANES; lane++) sent += JSI_LOAD(peer->sent[lane]);
    return sent;
}

void jsi_count_traffic(bool on) {
    if (on != stopped) return;
    pthread_mutex_lock(&traffic_lock);
    jsi_message_sizes all = all_sizes();
    for (size_t i = 0; on && i < JSI_SIZE_CLASSES; i++) written_sizes.sizes[i] += all.sizes[i] - stopped_sizes.sizes[i];
    stopped_sizes = all;
    for (jsi_peer *peer = JSI_ACQUIRE(peers); peer; peer = peer->next) {
        uint64_t messages = sent_to(peer), bytes = JSI_LOAD(peer->bytes);
        peer->written_messages += on ? messages - peer->stopped_messages : 0;
        peer->written_bytes += on ? bytes - peer->stopped_bytes : 0;
        peer->stopped_messages = messages;
        peer->stopped_bytes = bytes;
    }
    stopped = !on;
    pthread_mutex_unlock(&traffic_lock);
}

static void collect_traffic(jsi_traffic *traffic, bool consume) {
    jsi_message_sizes all = stopped ? stopped_sizes : all_sizes();
    for (size_t i = 0; i < JSI_SIZE_CLASSES; i++) traffic->sizes[i] = all.sizes[i] - written_sizes.sizes[i];

    for (jsi_peer *peer = JSI_ACQUIRE(peers); peer; peer = peer->next) {
        jsi_peer_sum sum = {.peer = peer->rank};
        sum.messages = jsi_minus_or_zero(stopped ? peer->stopped_messages : sent_to(peer), peer->written_messages);
        sum.bytes = (stopped ? peer->stopped_bytes : JSI_LOAD(peer->bytes)) - peer->written_bytes;
        if ((!sum.messages && !sum.bytes) || !JSI_TRY_PUSH(traffic->peers, sum) || !consume) continue;
        peer->written_messages += sum.messages;
        peer->written_bytes += sum.bytes;
    }
    JSI_SORT(traffic->peers, by_peer);
    if (consume && traffic->peers.count) written_sizes = all;
}

void jsi_summarise_traffic(jsi_buffer *out, uint64_t begin_ns, uint64_t end_ns, bool consume) {
    jsi_traffic traffic = {.begin_ns = begin_ns, .end_ns = end_ns};
    pthread_mutex_lock(&traffic_lock);
    collect_traffic(&traffic, consume);
    pthread_mutex_unlock(&traffic_lock);
    jsi_traffic part = traffic;
    for (size_t first = 0; first < traffic.peers.count; first += part.peers.count) {
        part.peers.items = traffic.peers.items + first;
        part.peers.count = JSI_MIN(traffic.peers.count - first, MAX_PEERS_PER_RECORD);
        jsi_write_traffic(out, &part, jsi_self.rank);
        memset(part.sizes, 0, sizeof part.sizes);
    }
    free(traffic.peers.items);
}
