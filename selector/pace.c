#include "selector/pace.h"

#include "format/records.h"

#include <math.h>

/* A quiet record spans at most 1/64 of the run so far, and at most this. */
static const uint64_t RUN_FRACTION = 64, LONGEST_RECORD_NS = 300 * JSI_S;
/* Fine records that any departure may use, and how many are earned back per second: 480 a day. */
static const double ALLOWANCE = 300, INCOME_PER_S = 1.0 / 180;
/* Beyond the allowance only severe departures count, and the bar for them doubles with each so many records. It thus
 * settles just above the machine's noise, which cannot crowd out a fault that is worse. */
static const double SEVERE_DEPARTURE = 0.25, RECORDS_PER_DOUBLING = 60;
/* Within one unusual episode, records likewise span at most 1/16 of the episode so far. */
static const uint64_t EPISODE_FRACTION = 16;

static bool deserves_fine_record(jsi_pace *pace, double departure) {
    bool severe = departure >= SEVERE_DEPARTURE;
    pace->severity = departure > 0 ? pace->severity + (severe ? departure * departure : 0) : 0;
    double doublings = (pace->fine_spent - ALLOWANCE) / RECORDS_PER_DOUBLING;
    return departure > 0 && (doublings < 0 || pace->severity >= SEVERE_DEPARTURE * SEVERE_DEPARTURE * exp2(doublings));
}

jsi_cuts jsi_pace_epoch(jsi_pace *pace, uint64_t open_since_ns, uint64_t begin_ns, uint64_t end_ns, double departure) {
    pace->fine_spent = fmax(pace->fine_spent - INCOME_PER_S * jsi_seconds((double)(end_ns - pace->updated_ns)), 0);
    pace->updated_ns = end_ns;
    bool unusual = deserves_fine_record(pace, departure);
    jsi_cuts cuts = {.before = unusual != pace->in_episode && open_since_ns < begin_ns};
    pace->in_episode = unusual;
    pace->unusual_in_a_row = unusual ? pace->unusual_in_a_row + 1 : 0;

    uint64_t longest_ns = JSI_MIN(end_ns / RUN_FRACTION, LONGEST_RECORD_NS);
    if (unusual) longest_ns = JSI_MIN(longest_ns, pace->unusual_in_a_row * JSI_EPOCH_NS / EPISODE_FRACTION);
    uint64_t length_ns = end_ns - (cuts.before ? begin_ns : open_since_ns);
    cuts.after = length_ns + JSI_EPOCH_NS > longest_ns;
    pace->fine_spent += cuts.before + (cuts.after && unusual);
    return cuts;
}
