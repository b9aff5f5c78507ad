/* Looks at the program before it is started. */
#pragma once

#include "base/error.h"

/* False, with a warning to show, if the loader will leave the tool out of it. True also when that cannot be told. */
bool jsi_can_be_preloaded(const char *program, jsi_error *warning);
