/* OTF2's events. The library holds a large buffer for each open location, so the timeline is sorted once more and
 * written a location at a time. */
#include "report/export/otf2.h"

#include "base/text.h"

#include <dlfcn.h>
#include <unistd.h>

#define ARCHIVE_NAME "traces"
enum { EVENT_CHUNK_BYTES = 1 << 20, DEFINITION_CHUNK_BYTES = 1 << 22 };
/* A group must fit in a chunk, and a member takes up to this much of it. */
enum { MEMBER_BYTES = 10 };

typedef struct {
    jsi_order order; /* the location's id, then the entry's place in the timeline */
    const jsi_region *region;
    uint64_t time_ns, id, bytes;
    uint32_t communicator;
    int32_t peer, tag;
    uint8_t kind;
    bool nonblocking;
    uint16_t switches; /* whether it turns measuring off or on, in place of entering or leaving */
} event;

typedef struct {
    jsi_otf2 otf2;
    jsi_sorter *events;
    uint64_t event_count;
    JSI_ARRAY(uint64_t) track_locations; /* from 1, by the tracks' index */
    jsi_map requests;                    /* the regions that began the collectives in progress */
    jsi_map launchers;                   /* the locations, from 1, of the launches whose work has not begun */
    event task; /* the start of the device work in progress on the location that is being written */
    jsi_error failure;
} otf2_writer;

/* ---- The library ---- */

static bool load_library(jsi_otf2_library *call, jsi_error *error) {
    void *library = dlopen(JSI_OTF2_LIBRARY, RTLD_NOW);
    if (!library) library = dlopen(jsi_base_name(JSI_OTF2_LIBRARY), RTLD_NOW);
    bool found = library;
#define FIND(name) found = found && (call->name = (__typeof__(call->name))dlsym(library, "OTF2_" #name));
    JSI_OTF2_FUNCTIONS(FIND)
    return found ||
           jsi_fail(error, "cannot load OTF2's library: %s. Install it, or choose --format=perfetto", dlerror());
}

static OTF2_ErrorCode keep_first_failure(void *context, const char *file, uint64_t line, const char *function,
                                         OTF2_ErrorCode code, const char *format, va_list arguments) {
    (void)file, (void)line, (void)function, (void)format, (void)arguments;
    otf2_writer *writer = context;
    if (code > OTF2_SUCCESS && !writer->failure.text[0])
        jsi_fail(&writer->failure, "%s", writer->otf2.call.Error_GetDescription(code));
    return code;
}

static OTF2_FlushType always_flush(void *context, OTF2_FileType type, OTF2_LocationRef location, void *caller,
                                   bool final) {
    (void)context, (void)type, (void)location, (void)caller, (void) final;
    return OTF2_FLUSH;
}

/* The library writes a buffer out only when it is refused another chunk, and by itself would take 128 MB. */
static void *give_one_chunk(void *context, OTF2_FileType type, OTF2_LocationRef location, void **chunk, uint64_t size) {
    (void)context, (void)type, (void)location;
    return *chunk ? NULL : (*chunk = jsi_allocate(size, 1));
}

static void free_chunk(void *context, OTF2_FileType type, OTF2_LocationRef location, void **chunk, bool final) {
    (void)context, (void)type, (void)location, (void) final;
    free(*chunk);
    *chunk = NULL;
}

static bool holds_trace(const char *folder) {
    char *path = jsi_new_text("%s/" ARCHIVE_NAME, folder);
    bool found = access(path, F_OK) == 0;
    free(path);
    return found;
}

static bool open_archive(otf2_writer *writer, const char *folder, jsi_error *error) {
    static const OTF2_FlushCallbacks flushing = {always_flush, NULL};
    static const OTF2_MemoryCallbacks memory = {give_one_chunk, free_chunk};
    jsi_otf2 *otf2 = &writer->otf2;
    if (holds_trace(folder))
        return jsi_fail(error, "%s already holds a trace. Remove it, or name another folder", folder);
    if (!load_library(&otf2->call, error)) return false;
    otf2->call.Error_RegisterCallback(keep_first_failure, writer);
    uint64_t definition_bytes =
        JSI_MIN(JSI_MAX(DEFINITION_CHUNK_BYTES, MEMBER_BYTES * otf2->ranks.count), OTF2_CHUNK_SIZE_MAX);
    otf2->archive = otf2->call.Archive_Open(folder, ARCHIVE_NAME, OTF2_FILEMODE_WRITE, EVENT_CHUNK_BYTES,
                                            definition_bytes, OTF2_SUBSTRATE_POSIX, OTF2_COMPRESSION_NONE);
    if (otf2->archive) {
        otf2->call.Archive_SetFlushCallbacks(otf2->archive, &flushing, NULL);
        otf2->call.Archive_SetMemoryCallbacks(otf2->archive, &memory, NULL);
        otf2->call.Archive_SetCreator(otf2->archive, "JSI " JSI_VERSION);
        otf2->call.Archive_SetSerialCollectiveCallbacks(otf2->archive);
        if (!writer->failure.text[0]) otf2->definitions = otf2->call.Archive_GetGlobalDefWriter(otf2->archive);
    }
    return otf2->definitions || jsi_fail(error, "cannot write %s: %s", folder, writer->failure.text);
}

