/* Prepares the environment in which the program finds the tool. */
#pragma once

#include "launch/arguments.h"

/* The loader splits LD_PRELOAD at the first two, and expands the third. */
#define JSI_LOADER_SPECIALS " :$"

/* The folder of the tool's libraries, found from where this program is. */
bool jsi_find_libraries(char folder[PATH_MAX], jsi_error *error);

/* Sets the settings' variables and LD_PRELOAD, and has Open MPI pass them to other hosts. Makes the output folder,
 * and in it the provisional run, whose path is left in `serial_folder`. */
bool jsi_prepare_environment(const jsi_arguments *arguments, const jsi_settings *settings, char serial_folder[PATH_MAX],
                             jsi_error *error);

/* Puts JSI first in LD_PRELOAD, in place of any copy that was there. */
bool jsi_set_preload(const char *libraries, bool memory, jsi_error *error);

/* Has NCCL load JSI's plugin, unless the user has one. */
bool jsi_offer_nccl_plugin(const char *libraries);

/* Sets a variable, unless `value` is null, and has Open MPI forward it to other hosts. */
bool jsi_hand_on(const char *variable, const char *value);

/* In Open MPI's launcher, under a site's variables: has it forward those that are set, as it warns of any other. */
void jsi_forward_site_variables(void);
