/* Runs one of jsireport's commands, and looks into its fields. */
#pragma once

#include "aggregate/open/open.h"
#include "report/command.h"
#include "report/view/warnings.h"

/* Null where the command fails. */
static inline json_t *fields_of(const jsi_command *command, jsi_query query, jsi_error *error) {
    const void *result = command->run(&query, error);
    json_t *fields = result ? json_object() : NULL;
    if (result) command->describe(fields, result);
    return fields;
}

#define REPORT(name, job) fields_of(&jsi_##name##_command, (jsi_query){&(job), 1, .extent = JSI_WHOLE}, NULL)
#define BRIEF_REPORT(name, job) fields_of(&jsi_##name##_command, (jsi_query){&(job), 1, .extent = JSI_BRIEF}, NULL)

/* NAN and null for what is absent or null. */
static inline double number_at(const json_t *object, const char *key) {
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static inline const char *text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}
