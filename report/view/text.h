/* Shows values and tables to a person. */
#pragma once

#include "aggregate/symbols/symbols.h"

#include <stdio.h>

/* Returned by value, so that several fit in one printf. What was not observed is missing, and reads `-`. */
typedef struct {
    char text[320];
    bool is_missing, is_number;
} jsi_cell;

/* A long text is shortened. */
jsi_cell jsi_as_text(const char *text);
__attribute__((format(printf, 1, 2))) jsi_cell jsi_phrase(const char *format, ...);
jsi_cell jsi_as_function(const char *name);       /* without its types */
jsi_cell jsi_as_location(const jsi_frame *frame); /* `halo.c:42` */
jsi_cell jsi_as_place(const jsi_frame *frame);    /* ` in solve (halo.c:42)`, or empty */
jsi_cell jsi_as_site(jsi_site_name site);         /* `MPI_Recv in solve (halo.c:42)` */
jsi_cell jsi_as_ranges(const jsi_rank_set *set);  /* `0-7,9` */
jsi_cell jsi_as_ranks(const jsi_rank_set *ranks); /* `ranks 0-7,9` */
jsi_cell jsi_as_time(double ns);
jsi_cell jsi_as_moment(double ns);
jsi_cell jsi_as_core_time(double ns); /* `3.2 core-hours` */
jsi_cell jsi_as_date(double unix_ns); /* local, to the minute */
jsi_cell jsi_as_share(double share);
/* For these three a negative value is missing. */
jsi_cell jsi_as_size(double bytes);
jsi_cell jsi_as_count(double count);   /* 1,234,567 */
jsi_cell jsi_as_number(double number); /* a whole one as it is, others to three digits */

/* For arguments of printf. */
#define TIME(ns) (jsi_as_time((double)(ns)).text)
#define MOMENT(ns) (jsi_as_moment((double)(ns)).text)
#define SHARE(share) (jsi_as_share(share).text)
#define SIZE(bytes) (jsi_as_size((double)(bytes)).text)
#define COUNT(count) (jsi_as_count((double)(count)).text)
#define PLURAL(count) ((count) == 1 ? "" : "s")
#define COUNTED(count, noun) (jsi_phrase("%s %s%s", COUNT(count), noun, PLURAL(count)).text)
#define FUNCTION(name) (jsi_as_function(name).text)
#define PLACE(frame) (jsi_as_place(frame).text)
#define SITE(site) (jsi_as_site(site).text)
#define RANKS(ranks) (jsi_as_ranks(&(ranks)).text)

static inline const char *jsi_function_of(const jsi_frame *frame) { return frame ? frame->function : NULL; }

typedef struct {
    const char *title;
    jsi_cell cell;
} jsi_column;

/* Set the first two, add rows with the same columns, and print it. */
typedef struct {
    const char *heading; /* may be null */
    size_t max_rows, rows;
    JSI_ARRAY(jsi_column) cells;
} jsi_text_table;

/* Takes columns such as `{"time", jsi_as_time(row->time_ns)}`. A row past the last one shown is only counted. */
#define JSI_ROW(table, ...)                                                                                            \
    ({                                                                                                                 \
        if ((table).rows++ < (table).max_rows) {                                                                       \
            const jsi_column columns[] = {__VA_ARGS__};                                                                \
            for (size_t column = 0; column < JSI_COUNT(columns); column++) JSI_PUSH((table).cells, columns[column]);   \
        }                                                                                                              \
    })

/* Frees it. Columns in which all is missing are left out, and a table without rows prints nothing. */
void jsi_print_table(FILE *out, jsi_text_table *table);

/* Sentences of any length, which belong to the job. */
typedef JSI_ARRAY(const char *) jsi_lines;
__attribute__((format(printf, 2, 3))) const char *jsi_sentence(const jsi_job *job, const char *format, ...);
#define JSI_ADD_LINE(job, lines, ...) JSI_APPEND(job, lines, jsi_sentence(job, __VA_ARGS__))

/* A copy without the spaces around it. */
const char *jsi_trimmed(const jsi_job *job, const char *text);

/* Prints nothing where there are no lines. */
void jsi_print_bullets(FILE *out, const char *heading, const jsi_lines *lines);

/* A row of a map over time: its label, and a character for each step. The axis goes under the last one. */
#define JSI_MAP_ROW "  %13s |%s|"
void jsi_print_time_axis(FILE *out, size_t width, double start_ns, double end_ns);
