/* Makes a series of rows small enough for temporary files. Each 64-bit word is taken to change by as much as it did in
 * the row before, and only the bytes by which that guess is wrong are kept. */
#pragma once

#include "base/basics.h"

enum { JSI_MAX_ROW_BYTES = 256 };
/* Both functions may touch this many bytes, however few the row takes. */
enum { JSI_PACKING_ROOM_BYTES = JSI_MAX_ROW_BYTES + JSI_MAX_ROW_BYTES / 16 + 8 };

/* Where a series stands. Rows are unpacked in the order in which they were packed, from the same start. */
typedef struct {
    size_t word_count;
    bool has_row;
    uint64_t row[JSI_MAX_ROW_BYTES / sizeof(uint64_t)]; /* the latest */
    uint64_t change[JSI_MAX_ROW_BYTES / sizeof(uint64_t)];
} jsi_series;

/* Rows are whole words. */
void jsi_series_start(jsi_series *series, size_t row_bytes);

/* Both return the number of packed bytes. Unpacking leaves the row in the series. */
size_t jsi_pack_row(jsi_series *series, const void *row, uint8_t *into);
size_t jsi_unpack_row(jsi_series *series, const uint8_t *from);
