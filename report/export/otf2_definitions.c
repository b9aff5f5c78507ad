/* OTF2's global definitions. Each is written before the first one that refers to it. */
#include "base/text.h"
#include "base/units.h"
#include "report/export/otf2.h"

enum { MACHINE_NODE, FIRST_HOST_NODE };
enum { LOCATIONS_GROUP, FIRST_COMMUNICATOR_GROUP };

typedef JSI_ARRAY(uint64_t) id_list;

/* Gives a key the next id if it has none, and says so. */
static bool is_new(jsi_map *ids, uint64_t key, uint32_t *id) {
    uint64_t known = jsi_map_get(ids, key);
    *id = (uint32_t)(known ? known - 1 : ids->count);
    if (!known) jsi_need(jsi_map_put(ids, key, *id + 1));
    return !known;
}

static OTF2_StringRef string_of(jsi_otf2 *otf2, const char *text) {
    uint32_t id;
    if (is_new(&otf2->strings, jsi_hash_text(text, 0), &id))
        otf2->call.GlobalDefWriter_WriteString(otf2->definitions, id, text);
    return id;
}

static OTF2_StringRef numbered(jsi_otf2 *otf2, const char *text, uint32_t number) {
    char name[64];
    jsi_print(name, sizeof name, "%s %u", text, number);
    return string_of(otf2, name);
}

/* ---- Code ---- */

static OTF2_RegionRole role_of(jsi_call_kind kind) {
    if (kind >= JSI_CALL_SEND && kind <= JSI_CALL_EXCHANGE) return OTF2_REGION_ROLE_POINT2POINT;
    if (jsi_is_file_call(kind)) return OTF2_REGION_ROLE_FILE_IO;
    switch (kind) {
    case JSI_CALL_BARRIER: return OTF2_REGION_ROLE_BARRIER;
    case JSI_CALL_ALL_TO_ALL: return OTF2_REGION_ROLE_COLL_ALL2ALL;
    case JSI_CALL_ONE_TO_ALL: return OTF2_REGION_ROLE_COLL_ONE2ALL;
    case JSI_CALL_ALL_TO_ONE: return OTF2_REGION_ROLE_COLL_ALL2ONE;
    case JSI_CALL_COLLECTIVE: return OTF2_REGION_ROLE_COLL_OTHER;
    case JSI_CALL_PUT:
    case JSI_CALL_GET: return OTF2_REGION_ROLE_RMA;
    default: return OTF2_REGION_ROLE_FUNCTION;
    }
}

static OTF2_RegionRole role_of_construct(const char *name) {
    static const OTF2_RegionRole roles[JSI_OMP_KINDS] = {[JSI_OMP_PARALLEL] = OTF2_REGION_ROLE_PARALLEL,
                                                         [JSI_OMP_LOOP] = OTF2_REGION_ROLE_LOOP,
                                                         [JSI_OMP_SECTIONS] = OTF2_REGION_ROLE_SECTIONS,
                                                         [JSI_OMP_SINGLE] = OTF2_REGION_ROLE_SINGLE,
                                                         [JSI_OMP_WORKSHARE] = OTF2_REGION_ROLE_WORKSHARE,
                                                         [JSI_OMP_MASKED] = OTF2_REGION_ROLE_MASTER,
                                                         [JSI_OMP_TASK] = OTF2_REGION_ROLE_TASK,
                                                         [JSI_OMP_CRITICAL] = OTF2_REGION_ROLE_CRITICAL,
                                                         [JSI_OMP_ORDERED] = OTF2_REGION_ROLE_ORDERED,
                                                         [JSI_OMP_ATOMIC] = OTF2_REGION_ROLE_ATOMIC,
                                                         [JSI_OMP_TASKWAIT] = OTF2_REGION_ROLE_TASK_WAIT,
                                                         [JSI_OMP_BARRIER] = OTF2_REGION_ROLE_BARRIER,
                                                         [JSI_OMP_END_BARRIER] = OTF2_REGION_ROLE_IMPLICIT_BARRIER,
                                                         [JSI_OMP_JOIN] = OTF2_REGION_ROLE_IMPLICIT_BARRIER};
    for (jsi_omp_kind kind = 0; kind < JSI_OMP_KINDS; kind++)
        if (roles[kind] && strcmp(name, jsi_omp_function(kind)) == 0) return roles[kind];
    return OTF2_REGION_ROLE_CODE;
}

