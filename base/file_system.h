#pragma once

#include "base/basics.h"

/* Whether an open file lies on a file system that other hosts are known not to share. */
bool jsi_is_on_this_host(int file);
bool jsi_path_is_on_this_host(const char *path);
