#pragma once

#include "base/basics.h"

/* Another of JSI's preloaded libraries may define this. It is called inside dlopen, before the constructors of the new
 * modules, which are those from the given place in the loader's list on. */
JSI_EXPORT __attribute__((weak)) void jsi_modules_were_loaded(size_t first_new);
