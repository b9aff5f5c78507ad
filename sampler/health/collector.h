/* Sums up the monitor's readings of the rank's devices, in spans that grow longer with the run. */
#pragma once

#include "sampler/extension.h"

extern const jsi_extension jsi_health_extension;
