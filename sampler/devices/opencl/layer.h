/* The OpenCL back end is a layer: the loader opens it, and sends the program's calls through its table. */
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_layer.h>

#include "sampler/devices/backend.h"

/* Where the calls would have gone without this layer. */
extern cl_icd_dispatch jsi_opencl;

/* Each puts its functions into the layer's table. */
void jsi_wrap_queues(cl_icd_dispatch *layer);
void jsi_wrap_commands(cl_icd_dispatch *layer);

/* False for a queue whose commands are not recorded. */
bool jsi_queue_device(cl_command_queue queue, uint32_t *device);

/* Takes over one reference to the event, and reports the work once that has ended. */
void jsi_queue_follow(cl_command_queue queue, cl_event event, jsi_device_event work);

/* Reports all that has ended. Waits for nothing. */
void jsi_queues_collect(void);
