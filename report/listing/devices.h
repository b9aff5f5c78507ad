/* jsiread's lines for the records of devices. */
#pragma once

#include "aggregate/run/stream.h"

#include <stdio.h>

void jsi_list_device_record(FILE *out, jsi_stream *stream, const jsi_record *record);
