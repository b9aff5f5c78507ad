/* All that the generated wrappers use. */
#pragma once

#include "functions.h"
#include "pmpi/collectives.h"
#include "pmpi/freed.h"
#include "pmpi/messages.h"
#include "pmpi/wrapping.h"

extern const jsi_function jsi_functions[];
