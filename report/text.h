/* Shows parts of a result to a person. */
#pragma once

#include "aggregate/result.h"
#include "base/units.h"

#include <stdio.h>

typedef enum {
    JSI_AS_TEXT,     /* a text, or an array of texts; a long one is shortened */
    JSI_AS_FUNCTION, /* without its parameters */
    JSI_AS_RANKS,    /* an array of ranks, as ranges */
    JSI_AS_LOCATION, /* `halo.c:42` */
    /* The rest are set flush right. */
    JSI_AS_NUMBER, /* a whole one as it is, others to three digits */
    JSI_AS_COUNT,  /* 1,234,567 */
    JSI_AS_TIME,
    JSI_AS_MOMENT,
    JSI_AS_SIZE,
    JSI_AS_SHARE,
} jsi_style;

typedef struct {
    char text[256];
} jsi_cell;

/* Null, which is what was not observed, is shown as `-`. */
jsi_cell jsi_cell_of(const json_t *value, jsi_style style);

/* The text of `object[key]`, for use as an argument of printf. */
#define JSI_SHOW(object, key, style) (jsi_cell_of(json_object_get(object, key), style).text)

typedef struct {
    const char *title, *key;
    jsi_style style;
} jsi_column;

/* The first `most_rows` objects of an array, indented, and a line on how many more there are. Columns with nothing
 * but nulls are left out, and an empty array prints nothing. */
void jsi_print_table(FILE *out, const json_t *rows, const jsi_column *columns, size_t column_count, size_t most_rows);

#define JSI_PRINT_TABLE(out, rows, columns, most_rows)                                                                 \
    jsi_print_table(out, rows, columns, JSI_COUNT(columns), most_rows)

/* `rank 3` or `ranks 0-7,9`, from an array of ranks. */
jsi_cell jsi_ranks_phrase(const json_t *ranks);

/* `MPI_Recv in solve (halo.c:42)`, from an object with the keys of jsi_json_site. */
jsi_cell jsi_site_phrase(const json_t *site);

static inline const char *jsi_plural(double count) { return count == 1 ? "" : "s"; }

/* A heading and a bullet for each text of an array, or nothing for an empty one. */
void jsi_print_bullets(FILE *out, const char *heading, const json_t *texts);
