#include "aggregate/math/bursts.h"

/* Keeps the search linear. */
enum { MAX_LULL = 10 };

jsi_burst jsi_next_burst(const double *scores, size_t at, size_t end) {
    while (at < end && !(scores[at] > 0)) at++;
    jsi_burst found = {at, at};
    for (double sum = 0, best = 0; at < end && at <= found.end + MAX_LULL && sum >= 0; at++) {
        sum += scores[at];
        if (sum > best) best = sum, found.end = at + 1;
    }
    return found;
}
