#include "aggregate/diagnosis/profile.h"

#include "aggregate/diagnosis/excess.h"

#include <math.h>

static double most_loss_ns(const jsi_stretch *stretch, const jsi_excess *excess) {
    double signs_ns = -excess->by_sign[JSI_SIGN_TRANSFER];
    for (unsigned sign = 0; sign < JSI_SIGNS; sign++) signs_ns += JSI_MAX(excess->by_sign[sign], 0);
    if (signs_ns < JSI_MIN_BAR * jsi_stretch_ns(stretch)) return 0;
    return JSI_MAX(signs_ns + JSI_MIN(excess->extra_call_ns, 0), 0);
}

jsi_profile jsi_profile_of(const jsi_examined *rank) {
    const jsi_usual *usual = &rank->usual;
    jsi_profile profile = {rank->history.rank,
                           rank->history.group,
                           rank->main_begin_ns,
                           rank->main_end_ns,
                           .usual_delay_share = usual->delay_share,
                           .probe_ns = usual->core.probe_ns};
    double length_ns = profile.end_ns - profile.begin_ns, quarter_ns = length_ns / JSI_QUARTERS, variance = 0,
           probed_ns = 0;
    for (size_t i = 0; i < rank->excess.count; i++) {
        const jsi_stretch *stretch = &rank->history.stretches.items[i];
        profile.most_loss_ns += most_loss_ns(stretch, &rank->excess.items[i]);
        if (stretch->begin_ns < profile.begin_ns || stretch->end_ns > profile.end_ns) continue;
        profile.usual_share += rank->excess.items[i].usual_ns / length_ns;
        if (stretch->probe_ns > 0) {
            probed_ns += jsi_stretch_ns(stretch);
            profile.mean_probe_ns += jsi_stretch_ns(stretch) / probed_ns * (stretch->probe_ns - profile.mean_probe_ns);
        }
        profile.delay_share += (stretch->delay_ns + stretch->steal_ns) / length_ns;
        variance += rank->excess.items[i].variance;
        for (unsigned quarter = 0; quarter < JSI_QUARTERS; quarter++) {
            double begin_ns = profile.begin_ns + quarter * quarter_ns;
            double shared_ns = jsi_overlap(stretch->begin_ns, stretch->end_ns, begin_ns, begin_ns + quarter_ns);
            if (shared_ns > 0)
                profile.quarter_shares[quarter] +=
                    jsi_outside_ns(stretch) / jsi_stretch_ns(stretch) * shared_ns / quarter_ns;
        }
    }
    profile.deviation = sqrt(variance) / length_ns;
    profile.asleep_share = usual->asleep_share * profile.usual_share;
    profile.paging_share = usual->paging_share * profile.usual_share;
    return profile;
}
