#include "sampler/python/lines.h"

static int next_byte(jsi_cursor *table) { return (int)jsi_get_fixed(table, 1); }

/* Pairs of steps in bytes and lines. In 3.9 a pair gives where a line begins, and in 3.10 where it ends. */
static int line_in_pairs(jsi_cursor table, int line, int position, bool gives_ends) {
    for (int at = 0;;) {
        at += next_byte(&table);
        int step = (next_byte(&table) ^ 0x80) - 0x80;
        bool has_none = gives_ends && step == INT8_MIN;
        if (table.failed) return gives_ends ? -1 : line;
        if (at > position) return has_none ? 0 : gives_ends ? line + step : line;
        line += has_none ? 0 : step;
    }
}

/* Six bits at a time, the lowest first, and the sign in the lowest of all. */
static int next_step(jsi_cursor *table) {
    const int more = 64, longest_bits = 24;
    unsigned value = 0;
    for (int shift = 0, byte = more; byte & more && shift < longest_bits; shift += 6)
        value |= (unsigned)((byte = next_byte(table)) % more) << shift;
    return value & 1 ? -(int)(value / 2) : (int)(value / 2);
}

/* From 3.11 an entry begins with a byte that has its top bit set, a kind, and a number of 2-byte instructions. */
static int line_in_entries(jsi_cursor table, int line, int position) {
    enum { SAME_LINE = 10, NO_COLUMNS = 13, LONG_FORM, NO_LINE };
    for (int at = 0; !table.failed;) {
        int first = next_byte(&table), kind = first >> 3 & 15;
        if (!(first & 0x80)) continue;
        if (kind == NO_COLUMNS || kind == LONG_FORM) line = (int)((unsigned)line + (unsigned)next_step(&table));
        if (kind > SAME_LINE && kind < NO_COLUMNS) line += kind - SAME_LINE;
        at += 2 * (first % 8 + 1);
        if (at > position) return kind == NO_LINE ? 0 : line;
    }
    return -1;
}

int jsi_python_line(int minor, jsi_cursor table, int first_line, int position_bytes) {
    if (position_bytes < 0) return first_line;
    return minor >= 11 ? line_in_entries(table, first_line, position_bytes)
                       : line_in_pairs(table, first_line, position_bytes, minor == 10);
}
