/* Writes for all ranks of a host. Each rank streams chunks to it over a local socket, and gets back 32-bit counts of
 * its bytes that have been written. */
#pragma once

#include "base/basics.h"

/* A word with this bit is no count, but the ms for which the rank is asked to trace. */
#define JSI_TRACE_REQUEST (UINT32_C(1) << 31)

/* Asked before each sleep, which ends at `*wake_ns` at the latest. */
typedef bool jsi_writer_condition(void *context, uint64_t *wake_ns);

/* Returns soon after `keeps_writing` is false, and closes `listener`. */
void jsi_write_for_host(int listener, const char *stem, jsi_writer_condition *keeps_writing, void *context);

int jsi_local_socket(void);

/* Whether the other end of a socket belongs to this user. Anyone on the host can reach a local socket. */
bool jsi_is_own_socket(int socket);
