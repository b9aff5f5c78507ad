/* What the monitor sends to a rank, in one packet, for each of the rank's devices. */
#pragma once

#include "format/devices.h"

#define JSI_MONITOR_NAME "jsi-gpu-monitor"
#define JSI_READ_EVERY_NS JSI_S

typedef struct {
    jsi_device_health health; /* ends at the reading, on the steady clock, and has a second's energy and no name */
    char name[JSI_DEVICE_NAME_BYTES];
} jsi_reading;
