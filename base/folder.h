/* Lists a folder without allocating, which JSI's threads in a job must not ask of the C library. */
#pragma once

#include "base/basics.h"

typedef struct {
    int file; /* -1 if the folder could not be opened, and it then has no entries */
    size_t at, end;
    _Alignas(uint64_t) char entries[1024];
} jsi_folder;

bool jsi_folder_open(jsi_folder *folder, const char *path);

/* The next name other than . and .., which is valid until the next call. At the end it is null, and the folder closed.
 */
const char *jsi_folder_next(jsi_folder *folder);

/* For a listing that is left early. */
void jsi_folder_close(jsi_folder *folder);
