#include "synthetic/by_hand.h"

#include "base/text.h"

#include <ftw.h>
#include <limits.h>
#include <link.h>
#include <sys/stat.h>

enum { MAX_BUILD_ID_BYTES = 64, OPEN_FOLDERS = 8 };

typedef struct {
    uintptr_t address, load_address;
    const char *path;
    char build_id[2 * MAX_BUILD_ID_BYTES + 1];
} module_search;

void jsi_hand_open(jsi_hand_rank *rank, const char *folder, const char *host, uint32_t number, uint32_t rank_count) {
    *rank = (jsi_hand_rank){.header = {.rank = number, .rank_count = rank_count, .origin_unix_ns = JSI_HAND_ORIGIN_NS}};
    char path[PATH_MAX];
    mkdir(folder, 0777);
    if (jsi_print(path, sizeof path, "%s/%s" JSI_LOG_SUFFIX, folder, host)) rank->log = fopen(path, "abe");
    rank->failed = !rank->log;
    jsi_write_attribute(&rank->names, JSI_KEY_HOST, host);
    jsi_write_attribute(&rank->names, JSI_KEY_COMMAND, "synthetic");
    jsi_write_attribute(&rank->names, JSI_KEY_MPI, "synthetic");
    jsi_write_attribute(&rank->names, JSI_KEY_VERSION, JSI_VERSION);
}

static void read_build_id(const uint8_t *notes, size_t size, char *into) {
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
        const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(notes + at);
        size_t body = at + sizeof *note + (note->n_namesz + 3) / 4 * 4;
        for (size_t i = 0; note->n_type == NT_GNU_BUILD_ID && i < JSI_MIN(note->n_descsz, MAX_BUILD_ID_BYTES); i++)
            jsi_print(into + 2 * i, 3, "%02x", notes[body + i]);
        at = body + (note->n_descsz + 3) / 4 * 4;
    }
}

static int find_module(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    module_search *search = context;
    bool holds = false;
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum; part++)
        holds |= part->p_type == PT_LOAD && search->address - (info->dlpi_addr + part->p_vaddr) < part->p_memsz;
    if (!holds) return 0;
    search->load_address = info->dlpi_addr;
    search->path = info->dlpi_name[0] ? info->dlpi_name : "/proc/self/exe";
    for (const ElfW(Phdr) *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum; part++)
        if (part->p_type == PT_NOTE)
            read_build_id((const uint8_t *)(info->dlpi_addr + part->p_vaddr), part->p_memsz, search->build_id);
    return 1;
}

static uint32_t module_of(jsi_hand_rank *rank, const module_search *found) {
    uint32_t id = (uint32_t)jsi_map_get(&rank->modules, found->load_address);
    char path[PATH_MAX];
    if (id || !found->path || !realpath(found->path, path)) return id;
    id = (uint32_t)rank->modules.count + 1;
    rank->failed |= !jsi_map_put(&rank->modules, found->load_address, id);
    jsi_write_module(&rank->names, &(jsi_module){id, false, found->load_address, path, found->build_id});
    return id;
}

uint32_t jsi_hand_frame(jsi_hand_rank *rank, uint32_t parent, void (*function)(void)) {
    module_search search = {.address = (uintptr_t)function};
    dl_iterate_phdr(find_module, &search);
    jsi_path path = {JSI_FIRST_PATH + rank->path_count++, parent, module_of(rank, &search),
                     search.address - search.load_address};
    jsi_write_path(&rank->names, &path);
    return path.id;
}

uint32_t jsi_hand_site(jsi_hand_rank *rank, const char *function, jsi_call_kind kind, uint32_t path) {
    jsi_site site = {.id = ++rank->site_count, .path = path, .kind = kind, .function = function};
    jsi_write_site(&rank->names, &site);
    return site.id;
}

jsi_edge_sum jsi_hand_edge(uint32_t from, uint32_t site, uint64_t count, double compute_ns, double call_ns) {
    double passes = (double)count;
    return (jsi_edge_sum){.from = from,
                          .site = site,
                          .count = count,
                          .call_ns = passes * call_ns,
                          .compute_ns = passes * compute_ns,
                          .timed = count,
                          .timed_ns = passes * compute_ns,
                          .timed_squares = passes * compute_ns * compute_ns,
                          .least_compute_ns = compute_ns,
                          .least_call_ns = call_ns};
}

static void write_chunk(jsi_hand_rank *rank, jsi_chunk_kind kind, jsi_buffer *payload) {
    if (!payload->count) return;
    rank->header.kind = kind;
    jsi_buffer_clear(&rank->packed);
    rank->failed = rank->failed || !jsi_chunk_pack(&rank->codec, rank->header, payload, &rank->packed) ||
                   fwrite(rank->packed.items, rank->packed.count, 1, rank->log) != 1;
    rank->header.sequence++;
    jsi_buffer_clear(payload);
}

static void flush_all_but_summary(jsi_hand_rank *rank, uint64_t time_ns) {
    rank->header.time_ns = time_ns;
    write_chunk(rank, JSI_CHUNK_NAMES, &rank->names);
    write_chunk(rank, JSI_CHUNK_DETAIL, &rank->detail);
}

void jsi_hand_flush(jsi_hand_rank *rank, uint64_t time_ns) {
    flush_all_but_summary(rank, time_ns);
    write_chunk(rank, JSI_CHUNK_SUMMARY, &rank->summary);
}

bool jsi_hand_close(jsi_hand_rank *rank, jsi_ending ending, uint64_t time_ns) {
    flush_all_but_summary(rank, time_ns);
    rank->header.last = ending != JSI_ENDED_UNKNOWN;
    if (rank->header.last)
        jsi_write_state(&rank->summary, &(jsi_state){.time_ns = time_ns, .ending = ending, .site = rank->site_count});
    write_chunk(rank, rank->header.last ? JSI_CHUNK_SUMMARY : JSI_CHUNK_TAIL, &rank->summary);
    bool closed = rank->log && fclose(rank->log) == 0;
    free(rank->names.items);
    free(rank->summary.items);
    free(rank->detail.items);
    free(rank->packed.items);
    jsi_map_free(&rank->modules);
    jsi_codec_free(&rank->codec);
    return closed && !rank->failed;
}

char *jsi_hand_folder(void) {
    const char *base = getenv("TMPDIR");
    char path[PATH_MAX];
    if (!jsi_print(path, sizeof path, "%s/jsi-synthetic-XXXXXX", base && *base ? base : "/tmp")) return NULL;
    return mkdtemp(path) ? strdup(path) : NULL;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

void jsi_hand_remove(char *folder) {
    if (folder) nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    free(folder);
}
