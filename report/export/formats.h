/* The formats of jsireport export. All processes call a format's function, and the first one writes. */
#pragma once

#include "aggregate/timeline/dependencies.h"

#include <stdio.h>

typedef struct {
    const jsi_job *job;
    const char *path;
    FILE *out; /* open on `path` in the first process, unless the format writes a folder */
    jsi_slicing slicing;
    jsi_timeline timeline;               /* for the format to read into; the caller frees it */
    uint64_t stacks, graphs, call_paths; /* how many were written */
    bool is_folder;
} jsi_export;

typedef bool jsi_export_format(jsi_export *export, jsi_error *error);

jsi_export_format jsi_export_otf2, jsi_export_perfetto, jsi_export_folded, jsi_export_csv, jsi_export_graphml,
    jsi_export_cube;

/* All processes call it, and learn whether all of them got this far. */
bool jsi_all_succeeded(const jsi_workers *workers, bool succeeded);
