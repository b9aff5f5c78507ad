#include "aggregate/run/index.h"

#include "aggregate/run/stream.h"
#include "base/clock.h"
#include "base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

/* A smaller run is scanned in a few milliseconds, and its folder is left as the job wrote it. */
enum { MIN_RUN_BYTES = 4 << 20 };
/* A log shows a change in its size, but a tail only in its time, which some file systems keep to two seconds. */
static const uint64_t STILL_TAIL_NS = 10 * JSI_S;

enum { LAYOUT = 2, WORD_BYTES = 8, PREFIX_BYTES = 3 * WORD_BYTES };
enum { CLOSED = 1, HAS_DETAIL = 2, NAMES_ITS_HOST = 4 };

/* ---- The stamp ---- */

typedef struct {
    uint64_t key, stamp, size_bytes, tail_written_ns;
} file_stamps;

static void add_stamps(void *into, const void *from) {
    file_stamps *a = into;
    const file_stamps *b = from;
    a->stamp = jsi_hash_pair(a->stamp, b->stamp);
    a->size_bytes += b->size_bytes;
    a->tail_written_ns = JSI_MAX(a->tail_written_ns, b->tail_written_ns);
}

static void stamp_source(size_t source, unsigned thread, jsi_table *out, const void *context) {
    (void)thread;
    JSI_EACH (path, ((const jsi_job *)context)->sources.items[source].paths) {
        struct stat about;
        if (stat(*path, &about) != 0 || access(*path, R_OK) != 0) about = (struct stat){0};
        uint64_t size_bytes = (uint64_t)about.st_size, written_ns = jsi_timespec_ns(about.st_mtim);
        const uint64_t facts[] = {size_bytes, written_ns, jsi_timespec_ns(about.st_ctim)};
        uint64_t stamp = jsi_hash_bytes(facts, sizeof facts, jsi_hash_text(jsi_base_name(*path), 0));
        jsi_table_add(out, &(file_stamps){0, stamp, size_bytes, jsi_is_tail_file(*path) ? written_ns : 0}, 1);
    }
}

/* ---- Reading ---- */

/* Another user who sees the run can work out its stamp, and could forge an index. Theirs reads as empty. */
static jsi_scan open_file(const jsi_job *job) {
    char *path = jsi_new_text("%s/" JSI_INDEX_NAME, job->folder);
    jsi_scan scan = {.never_reads_ahead = true};
    scan.file = jsi_open_regular(path, &scan.size_bytes);
    free(path);
    struct stat about;
    if (scan.file >= 0 && (fstat(scan.file, &about) != 0 || about.st_uid != geteuid())) scan.size_bytes = 0;
    return scan;
}

/* The stamp is compared first, so that an index that came with a copy of the run cannot ask for memory. */
static void read_head(const jsi_job *job, jsi_index *index) {
    jsi_scan scan = open_file(job);
    const uint8_t *bytes = jsi_scan_bytes(&scan, 0, PREFIX_BYTES);
    jsi_cursor prefix = jsi_cursor_over(bytes, bytes ? PREFIX_BYTES : 0);
    bool is_current = jsi_get_fixed(&prefix, WORD_BYTES) == index->stamp;
    uint64_t size = jsi_get_fixed(&prefix, WORD_BYTES), checksum = jsi_get_fixed(&prefix, WORD_BYTES);
    bytes = is_current && size < index->run_bytes ? jsi_scan_bytes(&scan, PREFIX_BYTES, size) : NULL;
    if (bytes && jsi_hash_bytes(bytes, size, index->stamp) == checksum) jsi_put_bytes(&index->head, bytes, size);
    jsi_scan_close(&scan);
}

jsi_index jsi_index_open(const jsi_job *job) {
    jsi_table stamps = JSI_KEYED(file_stamps, add_stamps);
    jsi_workers_run(job->workers, &(jsi_tasks){"Opening", job->sources.count, NULL, stamp_source, job}, &stamps, 1);
    const file_stamps *all = jsi_table_row(&stamps, 0);
    jsi_index index = {jsi_hash_text(JSI_VERSION, all->stamp + LAYOUT), all->size_bytes,
                       .worth_keeping = all->size_bytes >= MIN_RUN_BYTES &&
                                        all->tail_written_ns + STILL_TAIL_NS < job->opened_unix_ns};
    jsi_table_free(&stamps);
    if (index.worth_keeping && job->workers->process == 0) read_head(job, &index);
    jsi_workers_gather(job->workers, &index.head);
    return index;
}

void jsi_index_close(jsi_index *index) { free(index->head.items); }

