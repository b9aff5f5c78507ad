/* Writes the measurement of a simulated day, and prints what each rank logged. */
#include "overhead/day.h"

#include <inttypes.h>
#include <stdio.h>

enum { MAX_RANKS = 64 };

int main(int argc, char **argv) {
    unsigned long rank_count = argc == 3 ? strtoul(argv[2], NULL, 10) : 0;
    if (rank_count < 2 || rank_count > MAX_RANKS) {
        fprintf(stderr, "usage: day NEW_FOLDER RANKS, with 2 to %d ranks\n", MAX_RANKS);
        return 2;
    }
    jsi_day day = jsi_default_day((uint32_t)rank_count);
    jsi_day_of_rank ranks[MAX_RANKS];
    if (!jsi_day_write(&day, argv[1], ranks)) {
        fprintf(stderr, "day: cannot write to %s\n", argv[1]);
        return 1;
    }
    for (const jsi_day_of_rank *rank = ranks; rank < ranks + rank_count; rank++)
        printf("summary_bytes=%" PRIu64 " promotions=%" PRIu64 " promoted_ms=%" PRIu64 " events=%.0f\n",
               rank->logged_bytes + 2 * rank->largest_tail_bytes, rank->promotions, rank->promoted_ns / JSI_MS,
               rank->events);
    return 0;
}
