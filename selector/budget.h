/* Shares a rank's budget between timing and detail. Pure arithmetic: the caller supplies the time and the costs. */
#pragma once

#include "base/basics.h"

typedef struct {
    double share;      /* of wall time; 0 is no limit */
    double balance_ns; /* what detail may still spend */
    uint64_t updated_ns;
    double promoted_ns; /* the length of past promotions, less what was earned back with time */
    uint64_t promoted_at_ns;
} jsi_budget;

jsi_budget jsi_budget_start(double share);

/* Credits the time that has passed and debits what detail cost meanwhile. */
void jsi_budget_update(jsi_budget *budget, uint64_t now_ns, double spent_ns);

/* What a window may spend. Planned ones leave a reserve for promotion. Infinite with no limit. */
double jsi_budget_available_ns(const jsi_budget *budget, bool promoted);

/* The longest of `length_ns`, its half, its quarter and so on whose samples are affordable, or 0. A shortened window
 * keeps its opening, so the windows of different ranks still overlap. `cost_share` is cost per traced time. */
uint64_t jsi_budget_window_ns(const jsi_budget *budget, bool promoted, uint64_t length_ns, double cost_share);

/* What keeps a long run of an unselected rank small. None of it applies with no limit. */

/* Grants `wanted_ns` for a promotion; less, or 0, to a rank that has had many. */
uint64_t jsi_budget_take_promotion(jsi_budget *budget, uint64_t now_ns, uint64_t wanted_ns);

/* How many events may have been logged by now with selected partners, and in promotions. */
double jsi_budget_partner_events(const jsi_budget *budget, uint64_t now_ns);
double jsi_budget_promoted_events(const jsi_budget *budget);

/* What timing calls may cost in `length_ns`. Infinite with no limit. */
double jsi_budget_timing_ns(const jsi_budget *budget, double length_ns);
