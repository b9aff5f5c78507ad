#include "sampler/devices/windows.h"

#include "base/hash.h"
#include "format/records.h"

#include <math.h>

enum { MAX_HALVINGS = 6 };
/* So that a short program, or a burst, is recorded whole. */
static const double MAX_DEBT_NS = 100e6;

/* Of each aligned pair one half is taken, and so on upwards. So a rank's epochs are among those of all that take more.
 */
static bool is_taken(uint64_t number, unsigned halvings) {
    for (unsigned bit = 0; bit < halvings; bit++)
        if ((number >> bit ^ jsi_hash_pair(number >> bit >> 1, bit)) & 1) return false;
    return true;
}

static void choose_halvings(jsi_device_windows *windows, double allowance_ns) {
    if (windows->taken_epochs == 0) return;
    double halvings = ceil(log2(fmax(windows->cost_ns / windows->taken_epochs / allowance_ns, 1)));
    if (windows->halvings || windows->debt_ns >= MAX_DEBT_NS)
        windows->halvings = (unsigned)fmin(halvings, MAX_HALVINGS);
    windows->cost_ns /= 2;
    windows->taken_epochs /= 2;
}

uint32_t jsi_weigh_epoch(jsi_device_windows *windows, uint64_t number, double cost_ns, double budget) {
    if (budget == 0) return 1;
    double allowance_ns = budget * JSI_EPOCH_NS;
    windows->debt_ns = fmin(fmax(windows->debt_ns + cost_ns - allowance_ns, 0), MAX_DEBT_NS);
    windows->cost_ns += cost_ns;
    windows->taken_epochs += windows->took_earlier;
    /* A change at any other time would depend on whether the taken epoch has come yet, and skew the estimate. */
    if (number % (1U << windows->halvings) == 0) choose_halvings(windows, allowance_ns);
    windows->took_earlier = windows->took_latest;
    windows->took_latest = is_taken(number, windows->halvings);
    return windows->took_latest ? 1U << windows->halvings : 0;
}
