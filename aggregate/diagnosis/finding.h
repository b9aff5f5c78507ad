/* What the later stages hand on: the episodes of single ranks, and the findings that they are merged into. */
#pragma once

#include "aggregate/devices/health.h"
#include "aggregate/diagnosis/attribute.h"
#include "aggregate/symbols/symbols.h"

/* What is known of an episode beside its symptom. Stages only add to it, and classify.c reads the cause from it. */
enum {
    /* From detection. */
    JSI_PERSISTENT = 1 << 0,        /* from start to end, and measured against its peers */
    JSI_TENTATIVE = 1 << 1,         /* a slow core or chance may explain it */
    JSI_PEERS_BASELINE = 1 << 2,    /* the baseline of its edge is theirs */
    JSI_SLEEPS_BY_DESIGN = 1 << 3,  /* the rank sleeps in its steps anyway */
    JSI_IN_STEP = 1 << 4,           /* it depends on the other ranks, so they cannot make up for it */
    JSI_WAITED_FOR = 1 << 5,        /* during its bursts, ranks that were as quick as ever waited */
    JSI_SERIAL = 1 << 6,            /* the other ranks do next to nothing on its edge */
    JSI_IN_FILES = 1 << 7,          /* most of it lay in calls on files */
    JSI_WAITED_FOR_DEVICE = 1 << 8, /* the rank only waited for its device */
    JSI_BACKLOG = 1 << 9,           /* many messages were unreceived, or receives unmatched */
    JSI_CORE_OBSERVED = 1 << 10,    /* both its CPU time and the speed of its core */
    JSI_SLEEP_OBSERVED = 1 << 11,   /* so time off the core was not another process' turn */
    /* From merging. */
    JSI_WITH_SLOW_CORE = 1 << 12, /* more work that began and ended with a slow probe */
    JSI_IN_TURNS = 1 << 13,       /* its ranks had it at different moments */
    JSI_ON_MOST_RANKS = 1 << 14,  /* at once */
    JSI_RECURS = 1 << 15,         /* it comes and goes, as the heavy steps or checkpoints of a program do */
    /* From the samples. */
    JSI_NEW_CODE = 1 << 16,
    /* From its metrics. */
    JSI_HALTED = 1 << 17,
    JSI_THROTTLED = 1 << 18,
    JSI_MAJOR_FAULTING = 1 << 19,
    JSI_MOSTLY_ASLEEP = 1 << 20,
    JSI_OVER_NETWORK = 1 << 21, /* its messages leave the host, or go through sockets */
    JSI_THROUGH_SOCKETS = 1 << 22,
    JSI_LIKE_A_ROUTINE = 1 << 23, /* it looks like a checkpoint or a phase */
    /* From a device's clock alone. */
    JSI_BOUND = 1 << 24, /* its cost may be less */
};

/* What the device shows of an episode. */
typedef struct {
    uint64_t kernel, device_name, path; /* keys; 0 where they are not known to have been slow */
    double launches, launch_ns, baseline_ns;
    double baseline_mhz; /* where it is known by its clock, and not by a kernel */
    double waited_ns;    /* longer than at other times */
} jsi_device_evidence;

enum { JSI_MAX_KEPT_BURSTS = 16 };

/* A time when one rank or thread was slower than it should have been. */
typedef struct {
    uint32_t rank;
    int32_t thread;
    uint64_t role;
    jsi_symptom symptom;
    uint32_t evidence, bursts;
    double begin_ns, end_ns;
    jsi_span spans[JSI_MAX_KEPT_BURSTS]; /* of its first bursts */
    double active_ns;                    /* in the bursts */
    double excess_ns;                    /* of its own symptom, and of the lesser ones that go with it */
    double own_loss_ns;                  /* less the waiting that it saved itself */
    double rejoined_ns;                  /* the end of the first collective that could have felt it */
    double ranks_at_once;                /* the excess of all ranks during its bursts, over its own */
    double backlog;
    jsi_excess excess;    /* summed over the bursts */
    jsi_interval metrics; /* likewise */
    double baseline_probe_ns, baseline_instructions;
    uint64_t from_site, site; /* keys: the edge that took most of the excess; 0 where none did */
    jsi_sighting competitor;  /* pid 0 where none is known to have taken the core */
    jsi_device_evidence device;
} jsi_episode;