static OTF2_RegionRef region_named(jsi_otf2 *otf2, const char *name, const jsi_frame *frame, OTF2_RegionRole role,
                                   OTF2_Paradigm paradigm) {
    const char *file = frame && frame->file ? frame->file : "";
    uint32_t id, line = *file ? (uint32_t)frame->line : 0;
    if (!is_new(&otf2->regions, jsi_hash_text(name, jsi_hash_text(file, (uint64_t)line << 8 | paradigm)), &id))
        return id;
    OTF2_StringRef name_id = string_of(otf2, name), description = string_of(otf2, frame ? frame->function : "");
    otf2->call.GlobalDefWriter_WriteRegion(otf2->definitions, id, name_id, name_id, description, role, paradigm,
                                           OTF2_REGION_FLAG_NONE, string_of(otf2, file), line, line);
    return id;
}

static OTF2_SourceCodeLocationRef line_of(jsi_otf2 *otf2, const jsi_frame *frame) {
    uint32_t id = OTF2_UNDEFINED_SOURCE_CODE_LOCATION;
    if (frame && frame->file && is_new(&otf2->lines, jsi_hash_text(frame->file, (uint64_t)frame->line), &id))
        otf2->call.GlobalDefWriter_WriteSourceCodeLocation(otf2->definitions, id, string_of(otf2, frame->file),
                                                           (uint32_t)frame->line);
    return id;
}

static OTF2_CallingContextRef context_below(jsi_otf2 *otf2, OTF2_CallingContextRef parent, const jsi_frame *frame) {
    OTF2_RegionRef region = region_named(otf2, frame ? frame->function : JSI_UNKNOWN_NAME, NULL,
                                         OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_SAMPLING);
    uint32_t id, line = line_of(otf2, frame);
    if (is_new(&otf2->contexts, jsi_hash_pair((uint64_t)parent << 32 | region, line), &id))
        otf2->call.GlobalDefWriter_WriteCallingContext(otf2->definitions, id, region, line, parent);
    return id;
}

static uint32_t define_region(jsi_otf2 *otf2, const jsi_region *region) {
    if (region->track_kind == JSI_TRACK_CALLS)
        return region_named(otf2, region->name, region->frame, role_of(region->call_kind), OTF2_PARADIGM_MPI);
    if (region->track_kind == JSI_TRACK_GAPS)
        return region_named(otf2, region->name, NULL, OTF2_REGION_ROLE_ARTIFICIAL, OTF2_PARADIGM_MEASUREMENT_SYSTEM);
    if (region->track_kind == JSI_TRACK_THREAD)
        return region_named(otf2, region->name, region->frame, role_of_construct(region->name), OTF2_PARADIGM_OPENMP);
    if (region->track_kind != JSI_TRACK_SAMPLES)
        return region_named(otf2, region->name, region->frame, OTF2_REGION_ROLE_CODE, OTF2_PARADIGM_USER);
    jsi_stack stack;
    jsi_stack_of(otf2->timeline->job, region->path, &stack);
    OTF2_CallingContextRef context = OTF2_UNDEFINED_CALLING_CONTEXT;
    for (size_t i = stack.count; i--;) context = context_below(otf2, context, stack.frames[i]);
    return stack.count ? context : context_below(otf2, context, NULL);
}

uint32_t jsi_otf2_region(jsi_otf2 *otf2, const jsi_region *region) {
    jsi_need(JSI_RESERVE(otf2->region_ids, region->index + 1));
    uint32_t *id = &otf2->region_ids.items[region->index];
    if (!*id) *id = define_region(otf2, region) + 1;
    return *id - 1;
}

/* ---- Communicators ---- */

