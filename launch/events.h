/* Looks up the names in --events and --trigger. */
#pragma once

#include "base/error.h"
#include "sampler/system/perf_event.h"

/* `list` is separated by commas or spaces. Appends a line for each event and then a NUL. Where PAPI is not installed
 * the events get no terms, and the job reports them as not counted. */
bool jsi_look_up_events(const char *library_folder, const char *list, size_t most, jsi_buffer *out, jsi_error *error);

/* What libjsi-papi.so exports. False for a name that PAPI does not know. */
typedef bool jsi_event_finder(jsi_perf_event *event);
#define JSI_EVENT_FINDER_SYMBOL "jsi_find_papi_event"
