/* What differs for a job that is measured without jsirun, through the site's variables. */
#pragma once

#include "settings/settings.h"

/* Completes the options from the settings files, leaves out any that is wrong, and sets the process' store. False if
 * the job is to be left alone. On a thread of the program. */
bool jsi_take_site_settings(jsi_given given[JSI_OPTION_COUNT]);