static int by_communicator(const void *left, const void *right) {
    const jsi_membership *a = left, *b = right;
    return JSI_ORDER(a->key, b->key);
}

static int by_place(const void *left, const void *right) {
    const jsi_membership *a = left, *b = right;
    return a->place != b->place ? JSI_ORDER(a->place, b->place) : JSI_ORDER(a->rank, b->rank);
}

static uint64_t member_key(uint32_t communicator, uint32_t rank) { return (uint64_t)communicator << 32 | rank; }

/* Members whose ranks in the communicator are not all known keep the order that they have in the world. */
void jsi_otf2_number_communicators(jsi_otf2 *otf2) {
    uint32_t id;
    is_new(&otf2->communicators, JSI_WORLD_COMMUNICATOR, &id);
    JSI_EACH_ROW (jsi_membership, member, otf2->timeline->matching.members)
        if (jsi_map_get(&otf2->ranks, member->rank)) JSI_PUSH(otf2->members, *member);
    JSI_SORT(otf2->members, by_communicator);
    jsi_membership *members = otf2->members.items;
    for (size_t first = 0, end = 0; first < otf2->members.count; first = end) {
        bool placed = true;
        for (; end < otf2->members.count && members[end].communicator == members[first].communicator; end++)
            placed &= members[end].place >= 0;
        if (placed) qsort(members + first, end - first, sizeof *members, by_place);
        is_new(&otf2->communicators, members[first].communicator, &id);
        for (size_t i = first; i < end; i++) jsi_need(jsi_map_put(&otf2->places, members[i].key, i - first + 1));
    }
}

OTF2_CommRef jsi_otf2_communicator(const jsi_otf2 *otf2, uint32_t communicator) {
    return (OTF2_CommRef)jsi_map_get(&otf2->communicators, communicator) - 1;
}

uint32_t jsi_otf2_place(const jsi_otf2 *otf2, uint32_t communicator, int32_t rank) {
    if (rank < 0) return OTF2_UNDEFINED_UINT32;
    if (communicator == JSI_WORLD_COMMUNICATOR) return jsi_otf2_position(otf2, (uint32_t)rank);
    return (uint32_t)jsi_map_get(&otf2->places, member_key(communicator, (uint32_t)rank)) - 1;
}

static void define_group(jsi_otf2 *otf2, OTF2_GroupRef id, OTF2_GroupType type, const id_list *members) {
    otf2->call.GlobalDefWriter_WriteGroup(otf2->definitions, id, string_of(otf2, ""), type, OTF2_PARADIGM_MPI,
                                          OTF2_GROUP_FLAG_NONE, (uint32_t)members->count, members->items);
}

static void define_communicator(jsi_otf2 *otf2, uint32_t communicator, id_list *members) {
    OTF2_CommRef id = jsi_otf2_communicator(otf2, communicator);
    OTF2_StringRef name = id ? numbered(otf2, "communicator", communicator) : string_of(otf2, "MPI_COMM_WORLD");
    define_group(otf2, FIRST_COMMUNICATOR_GROUP + id, OTF2_GROUP_TYPE_COMM_GROUP, members);
    otf2->call.GlobalDefWriter_WriteComm(otf2->definitions, id, name, FIRST_COMMUNICATOR_GROUP + id,
                                         OTF2_UNDEFINED_COMM, OTF2_COMM_FLAG_NONE);
    members->count = 0;
}

static void define_communicators(jsi_otf2 *otf2) {
    id_list members = {0};
    for (uint64_t position = 0; position < otf2->ranks.count; position++) JSI_PUSH(members, position);
    define_group(otf2, LOCATIONS_GROUP, OTF2_GROUP_TYPE_COMM_LOCATIONS, &members);
    define_communicator(otf2, JSI_WORLD_COMMUNICATOR, &members);
    JSI_EACH (member, otf2->members) {
        JSI_PUSH(members, jsi_otf2_position(otf2, member->rank));
        if (member + 1 == otf2->members.items + otf2->members.count || member[1].communicator != member->communicator)
            define_communicator(otf2, member->communicator, &members);
    }
    free(members.items);
}

