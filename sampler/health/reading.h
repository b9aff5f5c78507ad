/* What the monitor sends to a rank, in one packet, for each of the rank's devices. */
#pragma once

#include "format/devices.h"

#define JSI_MONITOR_NAME "jsi-gpu-monitor"

typedef struct {
    jsi_device_health health; /* since the reading before, on the steady clock; without its name */
    char name[JSI_DEVICE_NAME_BYTES];
} jsi_reading;
