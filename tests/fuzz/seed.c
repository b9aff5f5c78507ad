/* Turns real measurements into inputs for the fuzzer, one for each command: seed PREFIX FILE... */
#include "base/text.h"
#include "format/scan.h"
#include "input.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static void add_file(const char *path, jsi_buffer *input) {
    jsi_scan scan = {.file = open(path, O_RDONLY)};
    jsi_codec codec = {0};
    jsi_buffer payload = {0};
    jsi_chunk_header header;
    uint64_t stored_at;
    scan.size_bytes = scan.file < 0 ? 0 : (uint64_t)lseek(scan.file, 0, SEEK_END);
    while (jsi_scan_next(&scan, &header, &stored_at))
        if (jsi_chunk_unpack(&codec, &header, jsi_scan_bytes(&scan, stored_at, header.stored_bytes), &payload))
            fuzz_write_chunk(input, &header, header.rank % 2, &payload);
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