static void define_launch_team(jsi_otf2 *otf2) {
    OTF2_CommRef team = jsi_otf2_launch_team(otf2);
    OTF2_GroupRef locations = FIRST_COMMUNICATOR_GROUP + team, members = locations + 1;
    OTF2_StringRef name = string_of(otf2, "hosts and devices");
    id_list all = {0};
    JSI_EACH (location, otf2->locations) JSI_PUSH(all, location->id);
    for (OTF2_GroupRef id = locations; id <= members; id++)
        otf2->call.GlobalDefWriter_WriteGroup(
            otf2->definitions, id, name, id == locations ? OTF2_GROUP_TYPE_COMM_LOCATIONS : OTF2_GROUP_TYPE_COMM_GROUP,
            OTF2_PARADIGM_HARDWARE, OTF2_GROUP_FLAG_NONE, (uint32_t)all.count, all.items);
    otf2->call.GlobalDefWriter_WriteComm(otf2->definitions, team, name, members, OTF2_UNDEFINED_COMM,
                                         OTF2_COMM_FLAG_NONE);
    free(all.items);
}

/* ---- The machine ---- */

static void define_processes(jsi_otf2 *otf2) {
    const jsi_job *job = otf2->timeline->job;
    OTF2_StringRef machine = string_of(otf2, "machine"), node = string_of(otf2, "node");
    otf2->call.GlobalDefWriter_WriteSystemTreeNode(otf2->definitions, MACHINE_NODE, machine, machine,
                                                   OTF2_UNDEFINED_SYSTEM_TREE_NODE);
    for (uint32_t host = 0; host < job->hosts.count; host++)
        otf2->call.GlobalDefWriter_WriteSystemTreeNode(otf2->definitions, FIRST_HOST_NODE + host,
                                                       string_of(otf2, job->hosts.items[host].name), node,
                                                       MACHINE_NODE);
    JSI_EACH (rank, job->ranks)
        if (rank->in_scope)
            otf2->call.GlobalDefWriter_WriteLocationGroup(
                otf2->definitions, jsi_otf2_position(otf2, rank->rank), numbered(otf2, "MPI Rank", rank->rank),
                OTF2_LOCATION_GROUP_TYPE_PROCESS, FIRST_HOST_NODE + rank->host, OTF2_UNDEFINED_LOCATION_GROUP);
}

void jsi_otf2_define_job(jsi_otf2 *otf2) {
    const int64_t nanosecond_exponent = -9;
    const jsi_job *job = otf2->timeline->job;
    const char *period = jsi_job_attribute(job, "--period");
    uint64_t period_ns = 0;
    if (period) jsi_parse_time(period, &period_ns, NULL);
    otf2->call.GlobalDefWriter_WriteClockProperties(otf2->definitions, JSI_S, job->from_ns,
                                                    jsi_minus_or_zero(otf2->end_ns, job->from_ns),
                                                    job->start_unix_ns + job->from_ns);
    otf2->call.GlobalDefWriter_WriteInterruptGenerator(otf2->definitions, 0, string_of(otf2, "sampling"),
                                                       OTF2_INTERRUPT_GENERATOR_MODE_TIME, OTF2_BASE_DECIMAL,
                                                       nanosecond_exponent, period_ns);
    define_processes(otf2);
    JSI_EACH (location, otf2->locations) {
        const jsi_track *track = location->track;
        bool on_device = track && track->kind == JSI_TRACK_DEVICE;
        otf2->call.GlobalDefWriter_WriteLocation(
            otf2->definitions, location->id, string_of(otf2, track ? track->title : "thread 0"),
            on_device ? OTF2_LOCATION_TYPE_ACCELERATOR_STREAM : OTF2_LOCATION_TYPE_CPU_THREAD, location->events,
            jsi_otf2_position(otf2, location->rank));
    }
    define_communicators(otf2);
    if (otf2->has_launches) define_launch_team(otf2);
}