static void get_sources(jsi_cursor *in, const jsi_index *index, jsi_job *job) {
    uint64_t most_chunks = index->run_bytes / JSI_CHUNK_HEADER_BYTES;
    JSI_EACH (source, job->sources) {
        source->stored.at = PREFIX_BYTES + index->head.count + jsi_get_at_most(in, index->run_bytes);
        source->stored.size_bytes = jsi_get_at_most(in, index->run_bytes);
        source->stored.checksum = jsi_get_fixed(in, WORD_BYTES);
        source->stored.chunk_count = jsi_get_at_most(in, most_chunks);
        most_chunks -= source->stored.chunk_count;
    }
}

static double get_real(jsi_cursor *in, double largest) {
    uint64_t bits = jsi_get_fixed(in, sizeof bits);
    double value;
    memcpy(&value, &bits, sizeof value);
    return fabs(value) <= largest ? value : (double)jsi_cursor_fail(in);
}

static void get_host(jsi_cursor *in, jsi_job *job) {
    const double largest_offset_ns = 0x1p63, largest_drift = 0.5;
    jsi_cursor stored = jsi_get_block(in);
    char name[JSI_MAX_TEXT_BYTES + 1];
    jsi_print(name, sizeof name, "%.*s", (int)JSI_MIN(jsi_cursor_left(&stored), sizeof name), (const char *)stored.at);
    jsi_make_printable(name);
    jsi_host host = {.name = jsi_job_text(job, jsi_catalog_add_text(job->catalog, name))};
    host.clock_offset_ns = get_real(in, largest_offset_ns);
    host.clock_drift = get_real(in, largest_drift);
    JSI_PUSH(job->hosts, host);
}

/* Most fields are stored as the step from the rank or chunk before, which is small. */
static uint64_t get_step(jsi_cursor *in, uint64_t from, uint64_t most) {
    uint64_t value = from + (uint64_t)jsi_get_signed(in);
    return value <= most ? value : jsi_cursor_fail(in);
}

static void get_rank(jsi_cursor *in, jsi_job *job) {
    const jsi_rank *before = job->ranks.count ? &job->ranks.items[job->ranks.count - 1] : &(jsi_rank){0};
    jsi_rank rank = {.rank = (uint32_t)get_step(in, before->rank, job->rank_count - 1), .clock_rate = 1};
    rank.host = (uint32_t)get_step(in, before->host, job->hosts.count - 1);
    rank.source = (uint32_t)get_step(in, before->source, job->sources.count - 1);
    rank.ending = (jsi_ending)jsi_get_at_most(in, JSI_ENDINGS - 1);
    rank.ending_code = jsi_get_u32(in);
    uint64_t flags = jsi_get_varint(in), chunk_count = job->sources.items[rank.source].stored.chunk_count;
    if (flags & NAMES_ITS_HOST) rank.host_key = jsi_hash_text(jsi_host_name(job, &rank), 0);
    jsi_rank_index *own = &rank.index;
    *own = (jsi_rank_index){rank.rank, job->rank_count, .closed = flags & CLOSED, .has_detail = flags & HAS_DETAIL};
    own->first_chunk = (uint32_t)get_step(in, before->index.first_chunk, chunk_count);
    own->chunk_count = (uint32_t)jsi_get_at_most(in, chunk_count - own->first_chunk);
    own->lost_chunks = jsi_get_u32(in);
    own->origin_unix_ns = get_step(in, before->index.origin_unix_ns, JSI_LATEST_UNIX_NS);
    own->last_ns = get_step(in, before->index.last_ns, JSI_LONGEST_NS);
    own->stored_bytes = jsi_get_varint(in);
    if (!own->chunk_count || (job->ranks.count && rank.rank <= before->rank)) jsi_cursor_fail(in);
    JSI_PUSH(job->ranks, rank);
}

bool jsi_index_recall(jsi_index *index, jsi_job *job) {
    jsi_cursor in = jsi_cursor_over(index->head.items, index->head.count);
    index->base_unix_ns = jsi_get_at_most(&in, JSI_LATEST_UNIX_NS + JSI_LONGEST_NS);
    job->rank_count = (uint32_t)jsi_get_at_most(&in, JSI_MAX_RANKS);
    get_sources(&in, index, job);
    for (uint64_t hosts = jsi_get_varint(&in); !in.failed && hosts; hosts--) get_host(&in, job);
    while (job->rank_count && job->hosts.count && jsi_cursor_left(&in)) get_rank(&in, job);
    if (!in.failed && job->ranks.count) return true;
    free(job->ranks.items);
    memset(&job->ranks, 0, sizeof job->ranks);
    job->hosts.count = index->head.count = 0;
    JSI_EACH (source, job->sources) source->stored.chunk_count = 0;
    return false;
}

