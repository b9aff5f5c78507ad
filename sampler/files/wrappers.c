#include "sampler/files/wrappers.h"

#include "base/linkage.h"
#include "base/say.h"
#include "base/text.h"
#include "sampler/calls/edges.h"
#include "sampler/calls/regions.h"
#include "sampler/files/table.h"

#include <aio.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

/* All of these take at most six arguments, each in a register, and passing on more than there are does no harm. */
typedef long word;
#define WORDS word a, word b, word c, word d, word e, word f
#define PASS a, b, c, d, e, f

/* X(function, the kind of wrapper, its argument). A kind is a function below. */
#define WITH_64(X, name, ...) X(name, __VA_ARGS__) X(name##64, __VA_ARGS__)
/* clang-format off */
#define EACH_FUNCTION(X)                                                                                               \
    X(read, transfer, JSI_FILE_READ)               X(__read_chk, transfer, JSI_FILE_READ)                              \
    X(readv, transfer, JSI_FILE_READ)              WITH_64(X, pread, transfer, JSI_FILE_READ)                          \
    X(__pread_chk, transfer, JSI_FILE_READ)        X(__pread64_chk, transfer, JSI_FILE_READ)                           \
    X(preadv2, transfer, JSI_FILE_READ)            X(preadv64v2, transfer, JSI_FILE_READ)                              \
    WITH_64(X, preadv, transfer, JSI_FILE_READ)    WITH_64(X, aio_read, request, JSI_FILE_READ)                        \
    X(write, transfer, JSI_FILE_WRITE)             X(writev, transfer, JSI_FILE_WRITE)                                 \
    WITH_64(X, pwrite, transfer, JSI_FILE_WRITE)   WITH_64(X, pwritev, transfer, JSI_FILE_WRITE)                       \
    X(pwritev2, transfer, JSI_FILE_WRITE)          X(pwritev64v2, transfer, JSI_FILE_WRITE)                            \
    WITH_64(X, sendfile, transfer, JSI_FILE_WRITE) WITH_64(X, aio_write, request, JSI_FILE_WRITE)                      \
    X(fsync, transfer, JSI_FILE_SYNC)              X(fdatasync, transfer, JSI_FILE_SYNC)                               \
    X(sync_file_range, transfer, JSI_FILE_SYNC)    WITH_64(X, fstat, transfer, JSI_FILE_STAT)                          \
    WITH_64(X, open, opening, 0)                   WITH_64(X, openat, opening, 1)                                      \
    X(__open_2, opening, 0)                        X(__open64_2, opening, 0)                                           \
    X(__openat_2, opening, 1)                      X(__openat64_2, opening, 1)                                         \
    WITH_64(X, fopen, opening_stream, 0)           WITH_64(X, freopen, opening_stream, 0)                              \
    WITH_64(X, creat, opening, 0)                  X(access, looking, 0)                                               \
    WITH_64(X, stat, looking, 0)                   WITH_64(X, lstat, looking, 0)                                       \
    WITH_64(X, fstatat, looking, 1)                X(statx, looking, 1)                                                \
    WITH_64(X, __xstat, looking, -1)               WITH_64(X, __lxstat, looking, -1)                                   \
    X(close, closing, 0)                           X(dup2, closing, 1)                     X(dup3, closing, 1)         \
    X(chdir, moving, 0)                            X(fchdir, moving, 0)

/* stdio calls these through a table of its own. */
#define EACH_STDIO_FUNCTION(X)                                                                                         \
    X(_IO_file_read, stream_transfer, JSI_FILE_READ)                                                                   \
    X(_IO_file_write, stream_transfer, JSI_FILE_WRITE)                                                                 \
    X(_IO_file_close, closing_stream, 0)
/* clang-format on */

typedef word real_function(WORDS);

static __thread bool is_main __attribute__((tls_model("initial-exec")));
static uint64_t main_ticks, main_since;

/* The main thread has sums of its own, and so needs no locked instruction. */
#define ADD(file, member, amount)                                                                                      \
    ({                                                                                                                 \
        if (is_main)                                                                                                   \
            JSI_ADD((file)->sums[1].member, amount);                                                                   \
        else                                                                                                           \
            JSI_SHARED_ADD((file)->sums[0].member, amount);                                                            \
    })

typedef struct {
    uint64_t began;
    bool is_accounted;
} timing;

/* MPI's own files are not the program's, but those of MPI-IO are. */
JSI_INLINE bool is_wanted(void) {
    const jsi_place *place = jsi_locals.thread->place;
    if (JSI_LIKELY(place->kind != JSI_IN_CALL)) return jsi_is_measuring();
    return jsi_is_measuring() && jsi_is_file_call(jsi_function_at(jsi_edge_of(place)->function)->kind);
}

