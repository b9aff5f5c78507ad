/* Numbers modules, call paths and sites, and writes a record for each when it is first seen. All but the locking
 * functions need the lock, which also guards the unwinder. */
#pragma once

#include "base/bytes.h"
#include "format/records.h"

#include <link.h>

JSI_EXPORT void jsi_names_lock(void);
JSI_EXPORT void jsi_names_unlock(void);
/* False if it did not come free in time, or if this thread has it. */
JSI_EXPORT bool jsi_names_lock_within(uint64_t wait_ns);
/* For the program's threads, which must not wait for good: the holder may be this thread, under a signal handler, or
 * may be waiting for a file system or for a lock that this thread has. False after a few seconds at most, and then at
 * once for as long as that holder stays. */
bool jsi_names_lock_for_program(void);
bool jsi_names_are_held_here(void);

typedef struct {
    uint32_t id;       /* 0 for code in no known module */
    uint32_t name_key; /* the same on all ranks */
    bool is_tool;
    bool wraps_mpi; /* the tool's other libraries stand in front of malloc, OpenMP and devices */
    bool is_mpi;    /* MPI itself, or one of its transports */
    bool is_python; /* CPython's interpreter */
} jsi_module_name;

/* Call it from dl_iterate_phdr. A module that has not been seen gets a number only if `may_add`. */
jsi_module_name jsi_name_module(const struct dl_phdr_info *module, bool may_add);

/* The file of a function that stands for something else. */
#define JSI_NO_SCRIPT "<python>"

/* See JSI_SCRIPT_PREFIX. */
jsi_module_name jsi_name_script_function(const char *file, const char *function);

typedef struct {
    jsi_module_name module;
    bool is_python_loop;
    uint64_t offset;
} jsi_raw_frame;

/* Innermost frame first. */
typedef struct {
    jsi_raw_frame frames[JSI_MAX_DEPTH];
    uint32_t depth;
    bool whole;
} jsi_frames;

static inline bool jsi_has_wrapper_frame(const jsi_frames *frames) {
    for (uint32_t i = 0; i < frames->depth; i++)
        if (frames->frames[i].module.wraps_mpi) return true;
    return false;
}

uint32_t jsi_name_path(const jsi_frames *frames);

/* The site that has `site->function` and these frames, made from `site` if it is new. 0 when there is no room, but
 * spilled sites always find room. `site->function` must stay valid. */
JSI_EXPORT uint32_t jsi_name_site(const jsi_site *site, const jsi_frames *frames);

/* Marks the site as shared if it was first reached by other frames than these. */
void jsi_check_site(uint32_t site, const jsi_frames *frames);

/* These two need no lock. */
const jsi_site *jsi_site_by_id(uint32_t site);
uint64_t jsi_site_key(uint32_t site);

/* Moves the records written so far to `out`. Sites come again in the next lot, so that damage to one chunk does not
 * leave their counts nameless. */
void jsi_collect_names(jsi_buffer *out);

void jsi_forget_names(void);
