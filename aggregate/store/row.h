/* What a store keeps of a job, also after its data have been pruned. docs/format.md gives the bytes. */
#pragma once

#include "aggregate/account/parts.h"
#include "format/chunk.h"

enum { JSI_MAX_ROW_BYTES = 4 << 20 };

/* The numbers of both enums are on disk. */
typedef enum { JSI_ROW_UNREADABLE, JSI_ROW_FINISHED, JSI_ROW_RUNNING, JSI_ROW_CUT_SHORT, JSI_ROW_STATES } jsi_row_state;

/* The causes for which a host may be to blame. */
typedef enum {
    JSI_HOST_SOUND,
    JSI_HOST_SLOW_CPU,
    JSI_HOST_CONTENTION,
    JSI_HOST_BLOCKED,
    JSI_HOST_MEMORY,
    JSI_HOST_NETWORK,
    JSI_HOST_DEVICE,
    JSI_HOST_CAUSES
} jsi_host_cause;

/* A host's part in a job. */
typedef struct {
    const char *name;
    uint32_t first_rank;
    jsi_host_cause cause; /* the costliest */
    double lost_ns;       /* of the job's wall time */
    double core_speed;    /* by the probe, against the job's other hosts; 0 where that is not known */
} jsi_row_host;

typedef struct {
    jsi_row_state state;
    const char *job_id, *partition, *program, *verdict, *headline; /* the first two may be null */
    uint32_t rank_count, host_count, core_count;
    uint64_t start_unix_ns;
    double wall_ns, lost_ns;
    uint64_t work;       /* the same for runs that did the same; 0 where that cannot be told */
    jsi_time_parts time; /* of the mean rank, with 0 for what was not observed */
    jsi_cursor hosts;

    /* From the folder, which its owner cannot forge. */
    const char *run, *user;
    uint32_t uid;
    uint64_t size_bytes, changed_unix_ns;
    bool pruned;
} jsi_job_row;

/* `hosts` has `host_count` items. */
void jsi_write_row(jsi_buffer *out, const jsi_job_row *row, const jsi_row_host *hosts);

/* The row points into the bytes, whose texts it makes safe to print. Bytes that are no row give JSI_ROW_UNREADABLE. */
jsi_job_row jsi_read_row(uint8_t *bytes, size_t size);

/* Takes the next host from a copy of a row's `hosts`. */
bool jsi_next_row_host(jsi_cursor *hosts, jsi_row_host *host);