/* ---- Sorting by location ---- */

static uint64_t location_of(otf2_writer *writer, const jsi_track *track) {
    jsi_otf2 *otf2 = &writer->otf2;
    jsi_need(JSI_RESERVE(writer->track_locations, track->index + 1));
    uint64_t *known = &writer->track_locations.items[track->index];
    if (*known) return *known - 1;
    bool is_main = track->kind == JSI_TRACK_CALLS && track->thread == 0;
    uint64_t id = is_main ? jsi_otf2_position(otf2, track->rank) : otf2->locations.count;
    if (!is_main) JSI_PUSH(otf2->locations, (jsi_otf2_location){id, .rank = track->rank});
    otf2->locations.items[id].track = track;
    *known = id + 1;
    return id;
}

/* Both ends of a launch's arrow get the launching location as their peer. */
static void join_launch(otf2_writer *writer, event *row) {
    writer->otf2.has_launches = true;
    if (row->kind == JSI_ITEM_LAUNCH) jsi_need(jsi_map_put(&writer->launchers, row->id, row->order.major + 1));
    row->peer = (int32_t)jsi_map_get(&writer->launchers, row->id) - 1;
    if (row->kind == JSI_ITEM_START) jsi_map_remove(&writer->launchers, row->id);
}

static void keep_entry(const jsi_entry *entry, void *context) {
    otf2_writer *writer = context;
    const jsi_item *item = &entry->item;
    event row = {{location_of(writer, entry->track), writer->event_count++},
                 entry->region,
                 entry->time_ns,
                 item->id,
                 item->bytes,
                 item->communicator,
                 item->peer,
                 item->tag,
                 item->kind,
                 item->nonblocking,
                 false};
    if (item->kind == JSI_ITEM_LAUNCH || item->kind == JSI_ITEM_START) join_launch(writer, &row);
    writer->otf2.end_ns = JSI_MAX(writer->otf2.end_ns, entry->time_ns);
    jsi_sorter_put(writer->events, 0, &row);
    if (item->track_kind != JSI_TRACK_GAPS || strcmp(entry->region->name, JSI_NOT_TRACED) != 0) return;
    row.order.major = jsi_otf2_position(&writer->otf2, item->rank);
    row.switches = true;
    jsi_sorter_put(writer->events, 0, &row);
}

/* ---- Events ---- */

static OTF2_CollectiveOp operation_of(const jsi_region *region) {
    /* The first that a name holds counts. */
    static const struct {
        const char *name;
        OTF2_CollectiveOp operation;
    } operations[] = {
        {"barrier", OTF2_COLLECTIVE_OP_BARRIER},
        {"bcast", OTF2_COLLECTIVE_OP_BCAST},
        {"allgatherv", OTF2_COLLECTIVE_OP_ALLGATHERV},
        {"allgather", OTF2_COLLECTIVE_OP_ALLGATHER},
        {"gatherv", OTF2_COLLECTIVE_OP_GATHERV},
        {"gather", OTF2_COLLECTIVE_OP_GATHER},
        {"reduce_scatter_block", OTF2_COLLECTIVE_OP_REDUCE_SCATTER_BLOCK},
        {"reduce_scatter", OTF2_COLLECTIVE_OP_REDUCE_SCATTER},
        {"scatterv", OTF2_COLLECTIVE_OP_SCATTERV},
        {"scatter", OTF2_COLLECTIVE_OP_SCATTER},
        {"alltoallv", OTF2_COLLECTIVE_OP_ALLTOALLV},
        {"alltoallw", OTF2_COLLECTIVE_OP_ALLTOALLW},
        {"alltoall", OTF2_COLLECTIVE_OP_ALLTOALL},
        {"allreduce", OTF2_COLLECTIVE_OP_ALLREDUCE},
        {"reduce", OTF2_COLLECTIVE_OP_REDUCE},
        {"exscan", OTF2_COLLECTIVE_OP_EXSCAN},
        {"scan", OTF2_COLLECTIVE_OP_SCAN},
        /* The trace does not say which kind a persistent collective is. */
        {"start", OTF2_COLLECTIVE_OP_BARRIER},
    };
    for (size_t i = 0; i < JSI_COUNT(operations); i++)
        if (strcasestr(region->name, operations[i].name)) return operations[i].operation;
    return OTF2_COLLECTIVE_OP_CREATE_HANDLE;
}

