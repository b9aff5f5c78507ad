/* Function names and source lines from one program or library, through libelf and libdw. It reads regular files on
 * this machine and nothing else. Not for several threads. */
#pragma once

#include "aggregate/parallel/allocate.h"

typedef struct jsi_binary jsi_binary;

typedef struct {
    char *function;   /* demangled, or null */
    const char *file; /* or null; lasts as long as the binary */
    int line;
} jsi_source_frame;

typedef JSI_ARRAY(jsi_source_frame) jsi_source_frames;

typedef enum { JSI_BINARY_FOUND, JSI_BINARY_ABSENT, JSI_BINARY_CHANGED } jsi_binary_search;

/* Opens the file with this build id: at `path`, under the same name in one of `folders` (separated by colons), as
 * kept beside `run`, or among the system's debug files. Null where there is none. Reading lines takes much longer than
 * reading names. */
jsi_binary *jsi_binary_open(const char *path, const char *build_id, const char *folders, const char *run,
                            bool with_lines, jsi_binary_search *outcome);
void jsi_binary_close(jsi_binary *binary);

/* Appends what is at an address: inlined functions from the innermost on, then the one that holds them, so always
 * at least one frame. The caller frees the functions' names. */
void jsi_binary_look_up(jsi_binary *binary, uint64_t address, jsi_source_frames *frames);

/* By the unwind tables of a file that was opened with lines, or 0. */
uint64_t jsi_binary_function_start(const jsi_binary *binary, uint64_t address);

/* Demangled, and without the suffixes of a compiler's copies (`.cold`, `.isra.0`) and of versions, which change between
 * builds. The caller frees it. Null for null. */
char *jsi_readable_name(const char *symbol);
