/* Watches a rank's own epochs: says which are unusual, and when the rank has turned slow and should trace itself.
 * No I/O, no clock. A zeroed one is ready. */
#pragma once

#include "base/map.h"
#include "format/records.h"

typedef struct {
    double compute_ns, call_ns; /* per pass */
    double passes;              /* seen while learning */
    uint32_t epochs;
} jsi_baseline_pass;

typedef struct {
    jsi_map positions;
    JSI_ARRAY(jsi_baseline_pass) baseline;
    double baseline_counted; /* the share of the time asleep or in the kernel */
    double noise, unexplained_noise, baseline_probe_ns, longest_compute_ns;
    double probe_squares, probe_products; /* of its slowdown, and of that and the program's */
    uint64_t idle_since_ns;               /* when a pass last ended */
    uint32_t busy_epochs, slow_in_a_row, calm_in_a_row;
    uint64_t promotable_at_ns, pause_ns;
} jsi_watch;

typedef struct {
    double departure; /* from the baseline, as a share of the time; 0 inside the rank's own noise */
    bool promote;
} jsi_verdict;

#define JSI_PROMOTION_NS JSI_S

/* `computing_ns` is how long the rank has been outside MPI at the epoch's end. */
jsi_verdict jsi_watch_epoch(jsi_watch *watch, const jsi_epoch *epoch, uint64_t computing_ns);
void jsi_watch_free(jsi_watch *watch);
