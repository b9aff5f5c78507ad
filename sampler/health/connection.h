/* A rank's way to the monitor of its host. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Takes note of NVIDIA's driver if it is among the modules from this one on. On a thread of the program. */
void jsi_look_for_gpu_driver(size_t first_module);
bool jsi_has_gpu_driver(void);

/* Returns a socket, or -1. The first of a job's ranks on a host starts the monitor. For the helper, once the driver is
 * there. */
int jsi_connect_to_monitor(void);
