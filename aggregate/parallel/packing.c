/* A packed row has four bits for each word, which give the length of its error, and then the errors. */
#include "aggregate/parallel/packing.h"

#include <assert.h>
#include <endian.h>
#include <string.h>

void jsi_series_start(jsi_series *series, size_t row_bytes) {
    assert(row_bytes <= JSI_MAX_ROW_BYTES && row_bytes % sizeof(uint64_t) == 0);
    series->word_count = row_bytes / sizeof(uint64_t);
    series->has_row = false;
    memset(series->row, 0, row_bytes);
    memset(series->change, 0, row_bytes);
}

/* The first row's change from nothing says nothing about the second's. */
static void end_row(jsi_series *series) {
    if (!series->has_row) memset(series->change, 0, series->word_count * sizeof(uint64_t));
    series->has_row = true;
}

/* The sign goes to the lowest bit, so that small errors of either sign are short. */
static inline unsigned pack_word(jsi_series *series, const void *row, size_t i, uint8_t **at) {
    uint64_t word;
    memcpy(&word, (const uint8_t *)row + i * sizeof word, sizeof word);
    uint64_t change = word - series->row[i], error = change - series->change[i];
    series->row[i] = word;
    series->change[i] = change;
    if (!error) return 0;
    uint64_t folded = error << 1 ^ -(error >> 63), stored = htole64(folded);
    unsigned length = sizeof folded - (unsigned)__builtin_clzll(folded) / 8;
    memcpy(*at, &stored, sizeof stored);
    *at += length;
    return length;
}

size_t jsi_pack_row(jsi_series *series, const void *row, uint8_t *into) {
    size_t count = series->word_count;
    uint8_t *at = into + (count + 1) / 2;
    for (size_t i = 0; i < count; i += 2) {
        unsigned lengths = pack_word(series, row, i, &at);
        if (i + 1 < count) lengths |= pack_word(series, row, i + 1, &at) << 4;
        into[i / 2] = (uint8_t)lengths;
    }
    end_row(series);
    return (size_t)(at - into);
}

static inline void unpack_word(jsi_series *series, size_t i, unsigned length, const uint8_t **at) {
    static const uint64_t masks[16] = {
        0, 0xff, 0xffff, 0xffffff, 0xffffffff, 0xffffffffff, 0xffffffffffff, 0xffffffffffffff, UINT64_MAX};
    uint64_t stored;
    memcpy(&stored, *at, sizeof stored);
    *at += length;
    uint64_t folded = le64toh(stored) & masks[length];
    series->change[i] += folded >> 1 ^ -(folded & 1);
    series->row[i] += series->change[i];
}

size_t jsi_unpack_row(jsi_series *series, const uint8_t *from) {
    size_t count = series->word_count;
    const uint8_t *at = from + (count + 1) / 2;
    for (size_t i = 0; i < count; i += 2) {
        unsigned lengths = from[i / 2];
        unpack_word(series, i, lengths & 15, &at);
        if (i + 1 < count) unpack_word(series, i + 1, lengths >> 4, &at);
    }
    end_row(series);
    return (size_t)(at - from);
}
