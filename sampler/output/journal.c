#include "sampler/output/journal.h"

#include "format/writer.h"

enum {
    /* A chunk's header is then 2% of it, and the tail, which is written again every second, stays small. */
    WORTH_A_CHUNK_BYTES = 4096,
    MOST_PEERS_PER_RECORD = 4096,
    FLUSH_BYTES = JSI_MOST_PAYLOAD_BYTES / 4,
};
/* The rest of --max-size is for the two tails and the last chunk. */
static const double LOG_SHARE = 0.8;
/* Near --max-size, each doubling of the run's length may use about 1/16 of the room that is left. */
static const double ROOM_FRACTION = 12;
static const uint64_t TRAFFIC_FRACTION = 16, LONGEST_TRAFFIC_NS = 600 * JSI_S;

/* Whether there is room for records as short as this one, however long the run goes on. */
static bool is_affordable(const jsi_journal *journal, uint64_t begin_ns, uint64_t end_ns) {
    double used_bytes = (double)(journal->outbox->logged_bytes + journal->records.count);
    double room_bytes = LOG_SHARE * (double)journal->max_size_bytes - used_bytes;
    return (double)(end_ns - begin_ns) * room_bytes >= ROOM_FRACTION * (double)journal->record_bytes * (double)end_ns;
}

static void finish_record(jsi_journal *journal) {
    const jsi_epoch *epoch = &journal->open.epoch;
    if (jsi_epoch_sum_is_empty(&journal->open) || !is_affordable(journal, epoch->begin_ns, epoch->end_ns)) return;
    size_t before = journal->records.count;
    jsi_write_epoch(&journal->records, epoch);
    journal->record_bytes = journal->records.count - before;
    jsi_epoch_sum_clear(&journal->open);
}

static void log_records(jsi_journal *journal, uint64_t time_ns, bool last) {
    jsi_outbox_add(journal->outbox, JSI_CHUNK_SUMMARY, &journal->records, time_ns, last);
    jsi_buffer_clear(&journal->records);
    journal->logged_at_ns = time_ns;
}

void jsi_journal_add(jsi_journal *journal, const jsi_epoch *epoch, double departure) {
    uint64_t open_since_ns = jsi_epoch_sum_is_empty(&journal->open) ? epoch->begin_ns : journal->open.epoch.begin_ns;
    jsi_cuts cuts = jsi_pace_epoch(&journal->pace, open_since_ns, epoch->begin_ns, epoch->end_ns, departure);
    if (cuts.before) finish_record(journal);
    journal->records.failed |= !jsi_epoch_sum_add(&journal->open, epoch);
    if (cuts.after) finish_record(journal);
    if (journal->records.count > FLUSH_BYTES) log_records(journal, epoch->end_ns, false);
}

static bool has_messages(const jsi_traffic *traffic) {
    bool any = traffic->peers.count > 0;
    for (size_t i = 0; i < JSI_SIZE_CLASSES; i++) any |= traffic->sizes[i] > 0;
    return any;
}

static void finish_traffic(jsi_journal *journal, jsi_traffic_source *source, jsi_traffic *traffic) {
    source(traffic, true);
    for (jsi_traffic part = *traffic; has_messages(&part);) {
        size_t left = part.peers.count;
        part.peers.count = JSI_MIN(left, MOST_PEERS_PER_RECORD);
        jsi_write_traffic(&journal->records, &part, journal->outbox->header.rank);
        if (journal->records.count > FLUSH_BYTES) log_records(journal, traffic->end_ns, false);
        if (left == part.peers.count) break;
        memset(part.sizes, 0, sizeof part.sizes);
        part.peers.items += part.peers.count;
        part.peers.count = left - part.peers.count;
    }
    journal->traffic_since_ns = traffic->end_ns;
    *traffic = (jsi_traffic){.peers = {traffic->peers.items, 0, traffic->peers.capacity}};
}

static bool traffic_is_due(const jsi_journal *journal, const jsi_traffic *traffic) {
    const size_t peer_bytes = 6;
    uint64_t length_ns = traffic->end_ns - traffic->begin_ns;
    jsi_journal costed = *journal;
    costed.record_bytes = JSI_MAX(journal->record_bytes, peer_bytes * traffic->peers.count);
    return length_ns >= JSI_MIN(traffic->end_ns / TRAFFIC_FRACTION, LONGEST_TRAFFIC_NS) &&
           is_affordable(&costed, traffic->begin_ns, traffic->end_ns);
}

void jsi_journal_save(jsi_journal *journal, jsi_traffic_source *source, const jsi_state *state, bool last) {
    const size_t most_peers_in_a_tail = JSI_MOST_PAYLOAD_BYTES / 64;
    uint64_t now_ns = state->time_ns;
    jsi_traffic traffic = {.begin_ns = journal->traffic_since_ns, .end_ns = now_ns};
    source(&traffic, false);
    if (last || traffic.peers.count > most_peers_in_a_tail || traffic_is_due(journal, &traffic))
        finish_traffic(journal, source, &traffic);

    /* Early records are logged early, so that damage near a file's end leaves something of a short run. */
    bool due = journal->records.count >= JSI_MIN(WORTH_A_CHUNK_BYTES, journal->max_size_bytes / 32) ||
               (journal->records.count && now_ns >= 4 * journal->logged_at_ns);
    bool stalled = journal->outbox->chunks.count >= JSI_DETAIL_BACKLOG_BYTES;
    if (due && !last && !stalled) log_records(journal, now_ns, false);

    size_t finished_bytes = journal->records.count;
    if (!jsi_epoch_sum_is_empty(&journal->open)) jsi_write_epoch(&journal->records, &journal->open.epoch);
    if (has_messages(&traffic)) jsi_write_traffic(&journal->records, &traffic, journal->outbox->header.rank);
    jsi_write_state(&journal->records, state);
    jsi_outbox_add(journal->outbox, last ? JSI_CHUNK_SUMMARY : JSI_CHUNK_TAIL, &journal->records, now_ns, last);
    journal->records.count = finished_bytes;
    free(traffic.peers.items);
}

void jsi_journal_free(jsi_journal *journal) {
    free(journal->records.items);
    jsi_epoch_sum_free(&journal->open);
}
