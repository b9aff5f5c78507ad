/* Writes and reads little-endian and variable-length numbers. Failure is sticky on both sides, so a caller checks
 * once, after the last field. */
#pragma once

#include "base/array.h"

#include <endian.h>
#include <string.h>

/* A zeroed one is empty; its owner frees `items`. */
typedef struct {
    uint8_t *items;
    size_t count, capacity;
    bool failed; /* memory ran out */
} jsi_buffer;

typedef struct {
    const uint8_t *at, *end;
    bool failed; /* something ran past the end, or was out of range */
} jsi_cursor;

static inline bool jsi_buffer_room(jsi_buffer *buffer, size_t size) {
    if (JSI_LIKELY(JSI_RESERVE(*buffer, buffer->count + size))) return true;
    buffer->failed = true;
    return false;
}

static inline void jsi_buffer_clear(jsi_buffer *buffer) {
    buffer->count = 0;
    buffer->failed = false;
}

static inline void jsi_put_bytes(jsi_buffer *buffer, const void *bytes, size_t size) {
    if (!size || !jsi_buffer_room(buffer, size)) return;
    memcpy(buffer->items + buffer->count, bytes, size);
    buffer->count += size;
}

static inline void jsi_put_fixed(jsi_buffer *buffer, uint64_t value, size_t size) {
    if (!jsi_buffer_room(buffer, size)) return;
    for (size_t i = 0; i < size; i++) buffer->items[buffer->count++] = (uint8_t)(value >> 8 * i);
}

enum { JSI_MAX_VARINT_BYTES = 10 };

/* For a caller that has made room. Returns the end. */
static inline uint8_t *jsi_spell_varint(uint8_t *at, uint64_t value) {
    for (; value >= 0x80; value >>= 7) *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static inline void jsi_put_varint(jsi_buffer *buffer, uint64_t value) {
    if (!jsi_buffer_room(buffer, JSI_MAX_VARINT_BYTES)) return;
    buffer->count = (size_t)(jsi_spell_varint(buffer->items + buffer->count, value) - buffer->items);
}

static inline void jsi_put_signed(jsi_buffer *buffer, int64_t value) {
    jsi_put_varint(buffer, (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0));
}

/* A length, then that many bytes. */
static inline void jsi_put_block(jsi_buffer *buffer, const void *bytes, size_t size) {
    jsi_put_varint(buffer, size);
    jsi_put_bytes(buffer, bytes, size);
}

static inline jsi_cursor jsi_cursor_over(const void *bytes, size_t size) {
    return (jsi_cursor){bytes, size ? (const uint8_t *)bytes + size : bytes, false};
}

static inline size_t jsi_cursor_left(const jsi_cursor *cursor) { return (size_t)(cursor->end - cursor->at); }

static inline uint64_t jsi_cursor_fail(jsi_cursor *cursor) {
    cursor->failed = true;
    cursor->at = cursor->end;
    return 0;
}

static inline uint64_t jsi_get_fixed(jsi_cursor *cursor, size_t size) {
    if (JSI_UNLIKELY(jsi_cursor_left(cursor) < size)) return jsi_cursor_fail(cursor);
    uint64_t value = 0;
    memcpy(&value, cursor->at, size);
    cursor->at += size;
    return le64toh(value);
}

JSI_INLINE uint64_t jsi_get_varint(jsi_cursor *cursor) {
    if (JSI_LIKELY(cursor->at < cursor->end && *cursor->at < 0x80)) return *cursor->at++;
    /* The lengths of times and counts cannot be predicted, so up to four bytes are read without a branch on theirs. */
    uint32_t word = UINT32_MAX;
    if (JSI_LIKELY(jsi_cursor_left(cursor) >= sizeof word)) memcpy(&word, cursor->at, sizeof word);
    uint32_t ends = ~le32toh(word) & 0x80808080;
    if (JSI_LIKELY(ends)) {
        cursor->at += (unsigned)__builtin_ctz(ends) / 8 + 1;
        word = le32toh(word) & (ends ^ (ends - 1));
        return (word & 0x7f) | (word >> 1 & 0x3f80) | (word >> 2 & 0x1fc000) | (word >> 3 & 0xfe00000);
    }
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return value;
    }
    return jsi_cursor_fail(cursor);
}

static inline uint64_t jsi_get_at_most(jsi_cursor *cursor, uint64_t most) {
    uint64_t value = jsi_get_varint(cursor);
    return JSI_LIKELY(value <= most) ? value : jsi_cursor_fail(cursor);
}

static inline uint32_t jsi_get_u32(jsi_cursor *cursor) { return (uint32_t)jsi_get_at_most(cursor, UINT32_MAX); }

static inline int64_t jsi_get_signed(jsi_cursor *cursor) {
    uint64_t value = jsi_get_varint(cursor);
    return (int64_t)(value >> 1 ^ (value & 1 ? UINT64_MAX : 0));
}

static inline jsi_cursor jsi_get_block(jsi_cursor *cursor) {
    uint64_t size = jsi_get_varint(cursor);
    if (size > jsi_cursor_left(cursor)) size = jsi_cursor_fail(cursor);
    jsi_cursor block = jsi_cursor_over(cursor->at, size);
    cursor->at = block.end;
    return block;
}
