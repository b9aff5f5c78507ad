#include "sampler/devices/windows.h"

#include "base/hash.h"
#include "format/records.h"

#include <math.h>

enum { MAX_HALVINGS = 6 };
/* So that a short program, or a burst, is recorded whole. */
static const double MAX_DEBT_NS = 100e6;
/* Of the past, at each choice. A few quiet windows must not end the pauses of a program that launches in bursts. */
static const double KEPT_SHARE = 0.9;

/* Of each aligned pair one half is taken, and so on upwards. So a rank's epochs are among those of all that take more.
 */
static bool is_taken(uint64_t number, unsigned halvings) {
    for (unsigned bit = 0; bit < halvings; bit++)
        if ((number >> bit ^ jsi_hash_pair(number >> bit >> 1, bit)) & 1) return false;
    return true;
}

/* Pauses grow only with the time that they have been needed, since a burst that ends in one is taken to last through
 * it. They shrink only with room to spare, or busy windows would be followed by longer ones than quiet windows, and
 * count for more. */
static void choose_halvings(jsi_device_windows *windows, double allowance_ns) {
    double spent_share = windows->cost_ns / windows->taken_epochs / allowance_ns / (1U << windows->halvings);
    bool may_grow =
        windows->halvings ? windows->thinned_epochs >> windows->halvings > 1 : windows->debt_ns >= MAX_DEBT_NS;
    if (spent_share > 1 && may_grow && windows->halvings < MAX_HALVINGS)
        windows->halvings++;
    else if (spent_share < 1.0 / 4 && windows->halvings)
        windows->halvings--;
    windows->cost_ns *= KEPT_SHARE;
    windows->taken_epochs *= KEPT_SHARE;
}

bool jsi_takes_epoch(jsi_device_windows *windows, uint64_t number, double cost_ns, double budget) {
    if (budget == 0) return true;
    double allowance_ns = budget * JSI_EPOCH_NS;
    windows->debt_ns = fmin(fmax(windows->debt_ns + cost_ns - allowance_ns, 0), MAX_DEBT_NS);
    windows->cost_ns += cost_ns;
    windows->thinned_epochs = windows->halvings ? windows->thinned_epochs + 1 : 0;
    windows->taken_epochs += windows->took_earlier;
    if (windows->took_earlier) choose_halvings(windows, allowance_ns);
    windows->took_earlier = windows->took_latest;
    return windows->took_latest = is_taken(number, windows->halvings);
}
