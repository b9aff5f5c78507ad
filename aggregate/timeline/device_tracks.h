#pragma once

#include "aggregate/timeline/items.h"

/* A row for each queue of a device, one for each thread's launches and waits, and arrows from these to those. */
jsi_track_source jsi_put_device_work;
