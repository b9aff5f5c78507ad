/* Names a sample's Python frames, and puts them in the place of the interpreter's. On the helper, with the names' lock.
 */
#pragma once

#include "sampler/python/moment.h"
#include "sampler/unwind/names.h"

void jsi_merge_python_frames(const jsi_python_moment *moment, jsi_frames *frames);

/* When the names are forgotten. */
void jsi_forget_python_frames(void);
