#include "selector/budget.h"

#include <math.h>

/* Over any 10 s, timing takes its share, and detail at most its income and a full balance. The three add up to less
 * than 1, which leaves room for costs that were underestimated. */
static const double TIMING_SHARE = 0.25, INCOME_SHARE = 0.4, BALANCE_SHARE = 0.3, SPAN_NS = 10e9;
/* Of a full balance: enough for a promotion at the default period. */
static const double RESERVE_SHARE = 0.25;
/* Shorter windows cost more to open than their samples are worth. */
static const uint64_t SHORTEST_WINDOW_NS = JSI_MS;
/* Promotions have 30 s to start with, and earn 86 s a day. Each takes at most a share of what is left, so on a noisy
 * machine they get shorter and the real fault still has one. A shorter one than the last would name no function. */
static const double PROMOTIONS_NS = 30e9, PROMOTION_INCOME = 1e-3, PROMOTION_SHARE = 0.125;
static const uint64_t SHORTEST_PROMOTION_NS = 50 * JSI_MS;
/* A partner may log PARTNER_EVENTS * seconds^PARTNER_GROWTH events: 52,000 in a minute, 154,000 in a day. */
static const double PARTNER_EVENTS = 28000, PARTNER_GROWTH = 0.15;
/* In the whole run. Later promotions take only stacks, which are what they are for. */
static const double PROMOTED_EVENTS = 60000;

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

uint64_t jsi_budget_take_promotion(jsi_budget *budget, uint64_t now_ns, uint64_t wanted_ns) {
    if (budget->share == 0) return wanted_ns;
    double earned_ns = PROMOTION_INCOME * (double)jsi_minus_or_zero(now_ns, budget->promoted_at_ns);
    budget->promoted_ns = fmax(budget->promoted_ns - earned_ns, 0);
    budget->promoted_at_ns = now_ns;
    uint64_t most_ns = (uint64_t)(PROMOTION_SHARE * (PROMOTIONS_NS - budget->promoted_ns));
    uint64_t length_ns = most_ns < SHORTEST_PROMOTION_NS ? 0 : JSI_MIN(wanted_ns, most_ns);
    budget->promoted_ns += (double)length_ns;
    return length_ns;
}

double jsi_budget_partner_events(const jsi_budget *budget, uint64_t now_ns) {
    return budget->share == 0 ? INFINITY : PARTNER_EVENTS * pow(1 + jsi_seconds((double)now_ns), PARTNER_GROWTH);
}

double jsi_budget_promoted_events(const jsi_budget *budget) { return budget->share == 0 ? INFINITY : PROMOTED_EVENTS; }

double jsi_budget_timing_ns(const jsi_budget *budget, double length_ns) {
    return budget->share == 0 ? INFINITY : TIMING_SHARE * budget->share * length_ns;
}
