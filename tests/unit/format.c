/* What is written is what is read, over seeded records, to the precision that docs/format.md states. */
#include "dice.h"
#include "format/chunk.h"
#include "format/epochs.h"
#include "format/event_writer.h"
#include "format/reader.h"
#include "format/writer.h"

#include <math.h>

enum { RANK = 500 };

static jsi_reader reader;

/* Through a chunk. The payload is replaced by what came out of it. */
static const jsi_record *first_record(jsi_buffer *payload) {
    jsi_codec codec = {0};
    jsi_buffer chunk = {0};
    jsi_chunk_header header = {.kind = JSI_CHUNK_DETAIL, .rank = RANK, .rank_count = 1000};
    assert_true(jsi_chunk_pack(&codec, header, payload, &chunk));
    assert_true(jsi_chunk_read_header(chunk.items, &header));
    assert_true(jsi_chunk_unpack(&codec, &header, chunk.items + JSI_CHUNK_HEADER_BYTES, payload));
    jsi_codec_free(&codec);
    free(chunk.items);
    jsi_reader_start(&reader, payload, RANK, JSI_WANT_ALL & ~JSI_WANT(WINDOW));
    const jsi_record *record = jsi_reader_next(&reader);
    assert_non_null(record);
    return record;
}

static jsi_message any_message(dice *chance) {
    return (jsi_message){(jsi_direction)below(chance, JSI_DIRECTIONS),
                         (int32_t)below(chance, 1003) - 3,
                         (int32_t)up_to_bits(chance, 31) - 2,
                         0,
                         up_to_bits(chance, 32),
                         up_to_bits(chance, 50)};
}

/* Mostly repeats of what came a little earlier, as in a program with loops. */
static void add_event(dice *chance, jsi_events *batch, uint64_t *clock_ns, size_t loop) {
    size_t count = batch->events.count;
    bool repeats = count >= loop && below(chance, 20);
    jsi_event event = {.site = (uint32_t)below(chance, JSI_MAX_SITES), .path = (uint32_t)up_to_bits(chance, 32)};
    event.failed_poll = below(chance, 2);
    event.message_count = (uint32_t)below(chance, 4);
    if (repeats) event = batch->events.items[count - loop];
    uint32_t model = event.first_message;
    event.first_message = (uint32_t)batch->messages.count;
    for (uint32_t i = 0; i < event.message_count; i++) {
        jsi_message message = repeats ? batch->messages.items[model + i] : any_message(chance);
        message.number = below(chance, 10) ? message.number + 1 : (uint32_t)up_to_bits(chance, 32);
        assert_true(JSI_TRY_PUSH(batch->messages, message));
    }
    event.begin_ns = *clock_ns += up_to_bits(chance, 34);
    event.end_ns = *clock_ns += up_to_bits(chance, 34);
    assert_true(JSI_TRY_PUSH(batch->events, event));
}

static void events_come_back_exactly_and_their_times_within_50_ns(void **unused) {
    (void)unused;
    for (dice chance = {1, 0}; chance.seed < 150; chance.seed++) {
        jsi_events batch = {.thread = (uint32_t)chance.seed};
        jsi_buffer payload = {0};
        uint64_t clock_ns = 1000;
        size_t loop = 1 + below(&chance, 30);
        for (uint64_t left = 1 + up_to_bits(&chance, 11); left; left--) add_event(&chance, &batch, &clock_ns, loop);
        jsi_write_window(&payload, &(jsi_window_record){.chance = 1});
        jsi_write_events(&payload, &batch, RANK);
        const jsi_events *read = &first_record(&payload)->events;
        assert_int_equal(read->thread, batch.thread);
        assert_int_equal(read->events.count, batch.events.count);
        assert_int_equal(read->messages.count, batch.messages.count);
        if (batch.messages.count)
            assert_memory_equal(read->messages.items, batch.messages.items, batch.messages.count * sizeof(jsi_message));
        JSI_EACH (was, batch.events) {
            const jsi_event *is = &read->events.items[was - batch.events.items];
            assert_true(is->site == was->site && is->path == was->path && is->failed_poll == was->failed_poll);
            assert_true(is->first_message == was->first_message && is->message_count == was->message_count);
            assert_in_range(is->begin_ns, was->begin_ns - 50, was->begin_ns + 50);
            assert_in_range(is->end_ns, was->end_ns - 50, was->end_ns + 50);
        }
        free(batch.events.items);
        free(batch.messages.items);
        free(payload.items);
    }
}

static void edges_keep_counts_exactly_and_times_within_a_two_thousandth(void **unused) {
    (void)unused;
    for (dice chance = {2, 0}; chance.seed < 2000; chance.seed++) {
        jsi_edge_sum was = {.from = (uint32_t)below(&chance, JSI_MAX_SITES),
                            .site = (uint32_t)below(&chance, JSI_MAX_SITES)};
        was.flags = (uint32_t)below(&chance, 4);
        was.count = 1 + up_to_bits(&chance, 40);
        was.timed = below(&chance, was.count + 1);
        was.bytes = up_to_bits(&chance, 60);
        was.call_ns = (double)up_to_bits(&chance, 50);
        was.timed_ns = was.compute_ns = (double)up_to_bits(&chance, 50);
        jsi_epoch epoch = {.begin_ns = 5 * JSI_US, .end_ns = JSI_S, .edges = {&was, 1, 1}};
        epoch.metrics[JSI_MINOR_FAULTS] = up_to_bits(&chance, 40);
        jsi_buffer payload = {0};
        jsi_write_epoch(&payload, &epoch);
        const jsi_epoch *read = &first_record(&payload)->epoch;
        const jsi_edge_sum *is = read->edges.items;
        assert_true(read->begin_ns == epoch.begin_ns && read->end_ns == epoch.end_ns && read->edges.count == 1);
        assert_memory_equal(read->metrics, epoch.metrics, sizeof epoch.metrics);
        assert_true(is->from == was.from && is->site == was.site && is->flags == was.flags);
        assert_true(is->count == was.count && is->timed == was.timed && is->bytes == was.bytes);
        assert_true(fabs(is->call_ns - was.call_ns) <= was.call_ns / 2000);
        assert_true(fabs(is->compute_ns - was.compute_ns) <= was.compute_ns / 2000);
        free(payload.items);
    }
}

