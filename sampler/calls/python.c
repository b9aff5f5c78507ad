#include "sampler/calls/python.h"

#include "base/linkage.h"
#include "base/map.h"
#include "sampler/calls/edges.h"
#include "sampler/calls/regions.h"
#include "sampler/core/notes.h"
#include "sampler/core/process.h"
#include "sampler/python/interpreter.h"
#include "sampler/python/merge.h"

#include <dlfcn.h>
#include <errno.h>

enum {
    /* Each frame is read at every call. This many reach through a helper or two to the line that matters. */
    USUAL_DEPTH = 4,
    LIBRARY_DEPTH = 8, /* PyTorch has as many as four of its own */
    BACKTRACE_DEPTH = 64,
    MAX_STACKS = JSI_MAX_EDGES,
    STRANGER_BITS = 8,
};

typedef struct {
    jsi_raw_frame *frames;
    uint32_t depth;
    bool whole;
} stack;

static bool has_python;
static uintptr_t mpi4py_begin, mpi4py_size;
static uintptr_t strangers[1 << STRANGER_BITS]; /* return addresses that are known not to be mpi4py's */
static void *(*save_thread)(void);
static void (*restore_thread)(void *state);

/* The interpreter's lock would do, but not every Python has one. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static jsi_map by_key;
static stack stacks[MAX_STACKS];
static size_t stack_count;

static __thread struct {
    unsigned releases; /* of the interpreter's lock, by mpi4py */
    const stack *released_at;
} own __attribute__((tls_model("initial-exec")));

static const stack *known_stack(uint64_t key) {
    pthread_mutex_lock(&lock);
    const stack *found = (const stack *)jsi_map_get(&by_key, key);
    pthread_mutex_unlock(&lock);
    return found;
}

static void name_moment(const jsi_python_moment *moment, stack *made) {
    static jsi_frames frames; /* too large for a small stack */
    if (!jsi_names_lock_for_program()) return;
    frames.depth = 0;
    frames.whole = true;
    jsi_merge_python_frames(moment, &frames);
    memcpy(made->frames, frames.frames, frames.depth * sizeof *frames.frames);
    made->depth = frames.depth;
    made->whole = frames.whole;
    jsi_names_unlock();
}

/* Without a moment it asks the interpreter. */
static const stack *add_stack(uint64_t key, uint32_t depth, const jsi_python_moment *moment) {
    if (JSI_LOAD(stack_count) == MAX_STACKS) {
        jsi_take_note(0, "the table of Python call stacks filled up; calls from further ones have no Python line");
        return NULL;
    }
    stack made = {.frames = calloc(depth, sizeof(jsi_raw_frame))}, *kept = NULL;
    if (made.frames && moment) name_moment(moment, &made);
    if (made.frames && !moment) made.depth = jsi_name_python_stack(depth, made.frames, &made.whole);
    pthread_mutex_lock(&lock);
    if (made.depth && stack_count < MAX_STACKS && jsi_map_put(&by_key, key, (uintptr_t)&stacks[stack_count])) {
        kept = &stacks[stack_count];
        *kept = made;
        JSI_STORE(stack_count, stack_count + 1);
    }
    pthread_mutex_unlock(&lock);
    if (!kept) free(made.frames);
    return kept;
}

/* Needs the interpreter's lock. */
static const stack *present_stack(void) {
    if (!jsi_is_measuring()) return NULL;
    int saved_errno = errno;
    uint32_t depth = jsi_self.settings.backtrace ? BACKTRACE_DEPTH : USUAL_DEPTH;
    uint64_t began = jsi_ticks(), key = jsi_python_stack_key(depth);
    const stack *found = known_stack(key);
    if (key && !found) found = add_stack(key, depth, NULL);
    JSI_ADD(jsi_locals.thread->tool_ticks, jsi_minus_or_zero(jsi_ticks(), began));
    errno = saved_errno;
    return found;
}

static void *read_stack_and_save_thread(void) {
    own.released_at = present_stack();
    own.releases++;
    return save_thread();
}

