/* The file in a run's folder through which `jsireport trace` asks running ranks for detail. Its one line has the Unix
 * time of the request and the length to trace, both in ms, and the ranks. */
#pragma once

#include "base/rank_set.h"

#define JSI_REQUEST_NAME "request"

enum { JSI_MAX_REQUEST_BYTES = 4096, JSI_MAX_REQUEST_MS = 3600 * 1000 };

/* Where the file system is another host's, a job in a store syncs its files and looks for a request this often. */
#define JSI_STORE_SYNC_NS (10 * JSI_S)
