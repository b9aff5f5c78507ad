/* Stands in front of the functions in which a job without MPI waits for its other ranks, and of those in which any job
 * waits for a GPU. */
#pragma once

#include "sampler/extension.h"

/* On the main thread, before a recording. */
void jsi_wrap_library_calls(void);

/* For the modules from a place in the loader's list on. */
void jsi_wrap_library_calls_from(size_t first_module);

/* Gives epochs the main thread's time waiting for a device. */
extern const jsi_extension jsi_device_waits_extension;
