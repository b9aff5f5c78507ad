/* A small map of ranks by time, with the culprits and a few other ranks. */
#pragma once

#include "aggregate/diagnosis/finding.h"

enum { JSI_PICTURE_COLUMNS = 60 };

typedef enum {
    JSI_PACE_UNSEEN,
    JSI_PACE_NORMAL,
    JSI_PACE_WAITING,
    JSI_PACE_SLOWER,
    JSI_PACE_MUCH_SLOWER
} jsi_pace_level;

typedef struct {
    uint32_t rank;
    uint8_t cells[JSI_PICTURE_COLUMNS]; /* of jsi_pace_level */
} jsi_picture_row;

typedef struct {
    double start_ns, end_ns;
    JSI_ARRAY(jsi_picture_row) rows;
} jsi_picture;

/* The findings come with the worst first. */
jsi_picture jsi_draw_picture(const jsi_job *job, const jsi_peers *peers, const jsi_findings *findings);
