#include "aggregate/diagnosis/classify.h"

#define OF(symptom) (1U << JSI_SYMPTOM_##symptom)
#define ANY (~0U)

/* The first row that fits decides. */
static const struct {
    unsigned symptoms;
    uint32_t with, without;
    jsi_cause cause;
} causes[] = {
    /* clang-format off */
    {ANY,                          JSI_WAITED_FOR_DEVICE,              0,            JSI_CAUSE_DEVICE},
    {ANY,                          JSI_TENTATIVE,                      JSI_NEW_CODE, JSI_CAUSE_NONE},
    {ANY,                          JSI_PERSISTENT | JSI_IN_FILES,      0,            JSI_CAUSE_NONE},
    {ANY,                          JSI_LIKE_A_ROUTINE | JSI_IN_FILES,  0,            JSI_CAUSE_NONE},
    {OF(WORK) | OF(COMMON),        JSI_LIKE_A_ROUTINE | JSI_RECURS,    0,            JSI_CAUSE_NONE},
    {OF(DELAY),                    JSI_PERSISTENT | JSI_THROTTLED,     0,            JSI_CAUSE_NONE},
    {OF(DELAY),                    JSI_THROTTLED,                      0,            JSI_CAUSE_CPU_QUOTA},
    {OF(DELAY),                    0,                                  0,            JSI_CAUSE_CPU_CONTENTION},
    {OF(STOPPED),                  JSI_HALTED,                         0,            JSI_CAUSE_BLOCKED},
    {OF(PAGES),                    0,                                  0,            JSI_CAUSE_MEMORY},
    {OF(SLEEP) | OF(STOPPED),      JSI_MAJOR_FAULTING,                 0,            JSI_CAUSE_MEMORY},
    {OF(STOPPED),                  JSI_THROUGH_SOCKETS,                JSI_IN_FILES, JSI_CAUSE_NETWORK},
    {OF(SLEEP) | OF(STOPPED),      JSI_SLEEP_OBSERVED,                 0,            JSI_CAUSE_BLOCKED},
    {OF(COMMON),                   JSI_MOSTLY_ASLEEP,                  0,            JSI_CAUSE_BLOCKED},
    {OF(TRANSFER) | OF(WORK),      JSI_IN_FILES,                       0,            JSI_CAUSE_BLOCKED},
    {OF(TRANSFER),                 JSI_BACKLOG,                        0,            JSI_CAUSE_BACKLOG},
    {OF(TRANSFER),                 JSI_OVER_NETWORK,                   0,            JSI_CAUSE_NETWORK},
    {OF(SLOW_CORE),                0,                                  0,            JSI_CAUSE_SLOW_CPU},
    {OF(WORK),                     JSI_WITH_SLOW_CORE,                 JSI_NEW_CODE, JSI_CAUSE_SLOW_CPU},
    {OF(WORK),                     JSI_PERSISTENT | JSI_SERIAL,        0,            JSI_CAUSE_SERIAL_WORK},
    {OF(WORK),                     JSI_PERSISTENT,                     0,            JSI_CAUSE_IMBALANCE},
    {OF(WORK) | OF(COMMON),        JSI_CORE_OBSERVED,                  0,            JSI_CAUSE_SLOW_CODE},
    {ANY,                          0,                                  0,            JSI_CAUSE_UNKNOWN},
    /* clang-format on */
};

/* What most ranks do at once, with none waiting for it, may be what the program is meant to do. */
static bool is_like_a_routine(const jsi_finding *finding) {
    const jsi_episode *lead = &finding->lead;
    if (lead->device.kernel && jsi_rank_set_size(&finding->ranks) <= JSI_MAX_DEVICES_AT_FAULT) return false;
    if (lead->symptom == JSI_SYMPTOM_COMMON) return true;
    if (!jsi_shows(lead, JSI_ON_MOST_RANKS) || jsi_shows(lead, JSI_PERSISTENT) || lead->thread != JSI_WHOLE_RANK)
        return false;
    switch (lead->symptom) {
    case JSI_SYMPTOM_WORK: return !jsi_shows(lead, JSI_WAITED_FOR);
    case JSI_SYMPTOM_SLEEP:
        if (jsi_shows(lead, JSI_SLEEPS_BY_DESIGN)) return !jsi_shows(lead, JSI_WAITED_FOR);
        return jsi_shows(lead, JSI_RECURS | JSI_IN_FILES) || lead->excess.novel_ns > lead->excess.extra_ns;
    case JSI_SYMPTOM_PAGES: return lead->metrics.grown_bytes > lead->metrics.faults * JSI_PAGE_BYTES / 2;
    case JSI_SYMPTOM_STOPPED: return !jsi_is_halt(lead);
    default: return false;
    }
}

static uint32_t further_evidence(const jsi_finding *finding, size_t host_count) {
    const jsi_interval *sum = &finding->lead.metrics;
    /* The kernel counts the bytes on sockets with those of files, and none in shared memory. */
    bool uses_sockets =
        sum->io_bytes > fmax(sum->sent_bytes, sum->calls) / 2 && sum->io_ns < JSI_NOISE_SHARE * finding->lead.active_ns;
    return (finding->code.is_new ? JSI_NEW_CODE : 0) | (sum->halted ? JSI_HALTED : 0) |
           (finding->lead.bursts >= JSI_MIN_RECURRENCES &&
                    finding->lead.active_ns < jsi_episode_ns(&finding->lead) / 2 &&
                    finding->lead.symptom <= JSI_SYMPTOM_COMMON
                ? JSI_RECURS
                : 0) |
           (sum->throttled_ns > jsi_off_core_ns(sum) / 2 ? JSI_THROTTLED : 0) |
           (sum->major_faults > fmax(sum->sleeps / 2, JSI_MANY) ? JSI_MAJOR_FAULTING : 0) |
           (sum->asleep_ns - sum->helper_ns > jsi_outside_ns(sum) / 2 ? JSI_MOSTLY_ASLEEP : 0) |
           (host_count > 1 || uses_sockets ? JSI_OVER_NETWORK : 0) | (uses_sockets ? JSI_THROUGH_SOCKETS : 0) |
           (is_like_a_routine(finding) ? JSI_LIKE_A_ROUTINE : 0);
}

void jsi_classify(jsi_finding *finding, size_t host_count) {
    uint32_t evidence = finding->lead.evidence |= further_evidence(finding, host_count);
    size_t row = 0;
    while (!(causes[row].symptoms >> finding->lead.symptom & 1) || causes[row].with & ~evidence ||
           causes[row].without & evidence)
        row++;
    finding->cause = causes[row].cause;
}
