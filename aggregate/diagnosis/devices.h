/* What --gpu adds to detection: slow kernels, and the truth about time that the host only waited. */
#pragma once

#include "aggregate/devices/launches.h"
#include "aggregate/diagnosis/finding.h"

/* `episodes` are the rank's. Marks those that are a device's doing, and adds one for each time that a kernel was slow
 * and that none covers. */
void jsi_detect_in_devices(jsi_stream *stream, const jsi_device_baselines *baselines, double min_loss_ns,
                           jsi_episodes *episodes);
