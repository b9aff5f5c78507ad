#include "format/scan.h"

#include <unistd.h>

/* Read, not mapped: a file that shrinks under a mapping raises SIGBUS. */
const uint8_t *jsi_scan_bytes(jsi_scan *scan, uint64_t offset, size_t size) {
    const size_t read_ahead_bytes = 1 << 16;
    jsi_buffer *window = &scan->window;
    if (offset + size > scan->size_bytes) return NULL;
    if (window->count && offset >= scan->window_at && offset + size <= scan->window_at + window->count)
        return window->items + (offset - scan->window_at);
    /* Reading ahead pays only for a reader that moves straight on. */
    bool moves_on = window->count && offset >= scan->window_at && offset <= scan->window_at + window->count;
    size_t wanted = moves_on && !scan->never_reads_ahead ? JSI_MAX(size, read_ahead_bytes) : size;
    window->count = 0;
    scan->window_at = offset;
    if (!jsi_buffer_room(window, wanted + 1)) return NULL;
    while (window->count < size) {
        ssize_t got =
            pread(scan->file, window->items + window->count, wanted - window->count, (off_t)(offset + window->count));
        if (got <= 0) return NULL;
        window->count += (size_t)got;
    }
    return window->items;
}

void jsi_scan_close(jsi_scan *scan) {
    if (scan->file >= 0) close(scan->file);
    free(scan->window.items);
}

static void count_damage(jsi_scan *scan, uint64_t from, uint64_t to) {
    if (to <= from) return;
    if (!scan->damaged_bytes) scan->first_damage_at = from;
    scan->damaged_bytes += to - from;
}

/* Moves on to the next byte that could start a chunk. */
static void skip_ahead(jsi_scan *scan, const uint8_t *here) {
    size_t left = (size_t)(scan->window.items + scan->window.count - here);
    const uint8_t *next = memchr(here + 1, JSI_CHUNK_MAGIC[0], left - 1);
    scan->at += next ? (size_t)(next - here) : left;
}

/* A body that was cut short does not end where the next chunk starts, so it is never stepped over. Nor is a tail, which
 * may be half overwritten. */
static bool can_step_over(jsi_scan *scan, const jsi_chunk_header *header, uint64_t end) {
    if (!scan->headers_only || header->kind == JSI_CHUNK_TAIL) return false;
    if (end == scan->size_bytes) return true;
    const uint8_t *next = jsi_scan_bytes(scan, end, JSI_CHUNK_HEADER_BYTES);
    return next && jsi_chunk_read_header(next, &(jsi_chunk_header){0});
}

bool jsi_scan_next(jsi_scan *scan, jsi_chunk_header *header, uint64_t *stored_at) {
    /* A write cut short leaves a sound header whose body holds the next chunk, so a failed chunk is searched too.
     * A file of such headers would make that quadratic, hence the limit. */
    const int most_searched_chunks = 8;
    uint64_t from = scan->at;
    bool unfinished = false;
    int searched = 0;
    for (const uint8_t *bytes; (bytes = jsi_scan_bytes(scan, scan->at, JSI_CHUNK_HEADER_BYTES));) {
        if (!jsi_chunk_read_header(bytes, header)) {
            skip_ahead(scan, bytes);
            continue;
        }
        *stored_at = scan->at + JSI_CHUNK_HEADER_BYTES;
        if (header->version > JSI_FORMAT_VERSION) {
            scan->newer_version = header->version;
            scan->at = *stored_at;
            continue;
        }
        bool stepped_over = can_step_over(scan, header, *stored_at + header->stored_bytes);
        const uint8_t *stored = stepped_over ? NULL : jsi_scan_bytes(scan, *stored_at, header->stored_bytes);
        if (stepped_over || (stored && jsi_chunk_is_sound(header, stored))) {
            count_damage(scan, from, scan->at);
            scan->at = *stored_at + header->stored_bytes;
            return true;
        }
        unfinished |= !stored && scan->at == from;
        scan->at = *stored_at + (stored && ++searched > most_searched_chunks ? header->stored_bytes : 0);
    }
    if (from < scan->size_bytes && (unfinished || scan->size_bytes - from < JSI_CHUNK_HEADER_BYTES))
        scan->cut_short = true;
    else
        count_damage(scan, from, scan->size_bytes);
    scan->at = scan->size_bytes;
    return false;
}
