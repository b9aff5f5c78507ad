/* Turns the catalog's paths into functions and source lines. A binary that is gone or was rebuilt gives a warning and
 * frames without names, never wrong ones. Safe from any thread; frames last as long as the job, and their texts are
 * safe to print. */
#pragma once

#include "aggregate/run/result.h"

typedef enum {
    JSI_CODE_PROGRAM,
    JSI_CODE_RUNTIME, /* the C library, or the runtime of a language or a device */
    JSI_CODE_MPI,     /* MPI and the libraries under it */
    JSI_CODE_TOOL,
} jsi_code_kind;

typedef struct {
    const char *function; /* `[libfoo.so+0x4a20]` or `[libfoo.so]` where it has no name */
    const char *module;   /* the file's name without its folder */
    const char *file;     /* null where there is no source line */
    int line;
    uint64_t function_key; /* the hash of `function`, so it also matches across builds */
    uint64_t offset;
    jsi_code_kind kind;
    bool named, inlined; /* an inlined frame is followed by the one that it was inlined into */
    bool serves_caller;  /* the C library, that of a language, or the tool: its time is charged to its caller */
} jsi_frame;

enum { JSI_MAX_FRAMES = 4 * JSI_MAX_DEPTH };

typedef struct {
    const jsi_frame *frames[JSI_MAX_FRAMES]; /* the innermost first */
    size_t count;
    bool partial; /* the outermost frames are missing */
} jsi_stack;

void jsi_stack_of(const jsi_job *job, uint64_t path_key, jsi_stack *stack);

/* Null for a path without frames. */
const jsi_frame *jsi_innermost_frame(const jsi_job *job, uint64_t path_key);

/* How many of the innermost frames have their time charged to the next. None with --runtime. */
size_t jsi_charged_frames(const jsi_job *job, const jsi_stack *stack);

/* The innermost frame outside the C library, MPI, other runtimes and the tool, or null. Under a script, code of a
 * package or without lines gives way to the script's frame that called it. */
const jsi_frame *jsi_program_frame(const jsi_job *job, uint64_t path_key);

/* Whether the path leads through an OpenMP runtime, and whether it ends in a library's wait for other threads. */
bool jsi_is_in_parallel_region(const jsi_job *job, uint64_t path_key);
bool jsi_waits_for_threads(const jsi_job *job, uint64_t path_key);

/* A site's MPI function, and the program's frame that called it, which may be null. */
const char *jsi_site_function(const jsi_job *job, uint64_t site_key);
const jsi_frame *jsi_site_frame(const jsi_job *job, uint64_t site_key);

/* The two together, for results. `call` is null where there is no site. */
typedef struct {
    const char *call;
    const jsi_frame *frame;
} jsi_site_name;

static inline jsi_site_name jsi_site_named(const jsi_job *job, uint64_t site_key) {
    return site_key ? (jsi_site_name){jsi_site_function(job, site_key), jsi_site_frame(job, site_key)}
                    : (jsi_site_name){0};
}

/* For aggregate/open/. */
struct jsi_symbols *jsi_symbols_new(const jsi_job *job);
void jsi_symbols_free(struct jsi_symbols *symbols);
void jsi_warn_of_symbols(const jsi_job *job);
