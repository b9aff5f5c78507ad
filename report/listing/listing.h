/* Writes one rank's records as text, a line each, for jsiread. */
#pragma once

#include "aggregate/run/stream.h"

#include <stdio.h>

/* With `backtrace`, each site, traced call and sample is followed by its functions and source lines. */
void jsi_list_rank(FILE *out, jsi_stream *stream, bool backtrace);
