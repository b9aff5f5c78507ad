#include "selector/pace.h"

#include "format/records.h"

#include <math.h>

/* A quiet record spans at most 1/64 of the run so far, and at most this. */
static const uint64_t RUN_FRACTION = 64, LONGEST_RECORD_NS = 30 * JSI_S;
/* Fine records allowed at once, and earned per second: 2,900 more a day. */
static const double ALLOWANCE = 600, INCOME_PER_S = 1.0 / 30;
/* A mild departure may use only half of the allowance, so that noise cannot crowd out a real fault. */
static const double SEVERE_DEPARTURE = 0.25;
/* Within one unusual spell, records likewise span at most 1/16 of the spell so far. */
static const uint64_t SPELL_FRACTION = 16;

jsi_cuts jsi_pace_epoch(jsi_pace *pace, uint64_t open_since_ns, uint64_t begin_ns, uint64_t end_ns, double departure) {
    pace->fine_spent = fmax(pace->fine_spent - INCOME_PER_S * jsi_seconds((double)(end_ns - pace->updated_ns)), 0);
    pace->updated_ns = end_ns;
    bool unusual = departure > 0 && pace->fine_spent < (departure >= SEVERE_DEPARTURE ? ALLOWANCE : ALLOWANCE / 2);
    jsi_cuts cuts = {.before = unusual != pace->in_spell && open_since_ns < begin_ns};
    pace->in_spell = unusual;
    pace->unusual_in_a_row = unusual ? pace->unusual_in_a_row + 1 : 0;

    uint64_t longest_ns = JSI_MIN(end_ns / RUN_FRACTION, LONGEST_RECORD_NS);
    if (unusual) longest_ns = JSI_MIN(longest_ns, pace->unusual_in_a_row * JSI_EPOCH_NS / SPELL_FRACTION);
    uint64_t length_ns = end_ns - (cuts.before ? begin_ns : open_since_ns);
    cuts.after = length_ns + JSI_EPOCH_NS > longest_ns;
    pace->fine_spent += cuts.before + (cuts.after && unusual);
    return cuts;
}
