#include "selector/budget.h"

#include <math.h>

/* Over any 10 s, timing takes its share, and detail at most its income and a full balance. The three add up to less
 * than 1, which leaves room for costs that were underestimated. */
static const double TIMING_SHARE = 0.25, INCOME_SHARE = 0.4, BALANCE_SHARE = 0.3, SPAN_NS = 10e9;
/* Of a full balance: enough for a promotion at the default period. */
static const double RESERVE_SHARE = 0.25;
/* Shorter windows cost more to open than their samples are worth. */
static const uint64_t SHORTEST_WINDOW_NS = JSI_MS;

static double full_balance_ns(const jsi_budget *budget) { return BALANCE_SHARE * budget->share * SPAN_NS; }

jsi_budget jsi_budget_start(double share) {
    jsi_budget budget = {.share = share};
    budget.balance_ns = full_balance_ns(&budget);
    return budget;
}

void jsi_budget_update(jsi_budget *budget, uint64_t now_ns, double spent_ns) {
    now_ns = JSI_MAX(now_ns, budget->updated_ns);
    double income_ns = INCOME_SHARE * budget->share * (double)(now_ns - budget->updated_ns);
    budget->balance_ns = fmin(budget->balance_ns + income_ns - spent_ns, full_balance_ns(budget));
    budget->updated_ns = now_ns;
}

double jsi_budget_available_ns(const jsi_budget *budget, bool promoted) {
    if (budget->share == 0) return INFINITY;
    return fmax(budget->balance_ns - (promoted ? 0 : RESERVE_SHARE * full_balance_ns(budget)), 0);
}

uint64_t jsi_budget_window_ns(const jsi_budget *budget, bool promoted, uint64_t length_ns, double cost_share) {
    double available_ns = jsi_budget_available_ns(budget, promoted);
    double net_share = cost_share - INCOME_SHARE * budget->share;
    if (available_ns == 0) return 0;
    while (net_share * (double)length_ns > available_ns) {
        length_ns /= 2;
        if (length_ns < SHORTEST_WINDOW_NS) return 0;
    }
    return length_ns;
}

double jsi_budget_timed_calls(const jsi_budget *budget, double length_ns, double call_cost_ns) {
    return budget->share == 0 ? INFINITY : TIMING_SHARE * budget->share * length_ns / call_cost_ns;
}
