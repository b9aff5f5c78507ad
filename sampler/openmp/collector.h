/* The helper's side of OpenMP: turns the threads' tallies into edges of the epoch, and their spans into events. */
#pragma once

/* Joins the recorder. Call it once, before the first callback. */
void jsi_omp_start_collecting(void);
