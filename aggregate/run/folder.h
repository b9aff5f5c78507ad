/* Finds a run and its files. */
#pragma once

#include "aggregate/parallel/allocate.h"
#include "base/error.h"

/* Opens a file for reading if it is a regular one: a pipe could block for ever, and opening a device can act on it.
 * Returns -1 otherwise, with errno set. `size_bytes` may be null. */
int jsi_open_regular(const char *path, uint64_t *size_bytes);

typedef JSI_ARRAY(char *) jsi_texts;
void jsi_texts_free(jsi_texts *texts);

/* `measurement` is a run's folder, or the folder above, which means its newest run. Gives the run's folder and the
 * names of its files, with those of one host next to each other. The caller frees both. */
bool jsi_find_run(const char *measurement, char **folder, jsi_texts *files, jsi_error *error);

bool jsi_is_tail_file(const char *name);

/* Whether two files may hold chunks of the same ranks. */
bool jsi_files_belong_together(const char *a, const char *b);
