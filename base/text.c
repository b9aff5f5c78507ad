#include "base/text.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* <ctype.h> follows the locale, and in the job the locale is the program's. */
static char lower(char letter) { return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter); }

const char *jsi_skip_space(const char *text) {
    static const char *const spaces[] = {" ", "\t", "\r", "\n", "\u00a0", "\u202f", "\u2009", "\ufeff"};
    for (size_t i = 0; i < JSI_COUNT(spaces);) {
        if (jsi_starts_with(text, spaces[i])) {
            text += strlen(spaces[i]);
            i = 0;
        } else {
            i++;
        }
    }
    return text;
}

bool jsi_is_word(const char *text, const char *word) {
    for (text = jsi_skip_space(text); *word; text++, word++)
        if (lower(*text) != lower(*word)) return false;
    return !*jsi_skip_space(text);
}

bool jsi_parse_switch(const char *text, bool *on, jsi_error *error) {
    static const char *const words[] = {"0", "1", "off", "on", "no", "yes", "false", "true"};
    for (size_t i = 0; i < JSI_COUNT(words); i++) {
        if (!jsi_is_word(text, words[i])) continue;
        *on = i % 2;
        return true;
    }
    return jsi_fail(error, "it is neither on nor off");
}

static bool same_in_a_name(char a, char b) {
    return lower(a) == lower(b) || (a == '_' && b == '-') || (a == '-' && b == '_');
}

size_t jsi_edit_distance(const char *a, const char *b) {
    size_t row[65], length = strnlen(b, JSI_COUNT(row) - 1);
    for (size_t j = 0; j <= length; j++) row[j] = j;
    for (size_t i = 0; a[i]; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replaced = diagonal + !same_in_a_name(a[i], b[j - 1]), shifted = JSI_MIN(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = JSI_MIN(replaced, shifted);
        }
    }
    return row[length];
}

size_t jsi_typing_errors(const char *typed, const char *known) {
    size_t length = strlen(typed), distance = jsi_edit_distance(typed, known);
    if (length > 2 && distance > 1 && strcasestr(known, typed)) return 1;
    /* Two letters that change places count twice. */
    return distance <= (length + 1) / 3 ? distance : SIZE_MAX;
}

/* The bytes in the printable UTF-8 character at `text`, or 0. */
static size_t printable_length(const unsigned char *text) {
    static const uint32_t least_for_length[] = {0, 0, 0xa0, 0x800, 0x10000};
    if (text[0] < 0x80) return text[0] >= ' ' && text[0] != 0x7f;
    if (text[0] < 0xc0 || text[0] >= 0xf8) return 0;
    size_t length = 2 + (size_t)(text[0] >= 0xe0) + (size_t)(text[0] >= 0xf0);
    uint32_t point = text[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80) return 0;
        point = point << 6 | (text[i] & 0x3f);
    }
    bool surrogate = point >= 0xd800 && point <= 0xdfff, reserved = point == 0xfffe || point == 0xffff;
    bool reorders = (point >= 0x202a && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    return point < least_for_length[length] || point > 0x10ffff || surrogate || reserved || reorders ? 0 : length;
}

void jsi_make_printable(char *text) {
    while (*text) {
        size_t length = printable_length((const unsigned char *)text);
        if (!length) *text = '?';
        text += length ? length : 1;
    }
}

const char *jsi_base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool jsi_starts_with(const char *text, const char *prefix) { return strncmp(text, prefix, strlen(prefix)) == 0; }

bool jsi_ends_with(const char *text, const char *suffix) {
    size_t length = strlen(text), wanted = strlen(suffix);
    return length >= wanted && strcmp(text + length - wanted, suffix) == 0;
}

bool jsi_print(char *into, size_t size, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(into, size, format, arguments);
    va_end(arguments);
    return length >= 0 && (size_t)length < size;
}

size_t jsi_read_small_file(const char *path, char *into, size_t size) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    ssize_t length = file < 0 ? 0 : read(file, into, size - 1);
    if (file >= 0) close(file);
    if (length < 0) length = 0;
    into[length] = '\0';
    return (size_t)length;
}

uint64_t jsi_number_after(const char *text, const char *mark) {
    const char *at = strstr(text, mark);
    return at ? strtoull(at + strlen(mark), NULL, 10) : 0;
}
