#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

bool jsi_fail(jsi_error *error, const char *format, ...) {
    if (!error) return false;
    jsi_error built; /* an argument may be the error's present text */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(built.text, sizeof built.text, format, arguments);
    va_end(arguments);
    *error = built;
    return false;
}
