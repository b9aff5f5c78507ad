#include "aggregate/symbols/symbols.h"

#include "aggregate/run/names.h"
#include "aggregate/symbols/binary.h"
#include "base/text.h"
#include "format/libraries.h"

#include <fnmatch.h>
#include <pthread.h>

typedef struct {
    const char *path, *name;
    const char *script_function; /* null for a binary */
    jsi_code_kind kind;
    jsi_binary *binary;
    jsi_binary_search outcome;
} module;

/* What is at one address. */
typedef struct {
    size_t count;
    bool is_script, is_in_package; /* one of Python's */
    bool is_framework;             /* PyTorch or the standard library, whose callers' lines say more */
    jsi_frame frames[];
} place;

struct jsi_symbols {
    const jsi_job *job;
    pthread_mutex_t lock;
    jsi_map modules, places;
    JSI_ARRAY(const module *) unusable;
};

/* MPI's bindings, and libraries that it leans on but a program might also use. */
static const char *const mpi_companions[] = {
    "libmpi_*",    "libmpifort*", "libmpicxx*", "libopen-rte*",  "libpmi*",   "libucm.*", "libpsm*",
    "libibverbs*", "libmlx*",     "libhwloc.*", "libevent[-_]*", "libhcoll*", "libucc.*", "MPI.*.so",
};
static const char *const language_libraries[] = {
    "libc.*",       "libc-*",       "libm.*",       "libm-*",       "libmvec*",   "libpthread*", "libdl[.-]*",
    "librt[.-]*",   "ld-*",         "ld64.*",       "*vdso*",       "libstdc++*", "libc++*",     "libgcc_s*",
    "libgfortran*", "libquadmath*", "libifcore*",   "libimf*",      "libsvml*",   "libintlc*",   "libunwind*",
    "libpython*",   "python[23]*",  "libjemalloc*", "libtcmalloc*",
};
/* Time in these is mostly waiting for threads or devices, which is not their caller's work. */
static const char *const other_runtimes[] = {
    "libgomp*",  "libomp.*",   "libiomp*",   "libpapi*", "libcuda.*",   "libcudart*",
    "libcupti*", "libamdhip*", "libOpenCL*", "libpocl*", "libnvidia-*",
};
/* What a static link puts inside the program. */
static const char *const mpi_functions[] = {"MPI_*",  "PMPI_*", "MPIR_*", "MPID*",
                                            "ompi_*", "opal_*", "mpi_*_", "pmpi_*"};
static const char *const runtime_functions[] = {"_start", "__libc_*", "GOMP_*", "__kmp*", "_gfortran_*"};

static bool matches(const char *name, const char *const *patterns, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], name, 0) == 0) return true;
    return false;
}

#define MATCHES(name, patterns) matches(name, patterns, JSI_COUNT(patterns))

static jsi_code_kind kind_of_library(const char *name) {
    if (jsi_is_inside_mpi(name) || MATCHES(name, mpi_companions)) return JSI_CODE_MPI;
    return MATCHES(name, language_libraries) || MATCHES(name, other_runtimes) ? JSI_CODE_RUNTIME : JSI_CODE_PROGRAM;
}

static jsi_code_kind kind_of_script(const char *path) {
    if (strstr(path, "/mpi4py/") || jsi_ends_with(path, "/torch/distributed/distributed_c10d.py") ||
        jsi_ends_with(path, "/torch/distributed/c10d_logger.py"))
        return JSI_CODE_MPI;
    return jsi_starts_with(path, "<frozen ") ? JSI_CODE_RUNTIME : JSI_CODE_PROGRAM;
}

/* A program may name its own functions like MPI's, but then it has source lines for them. */
static jsi_code_kind kind_of_frame(const jsi_frame *frame, jsi_code_kind of_module) {
    if (of_module != JSI_CODE_PROGRAM) return of_module;
    if (frame->file) return frame->inlined && strstr(frame->file, "/include/c++/") ? JSI_CODE_RUNTIME : of_module;
    if (MATCHES(frame->function, mpi_functions)) return JSI_CODE_MPI;
    return MATCHES(frame->function, runtime_functions) ? JSI_CODE_RUNTIME : of_module;
}

struct jsi_symbols *jsi_symbols_new(const jsi_job *job) {
    struct jsi_symbols *symbols = JSI_NEW(struct jsi_symbols, 1);
    symbols->job = job;
    pthread_mutex_init(&symbols->lock, NULL);
    return symbols;
}

static void free_module(void *value) {
    jsi_binary_close(((module *)value)->binary);
    free(value);
}

