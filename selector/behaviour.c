#include "selector/behaviour.h"

#include <math.h>

void jsi_behaviour_add(jsi_behaviour *behaviour, uint64_t edge_key, double compute_ns) {
    /* A third in each of three places. Ranks with different main edges then look alike once in 32,768. */
    const uint64_t places = 3, width = JSI_BEHAVIOUR_PARTS / places;
    for (uint64_t i = 0; i < places; i++, edge_key /= width)
        behaviour->part[i * width + edge_key % width] += (float)(compute_ns / (double)places);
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
