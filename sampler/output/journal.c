#include "sampler/output/journal.h"

#include "format/writer.h"

enum {
    /* A chunk's header is then 2% of it, and the tail, which is written again every second, stays small. */
    WORTH_A_CHUNK_BYTES = 4096,
    FLUSH_BYTES = JSI_MAX_PAYLOAD_BYTES / 4,
};
/* The rest of --max-size is for the two tails and the last chunk. */
static const double LOG_SHARE = 0.8;
/* A log this far from --max-size keeps every record, so that a late fault stays fine. */
static const double FREE_SHARE = 0.02;
/* Near --max-size, each doubling of the run's length may use about 1/16 of the room that is left. */
static const double ROOM_FRACTION = 12;
static const uint64_t SPAN_FRACTION = 16, LONGEST_SPAN_NS = 600 * JSI_S;

/* Whether there is room for records as short as this one, however long the run goes on. */
static bool is_affordable(const jsi_journal *journal, uint64_t begin_ns, uint64_t end_ns, size_t size_bytes) {
    double used_bytes = (double)(journal->queue->logged_bytes + journal->records.count);
    if (used_bytes < FREE_SHARE * (double)journal->max_size_bytes) return true;
    double room_bytes = LOG_SHARE * (double)journal->max_size_bytes - used_bytes;
    return (double)(end_ns - begin_ns) * room_bytes >= ROOM_FRACTION * (double)size_bytes * (double)end_ns;
}

static void finish_record(jsi_journal *journal) {
    const jsi_epoch *epoch = &journal->open.epoch;
    if (jsi_epoch_sum_is_empty(&journal->open) ||
        !is_affordable(journal, epoch->begin_ns, epoch->end_ns, journal->record_bytes))
        return;
    size_t before = journal->records.count;
    jsi_write_epoch(&journal->records, epoch);
    journal->record_bytes = journal->records.count - before;
    jsi_epoch_sum_clear(&journal->open);
}

static void log_records(jsi_journal *journal, uint64_t time_ns) {
    jsi_queue_add_records(journal->queue, JSI_CHUNK_SUMMARY, &journal->records, time_ns);
    jsi_buffer_clear(&journal->records);
    journal->logged_at_ns = time_ns;
}

void jsi_journal_add(jsi_journal *journal, const jsi_epoch *epoch, double departure) {
    uint64_t open_since_ns = jsi_epoch_sum_is_empty(&journal->open) ? epoch->begin_ns : journal->open.epoch.begin_ns;
    jsi_cuts cuts = jsi_pace_epoch(&journal->pace, open_since_ns, epoch->begin_ns, epoch->end_ns, departure);
    bool after_gap = epoch->begin_ns >= journal->open.epoch.end_ns + JSI_EPOCH_NS / 2;
    bool halted = epoch->flags & JSI_EPOCH_HALTED;
    if (cuts.before || after_gap || halted) finish_record(journal);
    journal->records.failed |= !jsi_epoch_sum_add(&journal->open, epoch);
    if (cuts.after || halted) finish_record(journal);
    if (journal->records.count > FLUSH_BYTES) log_records(journal, epoch->end_ns);
}

static void add_span(jsi_journal *journal, jsi_span_source *source, uint64_t now_ns, bool last) {
    size_t before = journal->records.count;
    uint64_t since_ns = journal->span_since_ns;
    source(&journal->records, since_ns, now_ns, false);
    size_t size = journal->records.count - before;
    journal->records.count = before;
    bool long_enough = now_ns - since_ns >= JSI_MIN(now_ns / SPAN_FRACTION, LONGEST_SPAN_NS);
    if (!last && size < FLUSH_BYTES && !(long_enough && is_affordable(journal, since_ns, now_ns, size))) return;
    source(&journal->records, since_ns, now_ns, true);
    journal->span_since_ns = now_ns;
}

void jsi_journal_save(jsi_journal *journal, jsi_span_source *source, const jsi_state *state, bool last) {
    uint64_t now_ns = state->time_ns;
    add_span(journal, source, now_ns, last);

    /* Early records are logged early, so that damage near a file's end leaves something of a short run. */
    bool due = journal->records.count >= JSI_MIN(WORTH_A_CHUNK_BYTES, journal->max_size_bytes / 32) ||
               (journal->records.count && now_ns >= 4 * journal->logged_at_ns);
    bool stalled = journal->queue->chunks.count >= JSI_DETAIL_BACKLOG_BYTES;
    if (journal->records.count > FLUSH_BYTES || (due && !last && !stalled)) log_records(journal, now_ns);

    size_t finished_bytes = journal->records.count;
    if (!jsi_epoch_sum_is_empty(&journal->open)) jsi_write_epoch(&journal->records, &journal->open.epoch);
    if (journal->span_since_ns < now_ns) source(&journal->records, journal->span_since_ns, now_ns, false);
    jsi_write_state(&journal->records, state);
    jsi_queue_add(journal->queue, last ? JSI_CHUNK_SUMMARY : JSI_CHUNK_TAIL, &journal->records, now_ns, last);
    journal->records.count = finished_bytes;
}

void jsi_journal_free(jsi_journal *journal) {
    free(journal->records.items);
    jsi_epoch_sum_free(&journal->open);
}
