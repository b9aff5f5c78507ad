/* The files that the program uses, and which descriptor stands for which. Everything here is safe in a signal handler
 * and after a fork, takes no lock, and keeps errno. */
#pragma once

#include "format/files.h"

/* Past the first number, names that differ only in their digits share an entry. Past the second, all share one. */
enum { JSI_MAX_NAMED_FILES = 192, JSI_MAX_FILES = 256, JSI_FILE_PATH_BYTES = 256 };

typedef struct {
    uint64_t key; /* claims the entry */
    bool is_ready;
    uint64_t device;
    jsi_file_sums sums[2]; /* of the other threads, and of the main one; with ticks for nanoseconds */
    char path[JSI_FILE_PATH_BYTES];
} jsi_file;

/* Entries are only ever added. Those that are not ready are to be passed over. */
extern jsi_file jsi_files[2 * JSI_MAX_FILES];

/* A descriptor, a bit above it the number of its entry from 1, or 0 if it is no file, and at the top the generation. */
enum { JSI_DESCRIPTOR_SLOTS = 1024 };
extern uint64_t jsi_descriptors[JSI_DESCRIPTOR_SLOTS];
extern uint32_t jsi_descriptor_generation;

jsi_file *jsi_identify_descriptor(int descriptor);

/* Null for a pipe, a socket, a device, or a file that only shows the kernel's state. */
JSI_INLINE jsi_file *jsi_file_of(int descriptor) {
    uint64_t slot = JSI_LOAD(jsi_descriptors[(unsigned)descriptor % JSI_DESCRIPTOR_SLOTS]);
    if (JSI_UNLIKELY((uint32_t)slot != (uint32_t)descriptor || slot >> 48 != JSI_LOAD(jsi_descriptor_generation)))
        return jsi_identify_descriptor(descriptor);
    uint16_t number = (uint16_t)(slot >> 32);
    return number ? &jsi_files[number - 1] : NULL;
}

/* For a descriptor that is about to be closed: a file that was opened or used here, and otherwise null. */
jsi_file *jsi_forget_descriptor(int descriptor);

/* `path` is relative to the descriptor `folder`, as in openat. `descriptor` is -1 if it was not opened. */
jsi_file *jsi_file_named(int folder, const char *path, int descriptor);

/* Relative names mean other files from now on. */
void jsi_forget_relative_names(void);

/* Has each descriptor looked at again, in case it was closed and reused in a way that no wrapper saw. */
void jsi_doubt_descriptors(void);
