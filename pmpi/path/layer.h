/* --critical-path. A second layer of wrappers, which is put between the first and MPI only when it is asked for. */
#pragma once

#include "base/basics.h"

#pragma GCC visibility push(hidden)

/* Just after MPI_Init, before the recording begins: agrees with the other ranks on whether to follow the path. */
void jsi_prepare_path(void);
/* Once the recording has begun: puts the layer in, or says why not. */
void jsi_follow_path(void);

/* Generated. Points jsi_next at the layer, or takes the layer out again. */
void jsi_insert_path_layer(void);
void jsi_remove_path_layer(void);

#pragma GCC visibility pop