static void write_collective(otf2_writer *writer, OTF2_EvtWriter *out, const event *row) {
    const jsi_otf2 *otf2 = &writer->otf2;
    if (row->kind == JSI_ITEM_JOIN && row->nonblocking) {
        jsi_map_keep(&writer->requests, row->id, (void *)row->region);
        otf2->call.EvtWriter_NonBlockingCollectiveRequest(out, NULL, row->time_ns, row->id);
        return;
    }
    if (row->kind == JSI_ITEM_JOIN) {
        otf2->call.EvtWriter_MpiCollectiveBegin(out, NULL, row->time_ns);
        return;
    }
    const jsi_region *began = jsi_map_find(&writer->requests, row->id);
    OTF2_CollectiveOp operation = operation_of(began ? began : row->region);
    OTF2_CommRef communicator = jsi_otf2_communicator(otf2, row->communicator);
    uint32_t root = jsi_otf2_place(otf2, row->communicator, row->tag);
    if (began) jsi_map_remove(&writer->requests, row->id);
    if (row->nonblocking)
        otf2->call.EvtWriter_NonBlockingCollectiveComplete(out, NULL, row->time_ns, operation, communicator, root,
                                                           row->bytes, 0, row->id);
    else
        otf2->call.EvtWriter_MpiCollectiveEnd(out, NULL, row->time_ns, operation, communicator, root, row->bytes, 0);
}

/* A rank that sends to itself needs two ids for the message's two requests. */
static uint64_t send_request(const event *row) { return ~row->id; }

static void write_message(const jsi_otf2 *otf2, OTF2_EvtWriter *out, const event *row) {
    OTF2_CommRef communicator = jsi_otf2_communicator(otf2, row->communicator);
    uint32_t peer = jsi_otf2_place(otf2, row->communicator, row->peer), tag = (uint32_t)row->tag;
    bool sends = row->kind == JSI_ITEM_SEND;
    if (row->nonblocking)
        (sends ? otf2->call.EvtWriter_MpiIsend : otf2->call.EvtWriter_MpiIrecv)(
            out, NULL, row->time_ns, peer, communicator, tag, row->bytes, sends ? send_request(row) : row->id);
    else
        (sends ? otf2->call.EvtWriter_MpiSend : otf2->call.EvtWriter_MpiRecv)(out, NULL, row->time_ns, peer,
                                                                              communicator, tag, row->bytes);
}

static void write_event(otf2_writer *writer, OTF2_EvtWriter *out, const event *row) {
    jsi_otf2 *otf2 = &writer->otf2;
    const jsi_otf2_library *call = &otf2->call;
    uint64_t time_ns = row->time_ns;
    if (row->switches) {
        call->EvtWriter_MeasurementOnOff(out, NULL, time_ns,
                                         row->kind == JSI_ITEM_ENTER ? OTF2_MEASUREMENT_OFF : OTF2_MEASUREMENT_ON);
        return;
    }
    OTF2_CommRef team = jsi_otf2_launch_team(otf2);
    if (row->kind == JSI_ITEM_LEAVE && writer->task.kind == JSI_ITEM_START) {
        call->EvtWriter_ThreadTaskComplete(out, NULL, time_ns, team, (uint32_t)writer->task.peer,
                                           (uint32_t)writer->task.id);
        writer->task = (event){0};
    }
    switch (row->kind) {
    case JSI_ITEM_LAUNCH:
        call->EvtWriter_ThreadTaskCreate(out, NULL, time_ns, team, (uint32_t)row->peer, (uint32_t)row->id);
        break;
    case JSI_ITEM_START:
        call->EvtWriter_ThreadTaskSwitch(out, NULL, time_ns, team, (uint32_t)row->peer, (uint32_t)row->id);
        writer->task = *row;
        break;
    case JSI_ITEM_ENTER: call->EvtWriter_Enter(out, NULL, time_ns, jsi_otf2_region(otf2, row->region)); break;
    case JSI_ITEM_LEAVE: call->EvtWriter_Leave(out, NULL, time_ns, jsi_otf2_region(otf2, row->region)); break;
    case JSI_ITEM_POST: call->EvtWriter_MpiIrecvRequest(out, NULL, time_ns, row->id); break;
    case JSI_ITEM_SEND_DONE: call->EvtWriter_MpiIsendComplete(out, NULL, time_ns, send_request(row)); break;
    case JSI_ITEM_SEND:
    case JSI_ITEM_RECEIVE: write_message(otf2, out, row); break;
    case JSI_ITEM_SAMPLE:
        call->EvtWriter_CallingContextSample(out, NULL, time_ns, jsi_otf2_region(otf2, row->region), 0, 0);
        break;
    default: write_collective(writer, out, row);
    }
}

