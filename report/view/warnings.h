/* The words for what a report has to say about its data. */
#pragma once

#include "report/view/text.h"

/* Call it after the analysis, on all processes. */
jsi_lines jsi_warning_lines(const jsi_job *job);