void jsi_symbols_free(struct jsi_symbols *symbols) {
    jsi_map_release(&symbols->modules, free_module);
    jsi_map_release(&symbols->places, free);
    pthread_mutex_destroy(&symbols->lock);
    free(symbols->unusable.items);
    free(symbols);
}

/* Frees `text`, and returns a printable copy that lasts. */
static const char *keep(const jsi_job *job, char *text) {
    jsi_make_printable(text);
    const char *kept = jsi_job_text(job, jsi_catalog_add_text(job->catalog, text));
    free(text);
    return kept;
}

static const module *module_for(struct jsi_symbols *symbols, uint64_t key) {
    module *found = jsi_map_find(&symbols->modules, key);
    if (found) return found;
    const jsi_job *job = symbols->job;
    const jsi_known_module *known = jsi_catalog_module(job->catalog, key);
    found = JSI_NEW(module, 1);
    found->path = known ? jsi_job_text(job, known->path) : "unknown code";
    found->name = keep(job, jsi_copy_text(jsi_base_name(found->path)));
    found->kind = known && known->is_tool ? JSI_CODE_TOOL : known ? kind_of_library(found->name) : JSI_CODE_RUNTIME;
    if (known && jsi_starts_with(jsi_job_text(job, known->build_id), JSI_SCRIPT_PREFIX)) {
        found->script_function = jsi_job_text(job, known->build_id) + strlen(JSI_SCRIPT_PREFIX);
        found->kind = kind_of_script(found->path);
    } else if (known) {
        char *folders = jsi_new_text("%s:%s:.", job->scope->binaries ? job->scope->binaries : ".", job->folder);
        found->binary = jsi_binary_open(found->path, jsi_job_text(job, known->build_id), folders, job->folder,
                                        found->kind == JSI_CODE_PROGRAM, &found->outcome);
        free(folders);
        if (!found->binary && found->kind == JSI_CODE_PROGRAM) JSI_PUSH(symbols->unusable, found);
    }
    jsi_map_keep(&symbols->modules, key, found);
    return found;
}

static char *stand_in_name(const module *home, uint64_t offset) {
    uint64_t start = home->binary ? jsi_binary_function_start(home->binary, offset) : 0;
    return start ? jsi_new_text("[%s+%#llx]", home->name, (unsigned long long)start) : jsi_new_text("[%s]", home->name);
}

static place *resolve(struct jsi_symbols *symbols, const jsi_known_path *path) {
    const module *home = module_for(symbols, path->module);
    jsi_source_frames found = {0};
    if (home->binary) jsi_binary_look_up(home->binary, path->offset, &found);
    if (!path->module && path->offset == JSI_OMP_IDLE_OFFSET)
        JSI_PUSH(found, (jsi_source_frame){.function = jsi_copy_text(JSI_OMP_IDLE_NAME)});
    if (home->script_function)
        JSI_PUSH(found, (jsi_source_frame){.function = jsi_copy_text(home->script_function),
                                           .file = home->path,
                                           .line = (int)JSI_MIN(path->offset, INT32_MAX)});
    if (!found.count) JSI_PUSH(found, (jsi_source_frame){0});
    place *result = jsi_allocate(1, sizeof *result + found.count * sizeof(jsi_frame));
    result->is_script = home->script_function;
    result->is_framework = strstr(home->path, "-packages/torch/") ||
                           (strstr(home->path, "/lib/python") && !strstr(home->path, "-packages/"));
    result->is_in_package = strstr(home->path, "/lib/python");
    JSI_EACH (source, found) {
        jsi_frame *frame = &result->frames[result->count++];
        *frame = (jsi_frame){.module = home->name, .offset = path->offset, .named = source->function};
        frame->inlined = result->count < found.count;
        frame->function = keep(symbols->job, frame->named ? source->function : stand_in_name(home, path->offset));
        frame->function_key = jsi_hash_text(frame->function, 0);
        if (source->file && source->line > 0) {
            frame->file = keep(symbols->job, jsi_copy_text(source->file));
            frame->line = source->line;
        }
        frame->kind = kind_of_frame(frame, home->kind);
        frame->serves_caller =
            frame->kind == JSI_CODE_TOOL || (frame->kind == JSI_CODE_RUNTIME && path->module &&
                                             (frame->inlined || MATCHES(home->name, language_libraries) ||
                                              jsi_starts_with(frame->function, "_gfortran_")));
    }
    free(found.items);
    return result;
}

static const place *place_of(struct jsi_symbols *symbols, const jsi_known_path *path) {
    uint64_t key = jsi_hash_pair(path->module, path->offset);
    pthread_mutex_lock(&symbols->lock);
    place *found = jsi_map_find(&symbols->places, key);
    if (!found) jsi_map_keep(&symbols->places, key, found = resolve(symbols, path));
    pthread_mutex_unlock(&symbols->lock);
    return found;
}