static bool get_places(jsi_cursor in, jsi_source *source) {
    jsi_chunk_place place = {0};
    while (jsi_cursor_left(&in)) {
        place.kind = (uint8_t)jsi_get_at_most(&in, UINT8_MAX);
        place.file = (uint32_t)jsi_get_at_most(&in, source->paths.count - 1);
        place.at = get_step(&in, place.at, INT64_MAX);
        place.sequence = (uint32_t)get_step(&in, place.sequence, UINT32_MAX);
        place.time_ns = get_step(&in, place.time_ns, JSI_LONGEST_NS);
        place.stored_bytes = (uint32_t)jsi_get_at_most(&in, JSI_MAX_CHUNK_BYTES);
        JSI_PUSH(source->chunks, place);
    }
    return !in.failed && source->chunks.count == source->stored.chunk_count;
}

static bool read_section(const jsi_job *job, jsi_source *source) {
    jsi_scan scan = open_file(job);
    size_t size = source->stored.size_bytes;
    const uint8_t *bytes = jsi_scan_bytes(&scan, source->stored.at, size);
    bool sound = bytes && jsi_hash_bytes(bytes, size, 0) == source->stored.checksum &&
                 get_places(jsi_cursor_over(bytes, size), source);
    jsi_scan_close(&scan);
    return sound;
}

/* Files that have changed since they were stamped get places that do not load, and streams then tell of the loss. */
static void scan_again(jsi_source *source) {
    source->chunks.count = 0;
    jsi_source_scan(source, true);
    if (source->chunks.count == source->stored.chunk_count) return;
    source->chunks.count = 0;
    jsi_map_clear(&source->tail_offsets);
    while (source->chunks.count < source->stored.chunk_count)
        JSI_PUSH(source->chunks, (jsi_chunk_place){.time_ns = JSI_LONGEST_NS, .kind = JSI_CHUNK_SUMMARY});
}

void jsi_index_fetch(const jsi_job *job, jsi_source *source) {
    pthread_mutex_lock(&source->stored.lock);
    if (source->stored.chunk_count && !read_section(job, source)) scan_again(source);
    source->stored.chunk_count = 0;
    pthread_mutex_unlock(&source->stored.lock);
}

/* ---- Writing ---- */

static void put_step(jsi_buffer *out, uint64_t from, uint64_t value) { jsi_put_signed(out, (int64_t)(value - from)); }

static void put_places(jsi_buffer *out, const jsi_source *source) {
    jsi_chunk_place before = {0};
    JSI_EACH (place, source->chunks) {
        jsi_put_varint(out, place->kind);
        jsi_put_varint(out, place->file);
        put_step(out, before.at, place->at);
        put_step(out, before.sequence, place->sequence);
        put_step(out, before.time_ns, place->time_ns);
        jsi_put_varint(out, place->stored_bytes);
        before = *place;
    }
}

/* For each source that this process scanned: its number, its count of chunks, and its section. Nothing if a chunk
 * failed to load, as the next attempt may succeed. */
static jsi_buffer own_sections(const jsi_job *job) {
    jsi_buffer all = {0}, section = {0};
    for (unsigned thread = 0; thread < job->workers->threads; thread++)
        if (job->streams[thread].loader.has_failed) return all;
    for (size_t i = job->workers->process; i < job->sources.count; i += job->workers->processes) {
        section.count = 0;
        put_places(&section, &job->sources.items[i]);
        jsi_put_varint(&all, i);
        jsi_put_varint(&all, job->sources.items[i].chunks.count);
        jsi_put_block(&all, section.items, section.count);
    }
    all.failed |= section.failed;
    free(section.items);
    return all;
}

/* False unless every source has a section. */
static bool put_sources(jsi_buffer *out, const jsi_buffer *sections, size_t source_count) {
    jsi_cursor *by_source = JSI_NEW(jsi_cursor, source_count);
    size_t found = 0;
    for (jsi_cursor in = jsi_cursor_over(sections->items, sections->count); jsi_cursor_left(&in); found++) {
        jsi_cursor *entry = &by_source[jsi_get_varint(&in)];
        *entry = in;
        jsi_get_varint(&in);
        jsi_get_block(&in);
    }
    for (size_t i = 0; found == source_count && i < source_count; i++) {
        uint64_t chunk_count = jsi_get_varint(&by_source[i]);
        jsi_cursor section = jsi_get_block(&by_source[i]);
        jsi_put_varint(out, (uint64_t)(section.at - sections->items));
        jsi_put_varint(out, jsi_cursor_left(&section));
        jsi_put_fixed(out, jsi_hash_bytes(section.at, jsi_cursor_left(&section), 0), WORD_BYTES);
        jsi_put_varint(out, chunk_count);
    }
    free(by_source);
    return found == source_count;
}