static void traffic_comes_back_exactly(void **unused) {
    (void)unused;
    for (dice chance = {3, 0}; chance.seed < 200; chance.seed++) {
        jsi_peer_sum peers[20];
        jsi_traffic was = {.peers = {peers, below(&chance, JSI_COUNT(peers)), 0}};
        for (size_t i = 0; i < JSI_SIZE_CLASSES; i++) was.sizes[i] = up_to_bits(&chance, 40);
        JSI_EACH (sum, was.peers)
            *sum = (jsi_peer_sum){(int32_t)below(&chance, 1003) - 3, up_to_bits(&chance, 63), up_to_bits(&chance, 63)};
        jsi_buffer payload = {0};
        jsi_write_traffic(&payload, &was, RANK);
        const jsi_traffic *is = &first_record(&payload)->traffic;
        assert_memory_equal(is->sizes, was.sizes, sizeof was.sizes);
        assert_int_equal(is->peers.count, was.peers.count);
        JSI_EACH (sum, is->peers) {
            const jsi_peer_sum *model = &peers[sum - is->peers.items];
            assert_true(sum->peer == model->peer && sum->messages == model->messages && sum->bytes == model->bytes);
        }
        free(payload.items);
    }
}

/* The bytes are worked out from docs/format.md. */
static void a_record_of_a_later_version_is_skipped(void **unused) {
    static const uint8_t bytes[] = {99, 2, 0xff, 0xff, 7, 3, 5, 0xac, 0x02};
    jsi_buffer payload = {0};
    (void)unused;
    jsi_put_bytes(&payload, bytes, sizeof bytes);
    const jsi_record *record = first_record(&payload);
    assert_true(record->type == JSI_RECORD_MARK && record->mark.number == 5 && record->mark.time_ns == 300);
    free(payload.items);
}

static void any_flipped_bit_spoils_a_chunk(void **unused) {
    jsi_codec codec = {0};
    jsi_buffer payload = {0}, chunk = {0};
    jsi_chunk_header header = {.kind = JSI_CHUNK_NAMES, .rank_count = 1};
    (void)unused;
    jsi_write_attribute(&payload, JSI_KEY_HOST, "node12");
    assert_true(jsi_chunk_pack(&codec, header, &payload, &chunk));
    for (size_t bit = 0; bit < 8 * chunk.count; bit++) {
        chunk.items[bit / 8] ^= (uint8_t)(1 << bit % 8);
        assert_false(jsi_chunk_read_header(chunk.items, &header) &&
                     jsi_chunk_is_sound(&header, chunk.items + JSI_CHUNK_HEADER_BYTES));
        chunk.items[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
    jsi_codec_free(&codec);
    free(payload.items);
    free(chunk.items);
}

static void a_chunk_cannot_unpack_to_more_than_it_says(void **unused) {
    jsi_codec codec = {0};
    jsi_buffer payload = {0}, chunk = {0}, unpacked = {0};
    jsi_chunk_header header = {.kind = JSI_CHUNK_NAMES, .rank_count = 1};
    (void)unused;
    assert_true(jsi_buffer_room(&payload, JSI_MAX_PAYLOAD_BYTES));
    payload.count = JSI_MAX_PAYLOAD_BYTES;
    assert_true(jsi_chunk_pack(&codec, header, &payload, &chunk) && jsi_chunk_read_header(chunk.items, &header));
    header.payload_bytes = 100;
    assert_false(jsi_chunk_unpack(&codec, &header, chunk.items + JSI_CHUNK_HEADER_BYTES, &unpacked));
    assert_true(unpacked.capacity < 1000);
    jsi_codec_free(&codec);
    free(payload.items);
    free(chunk.items);
    free(unpacked.items);
}

static void a_halt_is_marked_only_on_an_epoch_of_its_own(void **unused) {
    (void)unused;
    jsi_epoch_sum sum = {0};
    assert_true(jsi_epoch_sum_add(&sum, &(jsi_epoch){0, JSI_S, .flags = JSI_EPOCH_HALTED}));
    assert_int_equal(sum.epoch.flags, JSI_EPOCH_HALTED);
    assert_true(jsi_epoch_sum_add(&sum, &(jsi_epoch){JSI_S, 2 * JSI_S, .flags = JSI_EPOCH_SELECTED}));
    assert_int_equal(sum.epoch.flags, JSI_EPOCH_SELECTED);
    jsi_epoch_sum_free(&sum);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_come_back_exactly_and_their_times_within_50_ns),
        cmocka_unit_test(edges_keep_counts_exactly_and_times_within_a_two_thousandth),
        cmocka_unit_test(traffic_comes_back_exactly),
        cmocka_unit_test(a_record_of_a_later_version_is_skipped),
        cmocka_unit_test(any_flipped_bit_spoils_a_chunk),
        cmocka_unit_test(a_chunk_cannot_unpack_to_more_than_it_says),
        cmocka_unit_test(a_halt_is_marked_only_on_an_epoch_of_its_own),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    jsi_reader_free(&reader);
    return failures;
}
