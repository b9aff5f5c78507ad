/* Which parts of an ELF file name its code: the headers, symbols and debug sections, and none of its code or data. */
#pragma once

#include "base/bytes.h"

typedef struct {
    uint64_t begin, end;
} jsi_file_part;

typedef struct {
    char build_id[2 * 64 + 1]; /* as in a module's record */
    uint64_t file_bytes, kept_bytes;
    JSI_ARRAY(jsi_file_part) parts; /* the caller frees them */
} jsi_symbol_parts;

/* Debug sections are left out where all would be over `most_bytes`. False if the rest is too, or it is no ELF file. */
bool jsi_find_symbol_parts(int file, uint64_t most_bytes, jsi_symbol_parts *found);
