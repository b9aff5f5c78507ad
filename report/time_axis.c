#include "report/time_axis.h"

#include "base/units.h"

#include <string.h>

void jsi_print_time_axis(FILE *out, size_t width, double start_s, double end_s) {
    jsi_label start = jsi_moment_label(start_s);
    size_t room = jsi_minus_or_zero(width + 1, strlen(start.text));
    fprintf(out, "  %13s %s %*s\n", "", start.text, (int)room, jsi_moment_label(end_s).text);
}
