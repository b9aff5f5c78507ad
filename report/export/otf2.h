/* What the two halves of the OTF2 writer share. The library is opened only when it is needed, so that jsireport runs
 * where it is missing. */
#pragma once

#include "report/export/formats.h"

#include <otf2/otf2.h>

/* clang-format off */
#define JSI_OTF2_FUNCTIONS(X) \
    X(Error_RegisterCallback) X(Error_GetDescription) \
    X(Archive_Open) X(Archive_Close) X(Archive_SetFlushCallbacks) X(Archive_SetSerialCollectiveCallbacks) \
    X(Archive_SetCreator) X(Archive_OpenEvtFiles) X(Archive_CloseEvtFiles) X(Archive_GetEvtWriter) \
    X(Archive_CloseEvtWriter) X(Archive_OpenDefFiles) X(Archive_CloseDefFiles) X(Archive_GetDefWriter) \
    X(Archive_CloseDefWriter) X(Archive_GetGlobalDefWriter) X(Archive_SetMemoryCallbacks) \
    X(EvtWriter_GetNumberOfEvents) X(EvtWriter_Enter) X(EvtWriter_Leave) X(EvtWriter_MeasurementOnOff) \
    X(EvtWriter_MpiSend) X(EvtWriter_MpiIsend) X(EvtWriter_MpiIsendComplete) X(EvtWriter_MpiRecv) \
    X(EvtWriter_MpiIrecv) X(EvtWriter_MpiIrecvRequest) X(EvtWriter_MpiCollectiveBegin) X(EvtWriter_MpiCollectiveEnd) \
    X(EvtWriter_NonBlockingCollectiveRequest) X(EvtWriter_NonBlockingCollectiveComplete) \
    X(EvtWriter_CallingContextSample) \
    X(EvtWriter_ThreadTaskCreate) X(EvtWriter_ThreadTaskSwitch) X(EvtWriter_ThreadTaskComplete) \
    X(GlobalDefWriter_WriteClockProperties) X(GlobalDefWriter_WriteString) X(GlobalDefWriter_WriteSystemTreeNode) \
    X(GlobalDefWriter_WriteLocationGroup) X(GlobalDefWriter_WriteLocation) X(GlobalDefWriter_WriteRegion) \
    X(GlobalDefWriter_WriteGroup) X(GlobalDefWriter_WriteComm) X(GlobalDefWriter_WriteCallingContext) \
    X(GlobalDefWriter_WriteSourceCodeLocation) X(GlobalDefWriter_WriteInterruptGenerator)
/* clang-format on */

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member */
#define JSI_OTF2_POINTER(name) __typeof__(OTF2_##name) *name;
typedef struct {
    JSI_OTF2_FUNCTIONS(JSI_OTF2_POINTER)
} jsi_otf2_library;

typedef struct {
    uint64_t id, events;
    uint32_t rank;
    const jsi_track *track; /* null for the main thread of a rank that traced no calls */
} jsi_otf2_location;

typedef struct {
    jsi_otf2_library call;
    OTF2_Archive *archive;
    OTF2_GlobalDefWriter *definitions;
    const jsi_timeline *timeline;
    jsi_map ranks; /* the position of each rank in scope, from 1, which is also the id of its main thread */
    JSI_ARRAY(jsi_otf2_location) locations;
    uint64_t end_ns;
    bool has_launches;
    /* What has been defined: ids, from 1. */
    jsi_map strings, regions, lines, contexts, communicators;
    JSI_ARRAY(jsi_membership) members; /* by communicator, then in their order there */
    jsi_map places;                    /* each member's rank in its communicator, from 1 */
    JSI_ARRAY(uint32_t) region_ids;    /* from 1, by a jsi_region's index; for a sample it is a calling context's */
} jsi_otf2;

static inline uint32_t jsi_otf2_position(const jsi_otf2 *otf2, uint32_t rank) {
    return (uint32_t)jsi_map_get(&otf2->ranks, rank) - 1;
}

/* Defines it where it is new. */
uint32_t jsi_otf2_region(jsi_otf2 *otf2, const jsi_region *region);

/* The communicators have to be numbered before the events, and defined after them. */
void jsi_otf2_number_communicators(jsi_otf2 *otf2);
OTF2_CommRef jsi_otf2_communicator(const jsi_otf2 *otf2, uint32_t communicator);
uint32_t jsi_otf2_place(const jsi_otf2 *otf2, uint32_t communicator, int32_t rank);

/* Device work is a task, which its launch creates in a team of all locations. That team follows the communicators. */
static inline OTF2_CommRef jsi_otf2_launch_team(const jsi_otf2 *otf2) {
    return (OTF2_CommRef)otf2->communicators.count;
}

/* The machine, the locations and the communicators. */
void jsi_otf2_define_job(jsi_otf2 *otf2);
