/* The thread that writes for all ranks of a host. Each rank streams chunks to it over a local socket, and gets back
 * 32-bit counts of its bytes that have been written. */
#pragma once

#include "base/basics.h"

#include <limits.h>
#include <pthread.h>

typedef struct {
    pthread_t thread;
    int listener, bell;
    char stem[PATH_MAX];
    bool running;
} jsi_host_writer;

/* Takes over `listener`, whatever the outcome. */
bool jsi_host_writer_start(jsi_host_writer *writer, int listener, const char *stem);

/* The writer gives the other ranks a moment to finish too, and then leaves the rest to one of them. False if it has
 * not ended by the deadline, on the steady clock; `writer` must then stay where it is. */
bool jsi_host_writer_stop(jsi_host_writer *writer, uint64_t deadline_ns);

/* Whether the other end of a socket belongs to this user. Anyone on the host can reach a local socket. */
bool jsi_is_own_socket(int socket);
