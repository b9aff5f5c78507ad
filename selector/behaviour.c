#include "selector/behaviour.h"

#include <math.h>

void jsi_behaviour_add(jsi_behaviour *behaviour, uint64_t edge_key, double compute_ns) {
    /* Half in each of two places. In one place, ranks with different main edges would look alike once in 32. */
    const uint64_t half = JSI_BEHAVIOUR_PARTS / 2;
    behaviour->part[edge_key % half] += (float)(compute_ns / 2);
    behaviour->part[half + edge_key / half % half] += (float)(compute_ns / 2);
}

jsi_behaviour jsi_behaviour_over(const jsi_behaviour *behaviour, double length_ns) {
    jsi_behaviour shares;
    for (int i = 0; i < JSI_BEHAVIOUR_PARTS; i++) shares.part[i] = (float)(behaviour->part[i] / fmax(length_ns, 1));
    return shares;
}

double jsi_behaviour_distance(const jsi_behaviour *a, const jsi_behaviour *b) {
    const double idle_share = 0.02; /* ranks that hardly compute are all alike */
    double shared = 0, a_total = 0, b_total = 0;
    for (int i = 0; i < JSI_BEHAVIOUR_PARTS; i++) {
        shared += fminf(a->part[i], b->part[i]);
        a_total += a->part[i];
        b_total += b->part[i];
    }
    double busier = fmax(a_total, b_total);
    return (busier - shared) / fmax(busier, idle_share);
}