void jsi_stack_of(const jsi_job *job, uint64_t path_key, jsi_stack *stack) {
    stack->count = 0;
    for (const jsi_known_path *path; stack->count < JSI_MAX_FRAMES && (path = jsi_catalog_path(job->catalog, path_key));
         path_key = path->parent) {
        const place *at = place_of(job->symbols, path);
        for (size_t i = 0; i < at->count && stack->count < JSI_MAX_FRAMES; i++)
            stack->frames[stack->count++] = &at->frames[i];
    }
    stack->partial = path_key != JSI_PATH_WHOLE;
}

const jsi_frame *jsi_innermost_frame(const jsi_job *job, uint64_t path_key) {
    const jsi_known_path *path = jsi_catalog_path(job->catalog, path_key);
    return path ? place_of(job->symbols, path)->frames : NULL;
}

size_t jsi_charged_frames(const jsi_job *job, const jsi_stack *stack) {
    size_t count = 0;
    while (count < stack->count && stack->frames[count]->serves_caller) count++;
    /* The tool's own time has a row of its own, and the code that starts a process is nobody's caller. */
    bool has_caller = count + !stack->partial < stack->count && stack->frames[0]->kind != JSI_CODE_TOOL;
    return has_caller && !job->scope->shows_runtime ? count : 0;
}

const jsi_frame *jsi_program_frame(const jsi_job *job, uint64_t path_key) {
    const jsi_known_path *path = jsi_catalog_path(job->catalog, path_key);
    const jsi_frame *native = NULL;
    for (int depth = 0; path && depth < JSI_MAX_DEPTH; depth++, path = jsi_catalog_path(job->catalog, path->parent)) {
        const place *at = place_of(job->symbols, path);
        for (const jsi_frame *frame = at->frames; frame < at->frames + at->count; frame++) {
            if (frame->kind != JSI_CODE_PROGRAM) continue;
            if ((at->is_script && !at->is_framework) || (!native && frame->file && !at->is_in_package)) return frame;
            if (!native) native = frame;
        }
    }
    return native;
}

static bool is_of_openmp(const jsi_frame *frame) {
    static const char *const libraries[] = {"libgomp*", "libomp.*", "libomp-*", "libiomp*", "libnvomp*", "libcraymp*"};
    return MATCHES(frame->module, libraries) || strcmp(frame->function, JSI_OMP_IDLE_NAME) == 0;
}

bool jsi_is_in_parallel_region(const jsi_job *job, uint64_t path_key) {
    jsi_stack stack;
    jsi_stack_of(job, path_key, &stack);
    for (size_t i = 0; i < stack.count; i++)
        if (is_of_openmp(stack.frames[i])) return true;
    return false;
}

bool jsi_waits_for_threads(const jsi_job *job, uint64_t path_key) {
    static const char *const functions[] = {"*sched_yield", "pthread_spin_lock", "pthread_barrier_wait*",
                                            "blas_thread_server", "exec_blas_async_wait"};
    jsi_stack stack;
    jsi_stack_of(job, path_key, &stack);
    for (size_t i = 0; i < stack.count; i++) {
        if (is_of_openmp(stack.frames[i]) || MATCHES(stack.frames[i]->function, functions)) return true;
        if (stack.frames[i]->kind != JSI_CODE_RUNTIME) break;
    }
    return false;
}

const char *jsi_site_function(const jsi_job *job, uint64_t site_key) {
    const jsi_known_site *site = jsi_catalog_site(job->catalog, site_key);
    return site ? jsi_job_text(job, site->function) : JSI_UNKNOWN_NAME;
}

const jsi_frame *jsi_site_frame(const jsi_job *job, uint64_t site_key) {
    const jsi_known_site *site = jsi_catalog_site(job->catalog, site_key);
    return site ? jsi_program_frame(job, site->path) : NULL;
}

static int by_path(const void *a, const void *b) {
    return strcmp((*(const module *const *)a)->path, (*(const module *const *)b)->path);
}

void jsi_warn_of_symbols(const jsi_job *job) {
    JSI_SORT(job->symbols->unusable, by_path);
    JSI_EACH (each, job->symbols->unusable)
        jsi_warn(job, (jsi_warning){(*each)->outcome == JSI_BINARY_CHANGED ? JSI_WARN_BINARY_CHANGED
                                                                           : JSI_WARN_BINARY_ABSENT,
                                    .text = (*each)->path});
}
