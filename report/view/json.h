/* Shows a result as JSON. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* A line for each key, and for each row of a list, so that it can be read and searched as it is. */
void jsi_print_json(FILE *out, json_t *report);
