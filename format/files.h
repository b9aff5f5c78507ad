/* The record of a rank's use of one file in a span. docs/format.md gives its bytes. */
#pragma once

#include "base/bytes.h"

/* A path that ends in this stands for all files in a folder that were looked for, and never opened. */
#define JSI_ANY_FILE "/*"
/* In a path that stands for many, this replaces each run of digits. */
#define JSI_ANY_NUMBER '#'
#define JSI_OTHER_FILES "(other files)"

typedef enum {
    JSI_FILE_READ,
    JSI_FILE_WRITE,
    JSI_FILE_OPEN,
    JSI_FILE_STAT,
    JSI_FILE_SYNC,
    JSI_FILE_CALLS
} jsi_file_call;

/* Class k holds the reads and writes of under 8^(k+1) bytes, and the last one all larger ones. */
enum { JSI_FILE_SIZE_CLASSES = 8 };

/* Closing a file counts as time in opening it. */
typedef struct {
    uint64_t counts[JSI_FILE_CALLS], times_ns[JSI_FILE_CALLS];
    uint64_t bytes[JSI_FILE_WRITE + 1];
    uint64_t sizes[JSI_FILE_SIZE_CLASSES];
} jsi_file_sums;

enum { JSI_FILE_SUM_WORDS = sizeof(jsi_file_sums) / sizeof(uint64_t) };

static inline uint64_t *jsi_file_words(const jsi_file_sums *sums) { return (uint64_t *)(void *)sums; }

typedef struct {
    uint64_t begin_ns, end_ns;
    jsi_file_sums sums;
    const char *path, *mount; /* the mount is like `/scratch (lustre)`, or empty where it is not known */
} jsi_file_use;

void jsi_write_file_use(jsi_buffer *out, const jsi_file_use *use);
/* For the reader, which then reads the two texts. */
void jsi_read_file_use(jsi_cursor *in, jsi_file_use *use);

/* Replaces each run of digits in place. */
void jsi_fold_numbers(char *path);
