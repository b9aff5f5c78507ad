#include "aggregate/parallel/batches.h"

#include "aggregate/parallel/packing.h"

/* A batch's first rows pack badly, and are a small part of this much. */
enum { BATCH_BYTES = 1 << 10 };
/* Enough for a rank that talks to a few hundred others in turn. */
enum { MAX_OPEN = 1 << 10 };

typedef struct jsi_open_batch {
    jsi_batch header;
    uint8_t rows[BATCH_BYTES + JSI_PACKING_ROOM_BYTES];
    jsi_series series;
} open_batch;

static uint64_t key_of(const void *row) { return *(const uint64_t *)row; }
static size_t member_of(const void *row) { return key_of(row) % (1 << JSI_MEMBER_BITS); }

/* ---- Packing ---- */

static void start_batch(open_batch *batch, uint64_t group, size_t row_bytes) {
    batch->header = (jsi_batch){.group = group};
    jsi_series_start(&batch->series, row_bytes);
}

static void close_batch(jsi_packer *packer, open_batch *batch) {
    jsi_batch header = batch->header;
    while (header.size_bytes % sizeof(uint64_t)) batch->rows[header.size_bytes++] = 0;
    header.size_bytes += sizeof header;
    jsi_put_bytes(&packer->closed, &header, sizeof header);
    jsi_put_bytes(&packer->closed, batch->rows, header.size_bytes - sizeof header);
    jsi_need(!packer->closed.failed);
}

void jsi_packer_close_all(jsi_packer *packer) {
    for (size_t i = 0; i < packer->positions.count; i++) close_batch(packer, &packer->open[i]);
    jsi_map_clear(&packer->positions);
}

static open_batch *batch_for(jsi_packer *packer, uint64_t group, unsigned kind, size_t row_bytes) {
    uint64_t name = group << JSI_MEMBER_BITS | kind, position = jsi_map_get(&packer->positions, name);
    if (position) return &packer->open[position - 1];
    if (!packer->open) packer->open = JSI_NEW(open_batch, MAX_OPEN);
    if (packer->positions.count == MAX_OPEN) jsi_packer_close_all(packer);
    open_batch *batch = &packer->open[packer->positions.count];
    jsi_need(jsi_map_put(&packer->positions, name, packer->positions.count + 1));
    start_batch(batch, group, row_bytes);
    return batch;
}

void jsi_packer_add(jsi_packer *packer, const void *row, size_t row_bytes, unsigned kind) {
    open_batch *batch = batch_for(packer, key_of(row) >> JSI_MEMBER_BITS, kind, row_bytes);
    jsi_batch *header = &batch->header;
    if (header->size_bytes >= BATCH_BYTES) {
        close_batch(packer, batch);
        start_batch(batch, header->group, row_bytes);
    }
    header->size_bytes += (uint32_t)jsi_pack_row(&batch->series, row, batch->rows + header->size_bytes);
    header->row_count++;
}

void jsi_packer_free(jsi_packer *packer) {
    free(packer->open);
    jsi_map_free(&packer->positions);
    free(packer->closed.items);
    *packer = (jsi_packer){0};
}

/* ---- Unpacking ---- */

static int by_group(const void *left, const void *right) {
    const jsi_batch *a = *(const jsi_batch *const *)left, *b = *(const jsi_batch *const *)right;
    return JSI_ORDER(a->group, b->group);
}

static void unpack_batch(const jsi_batch *batch, size_t row_bytes, jsi_buffer *rows) {
    jsi_series series;
    jsi_series_start(&series, row_bytes);
    const uint8_t *at = (const uint8_t *)(batch + 1);
    for (uint32_t i = 0; i < batch->row_count; i++) {
        at += jsi_unpack_row(&series, at);
        jsi_put_bytes(rows, series.row, row_bytes);
    }
    jsi_need(!rows->failed);
}

/* Each chain is undone as it is followed, which leaves `firsts` zeroed for the next group. */
static void visit_group(jsi_unpacker *work, size_t row_bytes, jsi_key_visitor *visit, void *context) {
    const uint8_t *rows = work->of_group.items;
    size_t count = work->of_group.count / row_bytes;
    jsi_need(JSI_RESERVE(work->firsts, 1 << JSI_MEMBER_BITS) && JSI_RESERVE(work->nexts, count));
    for (size_t i = count; i--;) {
        size_t *first = &work->firsts.items[member_of(rows + i * row_bytes)];
        work->nexts.items[i] = *first;
        *first = i + 1;
    }
    for (size_t i = 0; i < count; i++) {
        size_t *first = &work->firsts.items[member_of(rows + i * row_bytes)], found = 0;
        for (work->of_key.count = 0; *first; *first = work->nexts.items[*first - 1], found++)
            jsi_put_bytes(&work->of_key, rows + (*first - 1) * row_bytes, row_bytes);
        jsi_need(!work->of_key.failed);
        if (found) visit(work->of_key.items, found, context);
    }
}

void jsi_unpack_by_key(jsi_unpacker *unpacker, jsi_buffer *batches, size_t row_bytes, jsi_key_visitor *visit,
                       void *context) {
    jsi_need(jsi_buffer_room(batches, JSI_PACKING_ROOM_BYTES));
    unpacker->sorted.count = 0;
    for (size_t at = 0; at < batches->count; at += jsi_batch_at(batches, at)->size_bytes)
        JSI_PUSH(unpacker->sorted, jsi_batch_at(batches, at));
    JSI_SORT(unpacker->sorted, by_group);
    for (size_t i = 0; i < unpacker->sorted.count;) {
        uint64_t group = unpacker->sorted.items[i]->group;
        for (unpacker->of_group.count = 0; i < unpacker->sorted.count && unpacker->sorted.items[i]->group == group; i++)
            unpack_batch(unpacker->sorted.items[i], row_bytes, &unpacker->of_group);
        visit_group(unpacker, row_bytes, visit, context);
    }
}

void jsi_unpacker_free(jsi_unpacker *unpacker) {
    free(unpacker->sorted.items);
    free(unpacker->of_group.items);
    free(unpacker->of_key.items);
    free(unpacker->firsts.items);
    free(unpacker->nexts.items);
}