typedef JSI_ARRAY(jsi_episode) jsi_episodes;

typedef enum {
    JSI_CAUSE_NONE,
    JSI_CAUSE_SLOW_CODE,
    JSI_CAUSE_SLOW_CPU,
    JSI_CAUSE_CPU_CONTENTION,
    JSI_CAUSE_BLOCKED,
    JSI_CAUSE_MEMORY,
    JSI_CAUSE_NETWORK,
    JSI_CAUSE_BACKLOG,
    JSI_CAUSE_CPU_QUOTA,
    JSI_CAUSE_IMBALANCE,
    JSI_CAUSE_DEVICE,
    JSI_CAUSE_HANG,
    JSI_CAUSE_UNKNOWN,
    JSI_CAUSE_SERIAL_WORK, /* which is listed among the bottlenecks */
    JSI_CAUSES
} jsi_cause;

typedef struct {
    const jsi_frame *frame;       /* null where no sample shows it */
    double samples;               /* of the culprits during the fault */
    double share, baseline_share; /* of the samples, in that function; NAN where none were taken to compare with */
    const char *region;           /* the named one in which that function ran, or null */
    bool is_new;                  /* it hardly ran at other times or on other ranks */
} jsi_blamed_code;

typedef struct {
    uint32_t rank;
    jsi_span span;
} jsi_rank_burst;

typedef JSI_ARRAY(jsi_rank_burst) jsi_rank_bursts;

/* One fault. Its sets belong to the job. */
typedef struct {
    jsi_episode lead; /* the costliest, which gives the span and the evidence */
    jsi_rank_set ranks;
    jsi_blamed_code code;
    jsi_cause cause;
    jsi_rank_set delayed;
    double lost_ns;
    double others_waited_ns;  /* longer than the lead; NAN where there are no others */
    const char *file, *mount; /* where it lay in calls on files, or null */
    jsi_rank_bursts bursts;   /* of a fault that comes and goes, as far as they were kept */
    jsi_site_name source;     /* the call that makes a backlog */
    jsi_health health;        /* of a slow device, meanwhile */
    bool is_standstill;       /* it goes on at the end of the data, and has only a span and a place */
} jsi_finding;

typedef JSI_ARRAY(jsi_finding) jsi_findings;

static inline bool jsi_shows(const jsi_episode *episode, uint32_t evidence) { return episode->evidence & evidence; }
static inline double jsi_episode_ns(const jsi_episode *episode) { return episode->end_ns - episode->begin_ns; }
static inline double jsi_episode_rate(const jsi_episode *episode) {
    return episode->excess_ns / jsi_episode_ns(episode);
}
static inline double jsi_shared_ns(const jsi_episode *a, const jsi_episode *b) {
    return jsi_overlap(a->begin_ns, a->end_ns, b->begin_ns, b->end_ns);
}

/* Of their joint span. */
static inline double jsi_shared_share(const jsi_episode *a, const jsi_episode *b) {
    return jsi_shared_ns(a, b) / (JSI_MAX(a->end_ns, b->end_ns) - JSI_MIN(a->begin_ns, b->begin_ns));
}

static inline bool jsi_are_alike(double a, double b) { return a <= JSI_ALIKE_FACTOR * b && b <= JSI_ALIKE_FACTOR * a; }

/* Whether the whole process was stopped from outside. */
static inline bool jsi_is_halt(const jsi_episode *episode) {
    return episode->symptom == JSI_SYMPTOM_STOPPED && episode->metrics.halted;
}

/* By how much the probe was slower than its baseline. */
static inline double jsi_probe_slowdown(const jsi_episode *episode) {
    return episode->baseline_probe_ns > 0 && episode->metrics.probe_ns > 0
               ? episode->metrics.probe_ns / episode->baseline_probe_ns - 1
               : 0;
}

/* A slow or taken core slows whatever runs on it, and naming that code would blame the innocent. */
static inline bool jsi_lies_in_code(const jsi_episode *episode) {
    jsi_symptom symptom = episode->symptom;
    return !jsi_shows(episode, JSI_WAITED_FOR_DEVICE) &&
           (symptom == JSI_SYMPTOM_WORK || symptom == JSI_SYMPTOM_COMMON || symptom == JSI_SYMPTOM_SLEEP ||
            symptom == JSI_SYMPTOM_PAGES);
}