JSI_INLINE timing begin(void) {
    timing call = {jsi_ticks(), is_main && jsi_locals.thread->place->kind != JSI_IN_CALL};
    if (call.is_accounted) JSI_STORE(main_since, call.began);
    return call;
}

/* `file` is null where the call turns out not to have been on one. */
JSI_INLINE void end(timing call, uint64_t ended, jsi_file *file, jsi_file_call kind, uint64_t count) {
    uint64_t ticks = jsi_minus_or_zero(ended, call.began);
    if (call.is_accounted) JSI_STORE(main_since, 0);
    if (!file) return;
    if (call.is_accounted) JSI_ADD(main_ticks, ticks);
    ADD(file, counts[kind], count);
    ADD(file, times_ns[kind], ticks);
}

JSI_INLINE void add_bytes(jsi_file *file, jsi_file_call kind, word bytes) {
    if (bytes < 0) return;
    unsigned size_class = (63 - (unsigned)__builtin_clzl((uint64_t)bytes | 1)) / 3;
    ADD(file, bytes[kind], (uint64_t)bytes);
    ADD(file, sizes[JSI_MIN(size_class, JSI_FILE_SIZE_CLASSES - 1U)], 1);
}

JSI_INLINE word timed(real_function *real, int descriptor, jsi_file_call kind, WORDS) {
    jsi_file *file = is_wanted() ? jsi_file_of(descriptor) : NULL;
    if (!file) return real(PASS);
    timing call = begin();
    word result = real(PASS);
    end(call, jsi_ticks(), file, kind, 1);
    if (kind <= JSI_FILE_WRITE) add_bytes(file, kind, result);
    return result;
}

static word transfer(real_function *real, int kind, WORDS) { return timed(real, (int)a, (jsi_file_call)kind, PASS); }

static word stream_transfer(real_function *real, int kind, WORDS) {
    return timed(real, ((FILE *)a)->_fileno, (jsi_file_call)kind, PASS);
}

static word request(real_function *real, int kind, WORDS) {
    const struct aiocb *asked = (const struct aiocb *)a;
    jsi_file *file = is_wanted() ? jsi_file_of(asked->aio_fildes) : NULL;
    word bytes = (word)asked->aio_nbytes, result = real(PASS);
    if (!file || (int)result != 0) return result;
    ADD(file, counts[kind], 1);
    add_bytes(file, (jsi_file_call)kind, bytes);
    return result;
}

/* The path is looked at only once the kernel has found it readable, or has said that it names nothing. */
static jsi_file *file_after(bool succeeded, int folder, word path, int descriptor) {
    bool is_readable = path && (succeeded || errno == ENOENT);
    return is_readable && *(const char *)path ? jsi_file_named(folder, (const char *)path, descriptor) : NULL;
}

static word opening(real_function *real, int has_folder, WORDS) {
    bool wanted = is_wanted();
    timing call = wanted ? begin() : (timing){0};
    word result = real(PASS);
    uint64_t ended = jsi_ticks();
    jsi_forget_descriptor((int)result);
    if (wanted)
        end(call, ended, file_after((int)result >= 0, has_folder ? (int)a : AT_FDCWD, has_folder ? b : a, (int)result),
            JSI_FILE_OPEN, 1);
    return result;
}

static word opening_stream(real_function *real, int unused, WORDS) {
    bool wanted = is_wanted();
    timing call = wanted ? begin() : (timing){0};
    FILE *stream = (FILE *)real(PASS);
    uint64_t ended = jsi_ticks();
    (void)unused;
    if (stream) jsi_forget_descriptor(stream->_fileno);
    if (wanted) end(call, ended, file_after(stream, AT_FDCWD, a, stream ? stream->_fileno : -1), JSI_FILE_OPEN, 1);
    return (word)stream;
}

/* `before` says what comes before the path: 1 for a folder, and -1 for the version that old C libraries want. */
static word looking(real_function *real, int before, WORDS) {
    if (!is_wanted()) return real(PASS);
    timing call = begin();
    word result = real(PASS);
    uint64_t ended = jsi_ticks();
    end(call, ended, file_after((int)result == 0, before > 0 ? (int)a : AT_FDCWD, before ? b : a, -1), JSI_FILE_STAT,
        1);
    return result;
}

static word close_timed(real_function *real, int descriptor, WORDS) {
    jsi_file *file = jsi_forget_descriptor(descriptor);
    if (!file || !is_wanted()) return real(PASS);
    timing call = begin();
    word result = real(PASS);
    end(call, jsi_ticks(), file, JSI_FILE_OPEN, 0);
    return result;
}

static word closing(real_function *real, int second, WORDS) { return close_timed(real, (int)(second ? b : a), PASS); }

