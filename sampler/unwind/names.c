#include "sampler/unwind/names.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "format/libraries.h"
#include "format/regions.h"
#include "format/writer.h"
#include "sampler/core/notes.h"
#include "sampler/system/lines.h"
#include "sampler/system/python_layout.h"
#include "sampler/unwind/rules.h"

#include <limits.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#define PROGRAM "/proc/self/exe"
#define VDSO "linux-vdso.so.1"

enum {
    /* Past this the table starts again, and paths that come back are written again under new numbers. */
    MAX_REMEMBERED_PATHS = 12000,
    PATH_BITS = 14,
    /* Leaves room for a spilled site for every function. */
    MAX_ORDINARY_SITES = 4096,
    BUILD_ID_TEXT_BYTES = 2 * 64 + 1,
};

typedef struct {
    jsi_site record;
    uint64_t key;
} known_site;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static known_site sites[JSI_MAX_SITES];
/* A third of the size of a jsi_map. */
static struct {
    uint64_t keys[1 << PATH_BITS];
    uint32_t ids[1 << PATH_BITS]; /* 0 for an empty place */
    uint32_t count;
} paths;
static struct {
    jsi_map modules, sites;
    uint32_t path_count, site_count, collected_sites, repeated_sites;
    jsi_buffer records;
} known;

static bool holder_is_stuck;
static __thread bool held_here __attribute__((tls_model("initial-exec")));

void jsi_names_lock(void) {
    pthread_mutex_lock(&lock);
    held_here = true;
}

bool jsi_names_lock_within(uint64_t wait_ns) {
    if (held_here) return false;
    if (pthread_mutex_trylock(&lock) == 0) return held_here = true;
    struct timespec deadline = jsi_timespec(jsi_clock_ns(CLOCK_REALTIME) + wait_ns);
    return held_here = pthread_mutex_timedlock(&lock, &deadline) == 0;
}

bool jsi_names_lock_for_program(void) {
    /* In several waits, so that time in which the whole process was stopped uses up only one. */
    const int waits = 20;
    const uint64_t wait_ns = 100 * JSI_MS;
    if (held_here || JSI_LOAD(holder_is_stuck)) return jsi_names_lock_within(0);
    for (int wait = 0; wait < waits; wait++)
        if (jsi_names_lock_within(wait_ns)) return true;
    JSI_STORE(holder_is_stuck, true);
    return false;
}

void jsi_names_unlock(void) {
    JSI_STORE(holder_is_stuck, false);
    held_here = false;
    pthread_mutex_unlock(&lock);
}

bool jsi_names_are_held_here(void) { return held_here; }

static void read_build_id(const struct dl_phdr_info *module, char text[BUILD_ID_TEXT_BYTES]) {
    text[0] = '\0';
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        uintptr_t at = module->dlpi_addr + segment->p_vaddr, end = at + segment->p_memsz;
        uintptr_t round = segment->p_align == 8 ? 7 : 3;
        if (segment->p_type != PT_NOTE || !jsi_module_holds(module, at, segment->p_memsz)) continue;
        while (at + sizeof(ElfW(Nhdr)) <= end) {
            const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)at;
            uintptr_t body = (at + sizeof *note + note->n_namesz + round) & ~round;
            at = (body + note->n_descsz + round) & ~round;
            if (at > end || note->n_type != NT_GNU_BUILD_ID || note->n_namesz != sizeof "GNU" ||
                memcmp(note + 1, "GNU", sizeof "GNU") != 0 || 2 * (size_t)note->n_descsz >= BUILD_ID_TEXT_BYTES)
                continue;
            for (size_t j = 0; j < note->n_descsz; j++) jsi_print(text + 2 * j, 3, "%02x", ((const uint8_t *)body)[j]);
            return;
        }
    }
}

typedef struct {
    const struct dl_phdr_info *module;
    char *path;
} file_search;

static bool note_if_of_module(char *mapping, void *argument) {
    const file_search *search = argument;
    const char *path = strchr(mapping, '/');
    return path && jsi_module_holds(search->module, strtoull(mapping, NULL, 16), 1) &&
           jsi_print(search->path, PATH_MAX, "%s", path);
}

/* A relative name holds only in the folder that the program was in at the time, so the kernel is asked. That still
 * knows a file by its path when it has been replaced or removed. */
static bool find_file(const struct dl_phdr_info *module, char path[PATH_MAX]) {
    static const char removed[] = " (deleted)";
    if (module->dlpi_name[0] == '/') return realpath(module->dlpi_name, path);
    path[0] = '\0';
    if (module->dlpi_name[0])
        jsi_each_line("/proc/self/maps", note_if_of_module, &(file_search){module, path});
    else
        path[JSI_MAX(readlink(PROGRAM, path, PATH_MAX - 1), 0)] = '\0';
    if (jsi_ends_with(path, removed)) path[strlen(path) - strlen(removed)] = '\0';
    return path[0];
}

static void write_module(const struct dl_phdr_info *module, jsi_module_name name, char build_id[BUILD_ID_TEXT_BYTES]) {
    static char path[PATH_MAX]; /* too large for a small stack */
    const char *given = module->dlpi_name[0] ? module->dlpi_name : PROGRAM;
    bool found = strcmp(given, VDSO) != 0 && find_file(module, path);
    struct stat file;
    if (!build_id[0] && found && stat(module->dlpi_name[0] ? path : PROGRAM, &file) == 0)
        jsi_print(build_id, BUILD_ID_TEXT_BYTES, "@%lld:%lld", (long long)file.st_size, (long long)file.st_mtime);
    jsi_write_module(&known.records,
                     &(jsi_module){name.id, name.is_tool, module->dlpi_addr, found ? path : given, build_id});
}