static void write_locations(otf2_writer *writer) {
    jsi_otf2 *otf2 = &writer->otf2;
    otf2->call.Archive_OpenEvtFiles(otf2->archive);
    otf2->call.Archive_OpenDefFiles(otf2->archive);
    const event *row = jsi_sorter_next(writer->events);
    JSI_EACH (location, otf2->locations) {
        OTF2_EvtWriter *out = otf2->call.Archive_GetEvtWriter(otf2->archive, location->id);
        for (; row && row->order.major == location->id && !writer->failure.text[0];
             row = jsi_sorter_next(writer->events))
            write_event(writer, out, row);
        if (writer->failure.text[0]) break;
        otf2->call.EvtWriter_GetNumberOfEvents(out, &location->events);
        otf2->call.Archive_CloseEvtWriter(otf2->archive, out);
        otf2->call.Archive_CloseDefWriter(otf2->archive, otf2->call.Archive_GetDefWriter(otf2->archive, location->id));
    }
    otf2->call.Archive_CloseDefFiles(otf2->archive);
    otf2->call.Archive_CloseEvtFiles(otf2->archive);
}

static void free_writer(otf2_writer *writer) {
    jsi_otf2 *otf2 = &writer->otf2;
    jsi_map *maps[] = {&otf2->ranks,         &otf2->strings, &otf2->regions,    &otf2->lines,      &otf2->contexts,
                       &otf2->communicators, &otf2->places,  &writer->requests, &writer->launchers};
    for (size_t i = 0; i < sizeof maps / sizeof(jsi_map *); i++) jsi_map_free(maps[i]);
    free(otf2->locations.items);
    free(otf2->members.items);
    free(otf2->region_ids.items);
    free(writer->track_locations.items);
}

bool jsi_export_otf2(jsi_export *export, jsi_error *error) {
    const jsi_job *job = export->job;
    jsi_workers alone = {.threads = 1, .processes = 1, .progress = job->workers->progress};
    otf2_writer writer = {{.timeline = &export->timeline},
                          .events = jsi_sorter_new(&alone, sizeof(event), "Writing OTF2")};
    jsi_otf2 *otf2 = &writer.otf2;
    JSI_EACH (rank, job->ranks) {
        if (!rank->in_scope) continue;
        jsi_otf2_location main_thread = {otf2->locations.count, .rank = rank->rank};
        JSI_PUSH(otf2->locations, main_thread);
        jsi_need(jsi_map_put(&otf2->ranks, rank->rank, main_thread.id + 1));
    }
    bool sound =
        jsi_all_succeeded(job->workers, job->workers->process != 0 || open_archive(&writer, export->path, error)) &&
        jsi_read_timeline(job, &export->timeline, keep_entry, &writer, error);
    if (sound && otf2->archive) {
        jsi_otf2_number_communicators(otf2);
        write_locations(&writer);
        jsi_otf2_define_job(otf2);
    }
    if (otf2->archive) otf2->call.Archive_Close(otf2->archive);
    if (otf2->call.Error_RegisterCallback) otf2->call.Error_RegisterCallback(NULL, NULL);
    sound = jsi_sorter_close(writer.events, sound ? error : NULL) && sound;
    if (sound && writer.failure.text[0])
        sound = jsi_fail(error, "cannot write %s: %s", export->path, writer.failure.text);
    free_writer(&writer);
    return sound;
}
