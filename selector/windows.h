/* Decides when a selected rank traces. Pure: windows follow from the seed and the calendar clock alone, so they
 * open together on all ranks. Times here are Unix nanoseconds. */
#pragma once

#include "settings/settings.h"

typedef struct {
    uint64_t open_ns, close_ns;
    uint64_t interval;      /* its number */
    uint64_t stands_for_ns; /* the length of the time that it is a sample of */
} jsi_window;

/* The window that holds `now_ns`, or else the next one, for a rank that started at `start_ns`. The first interval
 * after the start is one window. */
jsi_window jsi_window_at(const jsi_settings *settings, uint64_t start_ns, uint64_t now_ns);
