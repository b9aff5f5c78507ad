/* Turns real measurements into small inputs for the fuzzer, one for each command: seed PREFIX FILE... */
#include "base/map.h"
#include "base/text.h"
#include "format/scan.h"
#include "input.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* An input's cost goes with its size, and the fuzzer repeats records by itself. */
enum { MAX_OF_A_TYPE = 4 };

/* Names are all kept, since later records refer to them, but only once. */
static bool is_worth_keeping(const jsi_chunk_header *header, uint64_t type, jsi_cursor body, jsi_map *seen) {
    bool is_name = header->kind == JSI_CHUNK_NAMES;
    uint64_t key = is_name ? jsi_hash_bytes(body.at, jsi_cursor_left(&body), type) : header->sequence;
    key = jsi_hash_pair(key, (uint64_t)header->rank << 32 | header->kind << 16 | type);
    uint64_t earlier = jsi_map_get(seen, key);
    return earlier < (is_name ? 1 : MAX_OF_A_TYPE) && jsi_map_put(seen, key, earlier + 1);
}

static void thin_out(const jsi_chunk_header *header, jsi_buffer *payload, jsi_map *seen) {
    jsi_cursor rest = jsi_cursor_over(payload->items, payload->count);
    payload->count = 0;
    while (jsi_cursor_left(&rest)) {
        const uint8_t *record = rest.at;
        uint64_t type = jsi_get_varint(&rest);
        if (!is_worth_keeping(header, type, jsi_get_block(&rest), seen)) continue;
        memmove(payload->items + payload->count, record, (size_t)(rest.at - record));
        payload->count += (size_t)(rest.at - record);
    }
}

static void add_file(const char *path, jsi_buffer *input) {
    jsi_scan scan = {.file = open(path, O_RDONLY)};
    jsi_codec codec = {0};
    jsi_buffer payload = {0};
    jsi_map seen = {0};
    jsi_chunk_header header;
    uint64_t stored_at;
    scan.size_bytes = scan.file < 0 ? 0 : (uint64_t)lseek(scan.file, 0, SEEK_END);
    while (jsi_scan_next(&scan, &header, &stored_at)) {
        if (!jsi_chunk_unpack(&codec, &header, jsi_scan_bytes(&scan, stored_at, header.stored_bytes), &payload))
            continue;
        thin_out(&header, &payload, &seen);
        fuzz_write_chunk(input, &header, header.rank % 2, &payload);
    }
    jsi_map_free(&seen);
    close(scan.file);
    free(scan.window.items);
    free(payload.items);
    jsi_codec_free(&codec);
}

int main(int count, char **arguments) {
    jsi_buffer input = {0};
    jsi_put_fixed(&input, 0, 2);
    for (int i = 2; i < count; i++) add_file(arguments[i], &input);
    bool written = count > 2 && !input.failed;
    for (int choice = 0; written && choice < FUZZ_CHOICES; choice++) {
        char path[PATH_MAX];
        jsi_print(path, sizeof path, "%s-%d", arguments[1], choice);
        input.items[0] = (uint8_t)choice;
        FILE *file = fopen(path, "w");
        written = file && fwrite(input.items, 1, input.count, file) == input.count && fclose(file) == 0;
    }
    free(input.items);
    return !written;
}
