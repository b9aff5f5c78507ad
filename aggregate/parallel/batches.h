/* The form in which a shuffle's rows travel. Keys that differ only in their low bits make a group, and a batch holds
 * packed rows of one group, so that a shuffle stores, sends and sorts far less than it would row by row. */
#pragma once

#include "aggregate/parallel/allocate.h"

enum { JSI_MEMBER_BITS = 13 };

/* Its rows follow it. Batches lie end to end in buffers. */
typedef struct {
    uint64_t group;
    uint32_t size_bytes; /* with this header, and padded for the next */
    uint32_t row_count;
} jsi_batch;

static inline const jsi_batch *jsi_batch_at(const jsi_buffer *batches, size_t at) {
    return (const jsi_batch *)(batches->items + at);
}

/* A zeroed one is empty. The caller takes the batches in `closed`. */
typedef struct {
    struct jsi_open_batch *open;
    jsi_map positions; /* in `open`, from 1 */
    jsi_buffer closed;
} jsi_packer;

/* Rows of different kinds go in different batches. `kind` has at most JSI_MEMBER_BITS bits. */
void jsi_packer_add(jsi_packer *packer, const void *row, size_t row_bytes, unsigned kind);
void jsi_packer_close_all(jsi_packer *packer);
void jsi_packer_free(jsi_packer *packer);

/* Memory that is kept from one unpacking to the next. A zeroed one is empty. */
typedef struct {
    JSI_ARRAY(const jsi_batch *) sorted;
    jsi_buffer of_group, of_key;     /* rows */
    JSI_ARRAY(size_t) firsts, nexts; /* chain the rows of each key in `of_group`, from 1 */
} jsi_unpacker;

typedef void jsi_key_visitor(void *rows, size_t count, void *context);

/* Visits the rows of each key once. */
void jsi_unpack_by_key(jsi_unpacker *unpacker, jsi_buffer *batches, size_t row_bytes, jsi_key_visitor *visit,
                       void *context);
void jsi_unpacker_free(jsi_unpacker *unpacker);