jsi_module_name jsi_name_module(const struct dl_phdr_info *module, bool may_add) {
    char build_id[BUILD_ID_TEXT_BYTES];
    read_build_id(module, build_id);
    const char *file = jsi_base_name(module->dlpi_name);
    uint64_t key = jsi_hash_text(build_id, jsi_hash_text(module->dlpi_name, 0));
    jsi_module_name name = {(uint32_t)jsi_map_get(&known.modules, key),
                            (uint32_t)jsi_hash_text(file, 0),
                            jsi_starts_with(file, "libjsi-"),
                            jsi_is_wrappers(file),
                            jsi_is_inside_mpi(file),
                            file[0] ? jsi_starts_with(file, "libpython") : jsi_python.is_the_program};
    if (name.id) return name;
    name.id = (uint32_t)known.modules.count + 1;
    if (!may_add || name.id >= JSI_MAX_MODULES || !jsi_map_put(&known.modules, key, name.id))
        return (jsi_module_name){0};
    write_module(module, name, build_id);
    return name;
}

jsi_module_name jsi_name_script_function(const char *file, const char *function) {
    char build_id[256];
    jsi_print(build_id, sizeof build_id, JSI_SCRIPT_PREFIX "%s", function);
    uint64_t key = jsi_hash_text(build_id, jsi_hash_text(file, 0));
    jsi_module_name name = {.id = (uint32_t)jsi_map_get(&known.modules, key), .name_key = (uint32_t)key};
    if (name.id) return name;
    name.id = (uint32_t)known.modules.count + 1;
    /* Half of the numbers are left for libraries and regions. */
    if (name.id >= JSI_MAX_MODULES / 2 && strcmp(file, JSI_REGION_FILE) != 0 && strcmp(file, JSI_NO_SCRIPT) != 0) {
        jsi_take_note(0, "the table of Python functions filled up, and further ones are taken together");
        return jsi_name_script_function(JSI_NO_SCRIPT, "(other Python functions)");
    }
    if (name.id >= JSI_MAX_MODULES || !jsi_map_put(&known.modules, key, name.id)) return (jsi_module_name){0};
    jsi_write_module(&known.records, &(jsi_module){.id = name.id, .path = file, .build_id = build_id});
    return name;
}

static void forget_paths(void) {
    if (paths.count) memset(paths.ids, 0, sizeof paths.ids);
    paths.count = 0;
}

uint32_t jsi_name_path(const jsi_frames *frames) {
    uint32_t path = frames->whole && frames->depth ? JSI_PATH_WHOLE : JSI_PATH_PARTIAL;
    if (paths.count > MAX_REMEMBERED_PATHS) forget_paths();
    for (uint32_t i = frames->depth; i-- > 0;) {
        const jsi_raw_frame *frame = &frames->frames[i];
        uint64_t key = jsi_hash_pair((uint64_t)path << 32 | frame->module.id, frame->offset);
        size_t at = jsi_slot(key, PATH_BITS);
        while (paths.ids[at] && paths.keys[at] != key) at = (at + 1) % JSI_COUNT(paths.ids);
        if (!paths.ids[at]) {
            if (JSI_FIRST_PATH + known.path_count == UINT32_MAX) return JSI_PATH_PARTIAL;
            paths.keys[at] = key;
            paths.ids[at] = JSI_FIRST_PATH + known.path_count++;
            paths.count++;
            jsi_write_path(&known.records, &(jsi_path){paths.ids[at], path, frame->module.id, frame->offset});
        }
        path = paths.ids[at];
    }
    return path;
}

/* The same on all ranks for the same code. */
static uint64_t path_key(const jsi_frames *frames) {
    uint64_t key = 0;
    for (uint32_t i = 0; i < frames->depth; i++)
        key = jsi_hash_pair(key + frames->frames[i].module.name_key, frames->frames[i].offset);
    return key;
}

uint32_t jsi_name_site(const jsi_site *site, const jsi_frames *frames) {
    uint64_t key = jsi_hash_text(site->function, path_key(frames) + site->flags);
    uint32_t id = (uint32_t)jsi_map_get(&known.sites, key);
    if (id) return id;
    id = known.site_count + 1;
    if (id >= (site->flags & JSI_SITE_SPILLED ? JSI_MAX_SITES : MAX_ORDINARY_SITES) ||
        !jsi_map_put(&known.sites, key, id))
        return 0;
    known.site_count++;
    sites[id] = (known_site){{id, jsi_name_path(frames), site->flags, site->kind, site->function}, key};
    jsi_write_site(&known.records, &sites[id].record);
    return id;
}

void jsi_check_site(uint32_t site, const jsi_frames *frames) {
    jsi_site *record = &sites[site].record;
    if (record->flags & (JSI_SITE_SHARED | JSI_SITE_SPILLED) ||
        jsi_hash_text(record->function, path_key(frames) + record->flags) == sites[site].key)
        return;
    record->flags |= JSI_SITE_SHARED;
    jsi_write_site(&known.records, record);
}

const jsi_site *jsi_site_by_id(uint32_t site) { return &sites[site].record; }
uint64_t jsi_site_key(uint32_t site) { return sites[site].key; }

void jsi_collect_names(jsi_buffer *out) {
    jsi_put_bytes(out, known.records.items, known.records.count);
    out->failed |= known.records.failed;
    jsi_buffer_clear(&known.records);
    while (known.repeated_sites < known.collected_sites) jsi_write_site(out, &sites[++known.repeated_sites].record);
    known.collected_sites = known.site_count;
}

void jsi_forget_names(void) {
    jsi_map_free(&known.modules);
    forget_paths();
    jsi_map_free(&known.sites);
    free(known.records.items);
    memset(&known, 0, sizeof known);
}