static void put_real(jsi_buffer *out, double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    jsi_put_fixed(out, bits, sizeof bits);
}

static void put_rank(jsi_buffer *out, const jsi_rank *before, const jsi_rank *rank) {
    const jsi_rank_index *own = &rank->index;
    put_step(out, before->rank, rank->rank);
    put_step(out, before->host, rank->host);
    put_step(out, before->source, rank->source);
    jsi_put_varint(out, rank->ending);
    jsi_put_varint(out, rank->ending_code);
    jsi_put_varint(out, (own->closed ? CLOSED : 0) | (own->has_detail ? HAS_DETAIL : 0) |
                            (rank->host_key ? NAMES_ITS_HOST : 0));
    put_step(out, before->index.first_chunk, own->first_chunk);
    jsi_put_varint(out, own->chunk_count);
    jsi_put_varint(out, own->lost_chunks);
    put_step(out, before->index.origin_unix_ns, own->origin_unix_ns);
    put_step(out, before->index.last_ns, own->last_ns);
    jsi_put_varint(out, own->stored_bytes);
}

static bool put_head(jsi_buffer *out, const jsi_index *index, const jsi_job *job, const jsi_buffer *sections) {
    jsi_put_varint(out, index->base_unix_ns);
    jsi_put_varint(out, job->rank_count);
    if (!put_sources(out, sections, job->sources.count)) return false;
    jsi_put_varint(out, job->hosts.count);
    JSI_EACH (host, job->hosts) {
        jsi_put_block(out, host->name, strlen(host->name));
        put_real(out, host->clock_offset_ns);
        put_real(out, host->clock_drift);
    }
    JSI_EACH (rank, job->ranks) put_rank(out, rank == job->ranks.items ? &(jsi_rank){0} : rank - 1, rank);
    return !out->failed;
}

/* Closes the file. */
static bool write_parts(int descriptor, const jsi_buffer *parts, size_t count) {
    FILE *file = fdopen(descriptor, "w");
    if (!file) {
        close(descriptor);
        return false;
    }
    bool written = true;
    for (size_t i = 0; i < count; i++) written &= fwrite(parts[i].items, parts[i].count, 1, file) == 1;
    return fclose(file) == 0 && written;
}

/* Under another name at first, so that a report running beside this one sees all of it or none. */
static void write_file(const jsi_job *job, const jsi_buffer *parts, size_t count) {
    size_t size_bytes = 0;
    for (size_t i = 0; i < count; i++) size_bytes += parts[i].count;
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || size_bytes > limit.rlim_cur) return; /* it would raise SIGXFSZ */
    /* A link inside the measurement could lead anywhere. */
    int folder = open(job->folder, O_PATH | O_DIRECTORY | O_CLOEXEC | (job->folder_was_named ? 0 : O_NOFOLLOW));
    if (folder < 0) return;
    char *draft = jsi_new_text(JSI_INDEX_NAME ".%" PRIx64, job->opened_unix_ns);
    int file = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file >= 0 && (!write_parts(file, parts, count) || renameat(folder, draft, folder, JSI_INDEX_NAME) != 0))
        unlinkat(folder, draft, 0);
    free(draft);
    close(folder);
}

void jsi_index_keep(const jsi_index *index, const jsi_job *job) {
    if (!index->worth_keeping || index->head.count || job->work->warnings.count) return;
    jsi_buffer prefix = {0}, head = {0}, sections = own_sections(job);
    jsi_workers_gather_at(job->workers, &sections, 0);
    if (job->workers->process == 0 && put_head(&head, index, job, &sections)) {
        jsi_put_fixed(&prefix, index->stamp, WORD_BYTES);
        jsi_put_fixed(&prefix, head.count, WORD_BYTES);
        jsi_put_fixed(&prefix, jsi_hash_bytes(head.items, head.count, index->stamp), WORD_BYTES);
        const jsi_buffer parts[] = {prefix, head, sections};
        write_file(job, parts, JSI_COUNT(parts));
    }
    free(prefix.items);
    free(head.items);
    free(sections.items);
}
