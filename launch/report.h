/* --report: jsirun stays, to print the summary when the program has ended. */
#pragma once

#include "base/error.h"

/* Returns in a child, which is to become the program. The parent passes signals on, prints the summary of each run that
 * the child made in `out`, and ends as the child did. */
bool jsi_stay_to_report(const char *out, jsi_error *error);
