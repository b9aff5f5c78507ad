/* Shows one list of a result as CSV. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* Times keep their nanoseconds for a week, and a calendar time its tens of microseconds. */
enum { JSI_NUMBER_DIGITS = 15 };

/* `rows` is an array of objects, or one object. Objects inside a row become columns such as `location.line`, an array
 * of plain values becomes one cell with spaces between them, and null becomes an empty cell. */
void jsi_print_csv(FILE *out, const json_t *rows);

/* One cell, quoted where need be. Text that a spreadsheet would take for a formula gets a leading apostrophe. */
void jsi_print_csv_text(FILE *out, const char *text);
