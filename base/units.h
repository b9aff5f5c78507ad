/* Reads and writes quantities. Reading takes them as people type them and refuses what is ambiguous; it does not
 * depend on the locale. An error says what is wrong with the value, and the caller adds the option's name. */
#pragma once

#include "base/basics.h"
#include "base/error.h"

/* `1ms`, `1 MS`, `1000µs`, `0.001s`, `2min`, `2:10`, or a bare 0. */
bool jsi_parse_time(const char *text, uint64_t *ns, jsi_error *error);
/* `5%` or `5 %`, as a fraction from 0 to 1. */
bool jsi_parse_share(const char *text, double *share, jsi_error *error);
/* `100KB` (1000 each), `64KiB` (1024 each), `500B`. */
bool jsi_parse_size(const char *text, uint64_t *bytes, jsi_error *error);
bool jsi_parse_whole(const char *text, uint64_t *value, jsi_error *error);

/* Returned by value, so that several fit in one printf. */
typedef struct {
    char text[40];
} jsi_label;

jsi_label jsi_time_label(double seconds);   /* a duration: `2.3 ms`, `41 s`, `12 h` */
jsi_label jsi_moment_label(double seconds); /* a moment in a run: `3.1 s`, `2:10`, `1:02:10` */
jsi_label jsi_size_label(double bytes);
jsi_label jsi_share_label(double share);
