#include "aggregate/run/source.h"

#include "aggregate/parallel/table.h"

#include <errno.h>
#include <unistd.h>

/* A rank's chunks as they turn up. */
typedef struct {
    uint64_t key;
    jsi_rank_index index;
    JSI_ARRAY(jsi_chunk_place) chunks;
    bool has_tail;
    jsi_chunk_place tail;
    jsi_buffer tail_bytes;
} found_rank;

static void keep_tail(found_rank *rank, jsi_chunk_place place, jsi_scan *scan) {
    if (rank->has_tail && (place.sequence < rank->tail.sequence ||
                           (place.sequence == rank->tail.sequence && place.time_ns <= rank->tail.time_ns)))
        return;
    size_t size = JSI_CHUNK_HEADER_BYTES + place.stored_bytes;
    const uint8_t *bytes = jsi_scan_bytes(scan, place.at, size);
    jsi_chunk_header header;
    /* That may have been a second read, of a copy that the job has begun to overwrite. */
    if (!bytes || !jsi_chunk_read_header(bytes, &header) || header.time_ns != place.time_ns ||
        header.stored_bytes != place.stored_bytes || !jsi_chunk_is_sound(&header, bytes + JSI_CHUNK_HEADER_BYTES))
        return;
    jsi_buffer_clear(&rank->tail_bytes);
    jsi_put_bytes(&rank->tail_bytes, bytes, size);
    jsi_need(!rank->tail_bytes.failed);
    rank->tail = place;
    rank->has_tail = true;
}

static jsi_file_health scan_file(const char *path, uint32_t file, bool headers_only, jsi_table *found) {
    jsi_scan scan = {.headers_only = headers_only};
    scan.file = jsi_open_regular(path, &scan.size_bytes);
    /* A job removes its tails as it ends. */
    bool is_tail = jsi_is_tail_file(path);
    if (scan.file < 0) return (jsi_file_health){.open_error = is_tail && errno == ENOENT ? 0 : errno};
    jsi_chunk_header header;
    for (uint64_t stored_at; jsi_scan_next(&scan, &header, &stored_at);) {
        found_rank *rank = jsi_table_row(found, (uint64_t)header.rank << 32 | header.rank_count);
        if (!rank->index.rank_count)
            rank->index = (jsi_rank_index){header.rank, header.rank_count, .origin_unix_ns = header.origin_unix_ns};
        jsi_chunk_place place = {stored_at - JSI_CHUNK_HEADER_BYTES,
                                 header.time_ns,
                                 header.sequence,
                                 header.stored_bytes,
                                 file,
                                 (uint8_t)header.kind};
        if (header.kind == JSI_CHUNK_TAIL) {
            keep_tail(rank, place, &scan);
        } else if (!is_tail) {
            JSI_PUSH(rank->chunks, place);
            rank->index.closed |= header.last;
        }
    }
    jsi_scan_close(&scan);
    if (is_tail) return (jsi_file_health){.newer_version = scan.newer_version};
    return (jsi_file_health){scan.damaged_bytes, scan.first_damage_at, scan.newer_version, 0, scan.cut_short};
}

static int by_sequence(const void *left, const void *right) {
    const jsi_chunk_place *a = left, *b = right;
    if (a->sequence != b->sequence) return JSI_ORDER(a->sequence, b->sequence);
    return a->file != b->file ? JSI_ORDER(a->file, b->file) : JSI_ORDER(a->at, b->at);
}

static void add_chunk(jsi_source *source, jsi_rank_index *index, const jsi_chunk_place *place) {
    JSI_PUSH(source->chunks, *place);
    index->chunk_count++;
    index->stored_bytes += place->stored_bytes;
    index->has_detail |= place->kind == JSI_CHUNK_DETAIL;
    index->last_ns = JSI_MAX(index->last_ns, place->time_ns);
}