static void forget_stack_and_restore_thread(void *state) {
    own.released_at = NULL;
    own.releases -= own.releases > 0;
    restore_thread(state);
}

static void *stand_in_for(const jsi_import *import, void *unused) {
    const char *name = import->name;
    (void)unused;
    if (strcmp(name, "PyEval_SaveThread") == 0) return (void *)read_stack_and_save_thread;
    return strcmp(name, "PyEval_RestoreThread") == 0 ? (void *)forget_stack_and_restore_thread : NULL;
}

/* Only once it calls is the module sure to be wholly loaded. */
static int adopt_if_mpi4py(struct dl_phdr_info *module, size_t size, void *address) {
    (void)size;
    if (!strstr(module->dlpi_name, "/mpi4py/MPI.")) return 0;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
        uintptr_t begin = module->dlpi_addr + segment->p_vaddr;
        if (segment->p_type != PT_LOAD || (uintptr_t)address - begin >= segment->p_memsz) continue;
        jsi_redirect_imports(module, stand_in_for, NULL);
        JSI_STORE(mpi4py_begin, begin);
        JSI_RELEASE(mpi4py_size, segment->p_memsz);
        return 1;
    }
    return 0;
}

static bool is_in_mpi4py(uintptr_t address) {
    uintptr_t *stranger = &strangers[jsi_slot(address, STRANGER_BITS)];
    if (!JSI_ACQUIRE(mpi4py_size) && JSI_LOAD(*stranger) != address && jsi_names_lock_for_program()) {
        int saved_errno = errno;
        if (!dl_iterate_phdr(adopt_if_mpi4py, (void *)address)) JSI_STORE(*stranger, address);
        jsi_names_unlock();
        errno = saved_errno;
    }
    uintptr_t size = JSI_ACQUIRE(mpi4py_size);
    return address - JSI_LOAD(mpi4py_begin) < size;
}

void jsi_look_for_python(void) {
    save_thread = dlsym(RTLD_DEFAULT, "PyEval_SaveThread");
    restore_thread = dlsym(RTLD_DEFAULT, "PyEval_RestoreThread");
    has_python = jsi_find_python() && save_thread && restore_thread;
}

uintptr_t jsi_python_caller(uintptr_t return_address) {
    if (!has_python || return_address - (uintptr_t)stacks < sizeof stacks || !is_in_mpi4py(return_address))
        return return_address;
    const stack *found = own.releases || !jsi_python_is_held() ? own.released_at : present_stack();
    return found ? (uintptr_t)found : return_address;
}

uintptr_t jsi_python_stand_in(uintptr_t return_address) {
    uint8_t scratch[JSI_PYTHON_SCRATCH_BYTES];
    jsi_python_moment moment;
    if (!has_python || !jsi_is_measuring()) return return_address;
    int saved_errno = errno;
    uint64_t began = jsi_ticks(), key = 0;
    jsi_copy_python_moment(false, jsi_self.settings.backtrace ? BACKTRACE_DEPTH : LIBRARY_DEPTH, scratch, &moment);
    for (uint32_t i = 0; i < moment.depth; i++)
        key = jsi_hash_pair(key + moment.frames[i].code, ~(uint64_t)moment.frames[i].position_bytes);
    const stack *found = known_stack(key);
    if (key && !found) found = add_stack(key, moment.depth, &moment);
    JSI_ADD(jsi_locals.thread->tool_ticks, jsi_minus_or_zero(jsi_ticks(), began));
    errno = saved_errno;
    return found ? (uintptr_t)found : return_address;
}

bool jsi_python_frames(uintptr_t caller, jsi_frames *frames) {
    if (caller - (uintptr_t)stacks >= sizeof stacks) return false;
    const stack *known = (const stack *)caller;
    memcpy(frames->frames, known->frames, known->depth * sizeof *known->frames);
    frames->depth = known->depth;
    frames->whole = known->whole;
    return true;
}
