/* How far a rank has come in the collectives of one of NCCL's communicators. */
#pragma once

#include "base/bytes.h"

enum { JSI_LATEST_COLLECTIVES = 8 };

typedef struct {
    uint64_t time_ns;
    uint32_t id, size;                             /* the id is the same on all members */
    uint64_t entered;                              /* collectives are numbered from 1 */
    uint32_t latest_sites[JSI_LATEST_COLLECTIVES]; /* that of number n is at n mod 8 */
} jsi_communicator;

void jsi_write_communicator(jsi_buffer *out, const jsi_communicator *communicator);
void jsi_read_communicator(jsi_cursor *in, jsi_communicator *communicator);
