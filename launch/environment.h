/* Prepares the environment in which the program finds the tool. */
#pragma once

#include "launch/arguments.h"

/* The folder of the tool's libraries, found from where this program is. */
bool jsi_find_libraries(char folder[PATH_MAX], jsi_error *error);

/* Sets the settings' variables and LD_PRELOAD, and has Open MPI pass them to other hosts. Makes the output folder,
 * and in it the provisional run, whose path is left in `serial_folder`. */
bool jsi_prepare_environment(const jsi_arguments *arguments, const jsi_settings *settings, char serial_folder[PATH_MAX],
                             jsi_error *error);

/* Sets a variable, unless `value` is null, and has Open MPI forward it to other hosts. */
bool jsi_hand_on(const char *variable, const char *value);
