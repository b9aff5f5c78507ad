/* The helper's side of the files: turns their running totals into epochs' metrics and records. */
#pragma once

#include "sampler/extension.h"

extern const jsi_extension jsi_files_extension;

/* Whether any thread has read or written a file in the last epoch. */
bool jsi_files_were_used(void);
