/* The JSON trace format that Perfetto and Chrome's tracing open. A rank is a process, and a track is a thread. */
#include "report/diagnosis/statement.h"
#include "report/export/formats.h"

#include <inttypes.h>

/* Viewers take process 0 for the kernel's, so rank r is process r + FIRST_RANK_PROCESS. */
enum { ANOMALY_PROCESS = 1, FIRST_RANK_PROCESS };

typedef struct {
    const jsi_job *job;
    FILE *out;
    size_t named_tracks;
    jsi_map named_ranks;
    JSI_ARRAY(char *) regions; /* each one's name and arguments, as members of an object */
} perfetto;

/* Takes over the event. */
static void write_json(FILE *out, json_t *event) {
    fputs(",\n", out);
    json_dumpf(event, out, JSON_COMPACT);
    json_decref(event);
}

static void write_name(FILE *out, const char *what, json_int_t process, json_int_t thread, const char *name) {
    write_json(out, json_pack("{s:s, s:s, s:I, s:I, s:{s:o}}", "ph", "M", "name", what, "pid", process, "tid", thread,
                              "args", "name", jsi_json_text(name)));
}

static uint32_t thread_id(const jsi_track *track) { return JSI_MAX_RANKS + FIRST_RANK_PROCESS + track->index; }

static void name_track(perfetto *writer, const jsi_track *track) {
    uint32_t process = track->rank + FIRST_RANK_PROCESS;
    if (!jsi_map_get(&writer->named_ranks, track->rank)) {
        jsi_need(jsi_map_put(&writer->named_ranks, track->rank, 1));
        const char *host = jsi_host_name(writer->job, jsi_job_rank(writer->job, track->rank));
        write_name(writer->out, "process_name", process, 0, jsi_phrase("rank %u on %s", track->rank, host).text);
    }
    write_name(writer->out, "thread_name", process, thread_id(track), track->title);
    writer->named_tracks = track->index + 1;
}

static const char *members_of(perfetto *writer, const jsi_region *region) {
    static const char *const categories[] = {"mpi", "sample", "tracing", "thread", "device"};
    jsi_need(JSI_RESERVE(writer->regions, region->index + 1));
    writer->regions.count = JSI_MAX(writer->regions.count, region->index + 1);
    char **members = &writer->regions.items[region->index];
    if (*members) return *members;
    const jsi_frame *frame = region->frame;
    json_t *object =
        json_pack("{s:o, s:s}", "name", jsi_json_text(region->name), "cat", categories[region->track_kind]);
    if (frame) {
        const char *at = frame->file
                             ? jsi_sentence(writer->job, "%s (%s:%d)", frame->function, frame->file, frame->line)
                             : frame->function;
        JSI_PUT(object, "args", json_pack("{s:o}", "at", jsi_json_text(at)));
    }
    *members = json_dumps(object, JSON_COMPACT | JSON_EMBED);
    json_decref(object);
    return *members;
}

static void write_entry(const jsi_entry *entry, void *context) {
    static const char phases[JSI_ITEM_KINDS] = {
        [JSI_ITEM_ENTER] = 'B',  [JSI_ITEM_LEAVE] = 'E', [JSI_ITEM_SEND] = 's',  [JSI_ITEM_RECEIVE] = 'f',
        [JSI_ITEM_LAUNCH] = 's', [JSI_ITEM_START] = 'f', [JSI_ITEM_SAMPLE] = 'i'};
    perfetto *writer = context;
    const jsi_item *item = &entry->item;
    if (entry->track->index >= writer->named_tracks) name_track(writer, entry->track);
    if (!phases[item->kind]) return;
    fprintf(writer->out, ",\n{\"ph\":\"%c\",\"ts\":%" PRIu64 ".%03" PRIu64 ",\"pid\":%u,\"tid\":%u", phases[item->kind],
            entry->time_ns / JSI_US, entry->time_ns % JSI_US, item->rank + FIRST_RANK_PROCESS, thread_id(entry->track));
    if (item->kind == JSI_ITEM_SEND || item->kind == JSI_ITEM_RECEIVE)
        fprintf(writer->out,
                ",\"name\":\"message\",\"cat\":\"message\",\"id\":\"0x%" PRIx64 "\",\"bp\":\"e\","
                "\"args\":{\"peer\":%d,\"tag\":%d,\"bytes\":%" PRIu64 "}",
                item->id, item->peer, item->tag, item->bytes);
    else if (item->kind == JSI_ITEM_LAUNCH || item->kind == JSI_ITEM_START)
        fprintf(writer->out, ",\"name\":\"launch\",\"cat\":\"launch\",\"id\":\"0x%" PRIx64 "\",\"bp\":\"e\"",
                ~item->id);
    else if (item->kind != JSI_ITEM_LEAVE)
        fprintf(writer->out, ",%s", members_of(writer, entry->region));
    fputc('}', writer->out);
}

/* Each gets a row of its own, since they may overlap. */
static void write_anomalies(FILE *out, const jsi_anomalies *found) {
    json_int_t row = FIRST_RANK_PROCESS + 2 * (json_int_t)JSI_MAX_RANKS;
    JSI_EACH (anomaly, found->anomalies) {
        jsi_statement words = jsi_word_anomaly(found->job, anomaly);
        write_name(out, "thread_name", ANOMALY_PROCESS, row, words.kind);
        write_json(out, json_pack("{s:s, s:s, s:o, s:f, s:f, s:i, s:I, s:o}", "ph", "X", "cat", "anomaly", "name",
                                  jsi_json_text(words.headline), "ts", anomaly->lead.begin_ns / JSI_US, "dur",
                                  jsi_episode_ns(&anomaly->lead) / JSI_US, "pid", ANOMALY_PROCESS, "tid", row++, "args",
                                  jsi_anomaly_fields(found->job, anomaly)));
    }
}

bool jsi_export_perfetto(jsi_export *export, jsi_error *error) {
    perfetto writer = {export->job, .out = export->out};
    if (writer.out)
        fprintf(writer.out,
                "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%d,"
                "\"tid\":0,\"args\":{\"name\":\"anomalies\"}}",
                ANOMALY_PROCESS);
    bool read = jsi_read_timeline(export->job, &export->timeline, write_entry, &writer, error);
    const jsi_anomalies *found = read ? jsi_find_anomalies(export->job) : NULL;
    if (writer.out) {
        if (found) write_anomalies(writer.out, found);
        fputs("\n]}\n", writer.out);
    }
    JSI_EACH (members, writer.regions) free(*members);
    free(writer.regions.items);
    jsi_map_free(&writer.named_ranks);
    return read;
}
