/* Words for kernels and for the state of devices. */
#pragma once

#include "aggregate/devices/kernels.h"
#include "report/view/text.h"

/* Its short name, with the words of the whole one that tell it from the others of that name. */
jsi_cell jsi_as_kernel(const jsi_device_works *all, const jsi_device_work *kernel);

/* `too_hot` and so on, for JSON. */
jsi_lines jsi_throttle_names(const jsi_job *job, uint32_t reasons);
/* `its heat and its power limit`, or missing. */
jsi_cell jsi_as_throttling(uint32_t reasons);
