/* Text as people type it and as programs leave it. */
#pragma once

#include "base/basics.h"
#include "base/error.h"

/* Skips white space, including the no-break spaces and byte-order marks that pasted text brings. */
const char *jsi_skip_space(const char *text);

/* Whether `text` is `word`, apart from case and white space around it. */
bool jsi_is_word(const char *text, const char *word);

/* 1, on, yes, true or their opposites. */
bool jsi_parse_switch(const char *text, bool *on, jsi_error *error);

/* Edits between two names, ignoring case and the difference between `-` and `_`. For "did you mean". */
size_t jsi_edit_distance(const char *a, const char *b);

/* That, where `typed` may be a slip for `known` or a part of it, and otherwise SIZE_MAX. */
size_t jsi_typing_errors(const char *typed, const char *known);

/* Replaces control characters and bytes that are not UTF-8 with `?`, so that the text is safe to print. */
void jsi_make_printable(char *text);

const char *jsi_base_name(const char *path);
bool jsi_starts_with(const char *text, const char *prefix);
bool jsi_ends_with(const char *text, const char *suffix);

/* Like snprintf, but says whether all of it fitted. */
__attribute__((format(printf, 3, 4))) bool jsi_print(char *into, size_t size, const char *format, ...);

/* Reads the start of a small file, such as one in /proc, and ends it with a NUL. Returns the length, 0 on failure. */
size_t jsi_read_small_file(const char *path, char *into, size_t size);

/* The whole number that follows the first `mark` in such a text, or 0. */
uint64_t jsi_number_after(const char *text, const char *mark);