static void index_rank(jsi_source *source, found_rank *rank) {
    jsi_rank_index *index = &rank->index;
    index->first_chunk = (uint32_t)source->chunks.count;
    JSI_SORT(rank->chunks, by_sequence);
    uint64_t expected = 0;
    JSI_EACH (place, rank->chunks) {
        if (place->sequence < expected) continue;
        index->lost_chunks += (uint32_t)(place->sequence - expected);
        expected = (uint64_t)place->sequence + 1;
        if (place->kind == JSI_CHUNK_SUMMARY && place->sequence >= rank->tail.sequence) rank->has_tail = false;
        add_chunk(source, index, place);
    }
    if (rank->has_tail) {
        index->lost_chunks += (uint32_t)jsi_minus_or_zero(rank->tail.sequence, expected);
        jsi_need(jsi_map_put(&source->tail_offsets, source->chunks.count, source->tails.count + 1));
        jsi_put_bytes(&source->tails, rank->tail_bytes.items, rank->tail_bytes.count);
        jsi_need(!source->tails.failed);
        add_chunk(source, index, &rank->tail);
    }
    if (index->chunk_count) JSI_PUSH(source->ranks, *index);
}

static int by_key(const void *a, const void *b) {
    return JSI_ORDER(((const found_rank *)a)->key, ((const found_rank *)b)->key);
}

void jsi_source_scan(jsi_source *source, bool headers_only) {
    jsi_table found = JSI_KEYED(found_rank, jsi_keep_first);
    for (uint32_t i = 0; i < source->paths.count; i++)
        JSI_PUSH(source->health, scan_file(source->paths.items[i], i, headers_only, &found));
    jsi_table_sort(&found, by_key);
    size_t chunk_count = found.count;
    JSI_EACH_ROW (found_rank, rank, found) chunk_count += rank->chunks.count;
    jsi_need(JSI_RESERVE(source->chunks, chunk_count));
    JSI_EACH_ROW (found_rank, rank, found) {
        index_rank(source, rank);
        free(rank->chunks.items);
        free(rank->tail_bytes.items);
    }
    jsi_table_free(&found);
}

void jsi_source_free(jsi_source *source) {
    jsi_texts_free(&source->paths);
    free(source->health.items);
    free(source->ranks.items);
    free(source->chunks.items);
    free(source->tails.items);
    jsi_map_free(&source->tail_offsets);
}

static const uint8_t *bytes_in_file(jsi_chunk_loader *loader, const char *path, const jsi_chunk_place *place) {
    if (loader->open_path != path) {
        if (loader->open_path) close(loader->scan.file);
        loader->scan.window.count = 0;
        loader->scan.never_reads_ahead = true; /* what follows a chunk is mostly other ranks' */
        loader->scan.file = jsi_open_regular(path, &loader->scan.size_bytes);
        loader->open_path = loader->scan.file >= 0 ? path : NULL;
    }
    if (!loader->open_path) return NULL;
    return jsi_scan_bytes(&loader->scan, place->at, JSI_CHUNK_HEADER_BYTES + place->stored_bytes);
}

bool jsi_load_chunk(jsi_chunk_loader *loader, const jsi_source *source, const jsi_chunk_place *place, uint32_t rank) {
    __typeof__(*loader->kept) *kept =
        &loader->kept[place->kind == JSI_CHUNK_SUMMARY ? place->sequence % JSI_KEPT_SUMMARIES : JSI_KEPT_SUMMARIES];
    loader->payload = kept->payload;
    if (kept->place == place) return true;
    uint64_t copy_at = jsi_map_get(&source->tail_offsets, (uint64_t)(place - source->chunks.items));
    const uint8_t *bytes =
        copy_at ? source->tails.items + copy_at - 1 : bytes_in_file(loader, source->paths.items[place->file], place);
    jsi_chunk_header header;
    bool loaded = bytes && jsi_chunk_read_header(bytes, &header) && header.rank == rank &&
                  header.sequence == place->sequence && header.stored_bytes == place->stored_bytes &&
                  jsi_chunk_unpack(&loader->codec, &header, bytes + JSI_CHUNK_HEADER_BYTES, &kept->payload);
    loader->has_failed |= !loaded;
    kept->place = loaded ? place : NULL;
    loader->payload = kept->payload;
    return loaded;
}

void jsi_chunk_loader_forget(jsi_chunk_loader *loader) {
    for (size_t i = 0; i < JSI_COUNT(loader->kept); i++) loader->kept[i].place = NULL;
}

void jsi_chunk_loader_free(jsi_chunk_loader *loader) {
    if (loader->open_path) close(loader->scan.file);
    free(loader->scan.window.items);
    for (size_t i = 0; i < JSI_COUNT(loader->kept); i++) free(loader->kept[i].payload.items);
    jsi_codec_free(&loader->codec);
}
