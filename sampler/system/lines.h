/* Reads one of the kernel's lists, such as /proc/self/maps. */
#pragma once

#include "base/basics.h"

/* Stops once `visit` is true. It may change the line. */
void jsi_each_line(const char *path, bool (*visit)(char *line, void *context), void *context);
