#include "aggregate/open/survey.h"

#include "aggregate/run/result.h"
#include "aggregate/run/stream.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>

enum { RANKS, AILING_FILES, TABLES };

typedef struct {
    uint32_t source, file;
    jsi_file_health health;
} ailing_file;

typedef struct {
    uint64_t key; /* a number of ranks that chunks claim for the job */
    uint64_t ranks;
} size_vote;

static bool start_reading(jsi_stream *stream, const jsi_source *source, const jsi_chunk_place *place, uint32_t rank,
                          uint32_t wanted) {
    if (!jsi_load_chunk(&stream->loader, source, place, rank)) return false;
    jsi_reader_start(&stream->reader, &stream->loader.payload, rank, wanted);
    return true;
}

static uint64_t find_host(jsi_stream *stream, const jsi_source *source, const jsi_rank_index *index) {
    for (uint32_t i = 0; i < index->chunk_count; i++) {
        const jsi_chunk_place *place = &source->chunks.items[index->first_chunk + i];
        if (place->kind != JSI_CHUNK_NAMES || !start_reading(stream, source, place, index->rank, JSI_WANT(ATTRIBUTE)))
            continue;
        for (const jsi_record *record; (record = jsi_reader_next(&stream->reader));)
            if (strcmp(record->attribute.key, JSI_KEY_HOST) == 0)
                return jsi_stream_text_key(stream, record->attribute.value);
    }
    return 0;
}

static void find_ending(jsi_stream *stream, const jsi_source *source, jsi_rank *rank) {
    for (uint32_t i = rank->index.chunk_count; i-- > 0;) {
        const jsi_chunk_place *place = &source->chunks.items[rank->index.first_chunk + i];
        if (place->kind != JSI_CHUNK_SUMMARY && place->kind != JSI_CHUNK_TAIL) continue;
        if (!start_reading(stream, source, place, rank->rank, JSI_WANT(STATE))) return;
        for (const jsi_record *record; (record = jsi_reader_next(&stream->reader));) {
            rank->ending = record->state.ending;
            rank->ending_code = record->state.ending_code;
        }
        return;
    }
}

static void survey_source(size_t task, unsigned thread, jsi_table *out, const void *context) {
    const jsi_job *job = context;
    jsi_source *source = &job->sources.items[task];
    jsi_source_scan(source, jsi_scope_is_narrow(job->scope));
    JSI_EACH (index, source->ranks) {
        jsi_rank *rank = jsi_table_append(&out[RANKS]);
        *rank = (jsi_rank){.rank = index->rank, .clock_rate = 1, .source = (uint32_t)task, .index = *index};
        rank->host_key = find_host(&job->streams[thread], source, index);
        find_ending(&job->streams[thread], source, rank);
    }
    free(source->ranks.items);
    source->ranks = (__typeof__(source->ranks)){0};
    JSI_EACH (health, source->health)
        if (health->damaged_bytes || health->newer_version || health->open_error || health->cut_short)
            *(ailing_file *)jsi_table_append(&out[AILING_FILES]) =
                (ailing_file){(uint32_t)task, (uint32_t)(health - source->health.items), *health};
}

/* The first such error is also why a run may not open at all. */
static void warn_of_file(jsi_job *job, const ailing_file *file) {
    const char *name = jsi_base_name(job->sources.items[file->source].paths.items[file->file]);
    const jsi_file_health *health = &file->health;
    jsi_error error = {""};
    job->damaged = true;
    if (health->open_error)
        jsi_fail(&error, "%s cannot be read: %s", name,
                 health->open_error == EMEDIUMTYPE ? "it is not a regular file" : strerror(health->open_error));
    else if (health->newer_version)
        jsi_fail(&error, "%s has data in format version %u, and this program reads up to %d: use a newer one", name,
                 health->newer_version, JSI_FORMAT_VERSION);
    else if (health->damaged_bytes)
        jsi_fail(&error, "%s is damaged: %" PRIu64 " bytes were skipped, the first at byte %" PRIu64, name,
                 health->damaged_bytes, health->first_damage_at);
    if (error.text[0]) JSI_WARN(job, TEXT, .text = error.text);
    jsi_fail(&error, "%s ends in the middle of a chunk: it was cut, or is being written", name);
    if (health->cut_short) JSI_WARN(job, TEXT, .text = error.text);
}

