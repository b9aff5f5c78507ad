/* All that the generated wrappers use. */
#pragma once

#include "functions.h"
#include "pmpi/collectives.h"
#include "pmpi/freed.h"
#include "pmpi/messages.h"
#include "pmpi/wrapping.h"

extern const jsi_function jsi_functions[];

/* From overflow_layer.py. Points jsi_next at that layer. */
void jsi_insert_overflow_layer(void);