static word closing_stream(real_function *real, int unused, WORDS) {
    (void)unused;
    if ((FILE *)a == stderr) jsi_stderr_is_closing();
    return close_timed(real, ((FILE *)a)->_fileno, PASS);
}

static word moving(real_function *real, int unused, WORDS) {
    word result = real(PASS);
    (void)unused;
    jsi_forget_relative_names();
    return result;
}

#define DEFINE(name, kind, argument)                                                                                   \
    static real_function *real_##name;                                                                                 \
    static word wrap_##name(WORDS) { return kind(real_##name, argument, PASS); }
EACH_FUNCTION(DEFINE)
EACH_STDIO_FUNCTION(DEFINE)

typedef struct {
    const char *name;
    real_function **real, *wrapper;
} wrapping;

#define ROW(name, ...) {#name, &real_##name, wrap_##name},
static const wrapping wrappings[] = {EACH_FUNCTION(ROW)}, stdio_wrappings[] = {EACH_STDIO_FUNCTION(ROW)};

/* ---- Putting them in place ---- */

static bool is_in_place;

static bool is_ours(const struct dl_phdr_info *module) {
    return jsi_starts_with(jsi_base_name(module->dlpi_name), "libjsi-");
}

static void wrap_stdio(jsi_linkage *libc) {
    static const char *const tables[] = {"_IO_file_jumps", "_IO_wfile_jumps"};
    for (size_t i = 0; i < JSI_COUNT(tables); i++) {
        const Elf64_Sym *table = jsi_linkage_symbol(libc, tables[i], jsi_symbol_hash(tables[i]));
        for (const wrapping *each = stdio_wrappings; table && each < stdio_wrappings + JSI_COUNT(stdio_wrappings);
             each++) {
            void **slots = (void **)(libc->module.dlpi_addr + table->st_value),
                 *real = jsi_linkage_export(libc, each->name);
            JSI_STORE(*each->real, (real_function *)real);
            for (size_t at = 0; real && at < table->st_size / sizeof *slots; at++)
                if (slots[at] == real) jsi_linkage_store(libc, (void *)&slots[at], (uintptr_t)each->wrapper);
        }
    }
    jsi_linkage_seal(libc);
}

/* The first definition is the one that calls reach, be it another tool's. */
static int find_definitions(struct dl_phdr_info *module, size_t size, void *unused) {
    jsi_linkage linkage = jsi_linkage_of(module);
    (void)size, (void)unused;
    for (const wrapping *each = wrappings; each < wrappings + JSI_COUNT(wrappings); each++) {
        const Elf64_Sym *symbol =
            *each->real ? NULL : jsi_linkage_symbol(&linkage, each->name, jsi_symbol_hash(each->name));
        if (symbol) *each->real = (real_function *)(module->dlpi_addr + symbol->st_value);
    }
    if (jsi_linkage_export(&linkage, "_IO_file_jumps")) wrap_stdio(&linkage);
    return 0;
}

/* Only what is asked of the C library: a program may have an `open` of its own that means something else. */
static void *wrapper_for(const jsi_import *import, void *unused) {
    (void)unused;
    if (import->linkage->symbols[import->symbol].st_shndx != SHN_UNDEF) return NULL;
    if (import->name[0] < '_' || (import->name[0] == '_' && import->name[1] != '_')) return NULL;
    for (const wrapping *each = wrappings; each < wrappings + JSI_COUNT(wrappings); each++) {
        if (each->name[0] != import->name[0] || strcmp(each->name, import->name) != 0) continue;
        bool is_unbound = jsi_module_holds(&import->linkage->module, (uintptr_t)import->target, 1);
        bool is_libcs = jsi_import_version(import, "libc.") || jsi_import_version(import, "libpthread.") ||
                        jsi_import_version(import, "librt.");
        return *each->real && is_libcs && (is_unbound || import->target == (void *)*each->real) ? each->wrapper : NULL;
    }
    return NULL;
}

static bool wrap_module(const struct dl_phdr_info *module, void *unused) {
    (void)unused;
    if (!is_ours(module)) jsi_redirect_imports(module, wrapper_for, NULL);
    return true;
}

void jsi_wrap_file_calls_from(size_t first_module) {
    if (JSI_ACQUIRE(is_in_place)) jsi_visit_modules_from(first_module, wrap_module, NULL);
}

void jsi_wrap_file_calls(void) {
    is_main = true;
    if (JSI_ACQUIRE(is_in_place)) return;
    dl_iterate_phdr(find_definitions, NULL);
    JSI_RELEASE(is_in_place, true);
    jsi_wrap_file_calls_from(0);
}

uint64_t jsi_main_file_ticks(void) {
    uint64_t ticks = JSI_LOAD(main_ticks), since = JSI_LOAD(main_since);
    return ticks + (since ? jsi_minus_or_zero(jsi_ticks(), since) : 0);
}