/* The size of the job is the one that most ranks give. */
static uint32_t agreed_rank_count(const jsi_table *ranks) {
    jsi_table votes = JSI_KEYED(size_vote, jsi_keep_first);
    JSI_EACH_ROW (jsi_rank, rank, *ranks) ((size_vote *)jsi_table_row(&votes, rank->index.rank_count))->ranks++;
    size_vote best = {0};
    JSI_EACH_ROW (size_vote, vote, votes)
        if (vote->ranks > best.ranks || (vote->ranks == best.ranks && vote->key > best.key)) best = *vote;
    jsi_table_free(&votes);
    return (uint32_t)best.key;
}

static int by_rank_then_fullest(const void *left, const void *right) {
    const jsi_rank *a = left, *b = right;
    if (a->rank != b->rank) return JSI_ORDER(a->rank, b->rank);
    if (a->index.stored_bytes != b->index.stored_bytes) return JSI_ORDER(b->index.stored_bytes, a->index.stored_bytes);
    return JSI_ORDER(a->source, b->source);
}

static void choose_ranks(jsi_job *job, jsi_table *found) {
    job->rank_count = agreed_rank_count(found);
    jsi_table_sort(found, by_rank_then_fullest);
    /* Those that stay move up within the table. */
    job->ranks.items = found->items;
    job->ranks.capacity = found->count;
    jsi_rank_set foreign = {0}, repeated = {0};
    JSI_EACH_ROW (jsi_rank, rank, *found) {
        if (rank->index.rank_count != job->rank_count)
            jsi_add_rank(&foreign, rank->rank);
        else if (job->ranks.count && job->ranks.items[job->ranks.count - 1].rank == rank->rank)
            jsi_add_rank(&repeated, rank->rank);
        else
            job->ranks.items[job->ranks.count++] = *rank;
    }
    found->items = NULL;
    jsi_warn_of_ranks(job, JSI_WARN_FOREIGN_RANKS, &foreign);
    jsi_warn_of_ranks(job, JSI_WARN_REPEATED_RANKS, &repeated);
}

/* A rank whose own record of its host is lost takes the host of another in the same files. */
static void list_hosts(jsi_job *job) {
    uint64_t *host_of_source = JSI_NEW(uint64_t, job->sources.count);
    JSI_EACH (rank, job->ranks)
        if (rank->host_key) host_of_source[rank->source] = rank->host_key;
    jsi_map positions = {0};
    JSI_EACH (rank, job->ranks) {
        uint64_t key = rank->host_key ? rank->host_key : host_of_source[rank->source];
        uint64_t identity = key ? key : rank->source;
        if (!jsi_map_get(&positions, identity)) {
            JSI_PUSH(job->hosts, (jsi_host){.name = jsi_job_text(job, key)});
            jsi_need(jsi_map_put(&positions, identity, job->hosts.count));
        }
        rank->host = (uint32_t)jsi_map_get(&positions, identity) - 1;
    }
    jsi_map_free(&positions);
    free(host_of_source);
}

bool jsi_survey(jsi_job *job, jsi_error *error) {
    jsi_table tables[TABLES] = {JSI_LIST(jsi_rank), JSI_LIST(ailing_file)};
    jsi_workers_run(job->workers, &(jsi_tasks){"Scanning", job->sources.count, NULL, survey_source, job}, tables,
                    TABLES);
    jsi_catalog_share(job->catalog, job->workers);
    JSI_EACH_ROW (ailing_file, file, tables[AILING_FILES]) warn_of_file(job, file);
    choose_ranks(job, &tables[RANKS]);
    list_hosts(job);
    for (int i = 0; i < TABLES; i++) jsi_table_free(&tables[i]);
    if (job->ranks.count) return true;
    return jsi_fail(error, "nothing in '%s' can be read: %s", job->folder,
                    job->damaged ? job->work->warnings.items[0].text : "its job has not written any data yet");
}
