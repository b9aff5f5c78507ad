#include "aggregate/symbols/kept.h"

#include "aggregate/run/folder.h"
#include "format/chunk.h"
#include "format/kept_symbols.h"

#include <unistd.h>

static char *unpack(int file, size_t *size_bytes) {
    uint8_t head[JSI_CHUNK_HEADER_BYTES], *stored = JSI_NEW(uint8_t, JSI_MAX_CHUNK_BYTES);
    jsi_chunk_header header = {0};
    jsi_codec codec = {0};
    jsi_buffer payload = {0};
    char *image = NULL;
    bool is_whole = false;
    for (size_t unpacked = 0; !is_whole && unpacked <= JSI_MAX_KEPT_BYTES; unpacked += payload.count) {
        if (read(file, head, sizeof head) != sizeof head || !jsi_chunk_read_header(head, &header) ||
            read(file, stored, header.stored_bytes) != header.stored_bytes ||
            !jsi_chunk_unpack(&codec, &header, stored, &payload))
            break;
        if (!image && header.origin_unix_ns <= JSI_MAX_ORIGINAL_BYTES)
            image = calloc((*size_bytes = header.origin_unix_ns) + 1, 1);
        if (!image || header.time_ns + payload.count > *size_bytes) break;
        memcpy(image + header.time_ns, payload.items, payload.count);
        is_whole = header.last;
    }
    jsi_codec_free(&codec);
    free(payload.items);
    free(stored);
    if (!is_whole) free(image);
    return is_whole ? image : NULL;
}

char *jsi_read_kept_symbols(const char *run, const char *path, const char *build_id, size_t *size_bytes) {
    char *place = jsi_new_text("%s/../%s", run, jsi_name_of_kept(path, build_id).text);
    int file = jsi_open_regular(place, NULL);
    free(place);
    if (file < 0) return NULL;
    char *image = unpack(file, size_bytes);
    close(file);
    return image;
}
