/* Every threshold of the diagnosis, with its reason. Where the code halves something, it means "most of it". Limits
 * that only bound memory or time stand where they apply. bench/accuracy scores any change. */
#pragma once

/* ---- What is worth reporting ---- */

/* A finding costs this share of the run, but never less than a time that anyone would notice, and need not cost more
 * than one that anyone would ask about. */
#define JSI_MIN_LOST_SHARE 0.01
#define JSI_SLIGHT_NS 50e6
#define JSI_NOTABLE_NS 1e9
/* Every program spends something on files, page faults and messages. This much is worth a look. */
#define JSI_MAJOR_SHARE 0.1
/* What may be a phase or a checkpoint must cost this share, and steady growth the next, since many simulations have
 * some of both. */
#define JSI_PHASE_SHARE 0.15
#define JSI_GROWTH_SHARE 0.25
/* Idle threads and devices, whose cost is only a bound, and a rank that others wait for in code that runs once, as in
 * start-up. A job that is 1.5 times slower loses a third. */
#define JSI_DOMINANT_SHARE 0.3

/* ---- Chance ---- */

/* Noise does not reach the first many deviations. The second is enough where other evidence must agree. */
#define JSI_SURE_DEVIATIONS 5
#define JSI_LIKELY_DEVIATIONS 2
/* Work of random length has a long tail, which takes this many times a pass' variance over its mean on top. */
#define JSI_TAIL_SCALES 15
/* Fewer passes, sleeps, page faults or pairs of probes are no series. */
#define JSI_MANY 10
/* Two sizes or rates within this factor can be those of one fault. */
#define JSI_ALIKE_FACTOR 3
/* One thing is next to nothing beside another under this share of it. */
#define JSI_MINOR_SHARE 0.2
/* A share of the time under this is any machine's noise: interrupts, daemons, and the error of thinned timing. */
#define JSI_NOISE_SHARE 0.035
/* Ranks, threads and cores of a sound job differ by less than this share, and steps by less from quarter to quarter. */
#define JSI_UNEVEN_SHARE 0.15
/* A change of this share is plain to see in one epoch, and in one device. */
#define JSI_CLEAR_SHARE 0.25

/* ---- Baseline ---- */

/* Blocks within this many deviations of the quickest eighth are calm. Plain noise then keeps nearly all of them. */
#define JSI_CALM_DEVIATIONS 4
/* Passes that stand out from their edge's others by this much in one epoch are a stall, however often it recurs. */
#define JSI_MIN_STALL_NS 10e6
/* An edge with less of the run than this is no sign of the main loop. */
#define JSI_MAIN_LOOP_SHARE 0.01
/* An epoch's own probes count in full from this many. A core can flicker between two of them. */
#define JSI_ENOUGH_PROBES 4
/* Code that lives on a shared cache feels a neighbour more than the probe does: up to this power of it. */
#define JSI_MAX_POWER 1.6
/* The kernel's time is known only by ticks. Epochs with this many page faults pool theirs. */
#define JSI_POOLED_FAULTS 1000
/* A page fault takes at most this long, unless the page is huge. */
#define JSI_FAULT_NS 5e3
/* An edge of one phase is slow from the first multiple of the other ranks' time. From the second the rank has another
 * job there, such as writing for all. */
#define JSI_MIN_PHASE_RATIO 1.4
#define JSI_MAX_PHASE_RATIO 5

/* ---- Attribution ---- */

/* A change that spares this share of the ranks, which wait for the rest, is not the whole program's. */
#define JSI_SPARED_SHARE 0.125
/* A rank that sleeps this long between polls keeps others waiting, though it counts as waiting itself. */
#define JSI_LONG_NAP_NS 5e6
/* Calls vary by this share of their time with nobody late. */
#define JSI_CALL_NOISE 0.3

/* ---- Detection and merging ---- */

/* What is inferred from noisy passes must also clear this share of their deviation in each epoch. */
#define JSI_NOISE_BAR 0.3
/* What is under this share of a burst's strength is its fringe, which a strong fault would otherwise take in. */
#define JSI_FRINGE_STRENGTH 0.42
/* Two bursts are chance, and this many a pattern. */
#define JSI_MIN_RECURRENCES 3
/* More work is not sure where a slow core or the recorder may account for this share of it. */
#define JSI_MAX_DOUBT 0.6
/* A burst under this length is a moment: too short to bear out by samples, or to show a competitor twice. */
#define JSI_MOMENT_NS 0.5e9
/* On any machine something takes a core now and then. With nobody to name, less than this is no fault. */
#define JSI_MIN_UNNAMED_DELAY_NS 0.2e9
/* Two faults seldom share this much of their joint span by chance. */
#define JSI_COINCIDING_SHARE 0.7

/* ---- Evidence ---- */

/* Fewer samples are no picture of a fault, and fewer than the second none of the baseline or of a doubtful fault. */
#define JSI_MIN_SAMPLES 3
#define JSI_ENOUGH_SAMPLES 30
/* A function is named when it holds this share of the extra time, by this many deviations of the sampling. */
#define JSI_MIN_EXTRA_SHARE 0.3
#define JSI_SAMPLING_DEVIATIONS 3
/* A function is new when it has this many times the share that it has otherwise. */
#define JSI_NEW_CODE_FACTOR 10
/* MPI searches its queues at between these times an entry, so shorter ones than the third slow no call. */
#define JSI_MIN_SEARCH_NS 1
#define JSI_MAX_SEARCH_NS 50
#define JSI_MIN_BACKLOG 500
/* A call's time is latency where it has fewer bytes and is quicker than these. */
#define JSI_SMALL_MESSAGE_BYTES 1024
#define JSI_SMALL_CALL_NS 25e3
/* Cores issue four or more instructions a cycle. Code that keeps to under this many mostly waits for memory. */
#define JSI_MEMORY_BOUND_IPC 0.7
/* A host's devices can all turn slow together. When more than that do, the kernel was given more work. */
#define JSI_MAX_DEVICES_AT_FAULT 8
