/* Reads the records in a chunk's payload. It trusts nothing: every count and id is checked against its limit. */
#pragma once

#include "format/communicators.h"
#include "format/critical_path.h"
#include "format/devices.h"
#include "format/events.h"
#include "format/files.h"
#include "format/heap.h"
#include "format/locks.h"
#include "format/openmp.h"
#include "format/regions.h"

typedef struct {
    jsi_record_type type;
    union {
        jsi_attribute attribute;
        jsi_module module;
        jsi_path path;
        jsi_site site;
        jsi_mark mark;
        jsi_file_use file_use;
        jsi_region_use region_use;
        jsi_communicator communicator;
        jsi_device_health device_health;
        jsi_competitor competitor;
        jsi_state state;
        jsi_note note;
        jsi_path_clock path_clock;
        jsi_sample sample;
        jsi_lock_wait lock_wait;
        jsi_operation operation;
        jsi_device_event device_event;
        jsi_edge_counters edge_counters;
        jsi_omp_counters omp_counters;
    };
    /* These keep their memory from one record to the next, and `window` stays valid for the records after it. */
    jsi_window_record window;
    jsi_epoch epoch;
    jsi_traffic traffic;
    jsi_events events;
    jsi_omp_events omp_events;
    jsi_heap_record heap;
    jsi_device_sums device_sums;
} jsi_record;

/* A zeroed one is ready. It owns all that `record` points to, until the next record. */
typedef struct {
    jsi_record record;
    jsi_cursor in;
    uint32_t rank, wanted;
    uint64_t sample_ns;
    jsi_event_codec event_codec;
    char texts[2][JSI_MAX_TEXT_BYTES + 1];
} jsi_reader;

#define JSI_WANT(type) (1U << JSI_RECORD_##type)
/* Epochs whose edges may be left out, which are most of the work. No record has the type 0. */
#define JSI_WITHOUT_EDGES 1U
#define JSI_WANT_ALL (~JSI_WITHOUT_EDGES)
#define JSI_WANT_METRICS (JSI_WANT(EPOCH) | JSI_WITHOUT_EDGES)

/* `wanted` has a JSI_WANT bit for each type to decode. Others are skipped, as are types from later versions. */
void jsi_reader_start(jsi_reader *reader, const jsi_buffer *payload, uint32_t rank, uint32_t wanted);

/* The next record, or null at the end or at one that is malformed, which sets `reader->in.failed`. Its text is as
 * stored: pass it through jsi_make_printable before showing it. */
const jsi_record *jsi_reader_next(jsi_reader *reader);

void jsi_reader_free(jsi_reader *reader);
