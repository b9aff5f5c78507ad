/* What the terminal's maps of ranks over time have in common. */
#pragma once

#include <stdio.h>

/* The format of a row: its label, then its cells. */
#define JSI_MAP_ROW "  %13s |%s|"

/* The line under rows of `width` cells. */
void jsi_print_time_axis(FILE *out, size_t width, double start_s, double end_s);
