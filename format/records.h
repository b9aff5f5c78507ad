/* What a measurement holds, in memory. docs/format.md gives the bytes. Numbers in these enums are on disk: append,
 * never renumber. Times are nanoseconds since the rank's own start. */
#pragma once

#include "base/array.h"
#include "format/metrics.h"

enum {
    JSI_FORMAT_VERSION = 1,
    /* Limits that the writer keeps and the reader enforces. */
    JSI_MAX_RANKS = 1 << 24,
    JSI_MAX_SITES = 1 << 13,
    JSI_MAX_MODULES = 1 << 12,
    JSI_MAX_DEPTH = 128,
    JSI_MAX_TEXT_BYTES = 4096,
    JSI_MAX_AWAITED = 16,
    JSI_MAX_MEMBERS = 64,
    JSI_MAX_BATCH_EVENTS = 1 << 14,
    JSI_MAX_BATCH_MESSAGES = 1 << 16,
    JSI_SIZE_CLASSES = 48,
};
#define JSI_LONGEST_NS (UINT64_C(1) << 56)           /* 2.3 years */
#define JSI_LATEST_UNIX_NS ((UINT64_C(1) << 62) - 1) /* in the year 2116 */
#define JSI_EPOCH_NS (100 * JSI_MS)

typedef enum {
    JSI_RECORD_ATTRIBUTE = 1,
    JSI_RECORD_MODULE,
    JSI_RECORD_PATH,
    JSI_RECORD_SITE,
    JSI_RECORD_EPOCH,
    JSI_RECORD_TRAFFIC,
    JSI_RECORD_MARK,
    JSI_RECORD_COMPETITOR,
    JSI_RECORD_STATE,
    JSI_RECORD_NOTE,
    JSI_RECORD_WINDOW,
    JSI_RECORD_SAMPLE,
    JSI_RECORD_EVENTS,
    JSI_RECORD_EDGE_COUNTERS,
    JSI_RECORD_PATH_CLOCK = 15,
    JSI_RECORD_LOCK_WAIT,
    JSI_RECORD_OMP_COUNTERS = 18,
    JSI_RECORD_OMP_EVENTS,
    JSI_RECORD_HEAP = 22,
    JSI_RECORD_OPERATION = 25,
    JSI_RECORD_DEVICE_SUMS,
    JSI_RECORD_DEVICE_EVENT,
    JSI_RECORD_FILE_USE,
    JSI_RECORD_REGION_USE,
    JSI_RECORD_COMMUNICATOR,
    JSI_RECORD_DEVICE_HEALTH,
    JSI_RECORD_TYPES
} jsi_record_type;

/* ---- Names ---- */

/* A fact about the rank, such as its host. A later one replaces an earlier one with the same key. */
typedef struct {
    const char *key, *value;
} jsi_attribute;

/* Besides these keys there is one for each option, such as `--period`, with the text that took effect. */
#define JSI_KEY_HOST "host"
#define JSI_KEY_PID "pid"
#define JSI_KEY_COMMAND "command"
#define JSI_KEY_PROGRAM "program" /* its name, or under Python the script's */
#define JSI_KEY_JOB "job_id"      /* this and the next are the scheduler's */
#define JSI_KEY_PARTITION "partition"
#define JSI_KEY_IN_STORE "in_store"       /* present for a run that the site's variables made */
#define JSI_KEY_MPI "mpi"                 /* the library's version; absent where the program uses no MPI */
#define JSI_KEY_ERROR "error"             /* with which MPI ended the job on this rank */
#define JSI_KEY_FAILED_CALL "failed_call" /* where MPI named it */
#define JSI_KEY_SEES_SLEEP "sees_sleep"   /* present where windows show which threads sleep on locks */
#define JSI_KEY_VERSION "jsi"
#define JSI_KEY_CPUS "cpus"             /* those that its working threads may run on, as a list such as `0,2-3` */
#define JSI_KEY_THREADS "threads"       /* the most that worked at a time */
#define JSI_KEY_HOST_CPUS "host_cpus"   /* how many the job's control group has */
#define JSI_KEY_QUOTA "cpu_quota"       /* in thousandths of a CPU; absent where there is none */
#define JSI_KEY_LAUNCHER "launcher"     /* openmpi, hydra, intel, slurm, flux, pals or torch; absent for any other */
#define JSI_KEY_RUNTIMES "runtimes"     /* those of openmp, openblas, mkl, blis, cuda and hip that are loaded */
#define JSI_KEY_PERIOD "real_period_ns" /* where the sample source cannot keep to --period */
#define JSI_KEY_COUNTER "counter."      /* followed by a digit: the name of the metric JSI_FIRST_COUNTER + digit */

typedef struct {
    uint32_t id; /* from 1; 0 is code in no known module */
    bool is_tool;
    uint64_t load_address;
    const char *path;
    const char *build_id; /* hexadecimal; `@size:mtime` for a file that has none */
} jsi_module;

/* A function of a script is a module of its own. Its path is the source file, its build id is this and then its name,
 * and its offsets are lines. */
#define JSI_SCRIPT_PREFIX "@python:"

/* Call paths form a tree under two roots. */
enum { JSI_PATH_WHOLE, JSI_PATH_PARTIAL, JSI_FIRST_PATH };

typedef struct {
    uint32_t id, parent, module;
    uint64_t offset; /* inside the instruction, as an address in the module's file */
} jsi_path;

typedef enum {
    JSI_CALL_OTHER,
    JSI_CALL_INIT,
    JSI_CALL_FINALIZE,
    JSI_CALL_SEND,
    JSI_CALL_RECEIVE,
    JSI_CALL_EXCHANGE,
    JSI_CALL_PROBE,
    JSI_CALL_POLL,
    JSI_CALL_WAIT,
    JSI_CALL_START,
    JSI_CALL_BARRIER,
    JSI_CALL_ALL_TO_ALL,
    JSI_CALL_ONE_TO_ALL,
    JSI_CALL_ALL_TO_ONE,
    JSI_CALL_COLLECTIVE,
    JSI_CALL_PUT,
    JSI_CALL_GET,
    JSI_CALL_WINDOW_SYNC,
    JSI_CALL_FILE_WRITE,
    JSI_CALL_FILE_READ,
    JSI_CALL_FILE,
    JSI_CALL_DEVICE_WAIT, /* in a rank without MPI, for its own work and for the collectives on its device */
    JSI_CALL_KINDS
} jsi_call_kind;

static inline bool jsi_is_collective(jsi_call_kind kind) {
    return kind >= JSI_CALL_BARRIER && kind <= JSI_CALL_COLLECTIVE;
}
static inline bool jsi_is_file_call(jsi_call_kind kind) { return kind >= JSI_CALL_FILE_WRITE && kind <= JSI_CALL_FILE; }
/* Whether the bytes of such a call are read rather than sent. */
static inline bool jsi_fetches_bytes(jsi_call_kind kind) { return kind == JSI_CALL_GET || kind == JSI_CALL_FILE_READ; }

enum {
    JSI_SITE_NONBLOCKING = 1,
    JSI_SITE_SHARED = 2,  /* several callers share it, and the path is the first one seen */
    JSI_SITE_SPILLED = 4, /* stands for all sites of this function that found no room */
    JSI_SITE_UNSIZED = 8, /* its bytes are not known */
    JSI_SITE_UNTIMED = 16,
};

typedef struct {
    uint32_t id; /* from 1; 0 is a thread's start */
    uint32_t path, flags;
    jsi_call_kind kind;
    const char *function;
} jsi_site;

/* ---- Summaries ---- */

enum {
    JSI_EDGE_AFTER_FAILED_POLL = 1,
    JSI_EDGE_WAITING = 2, /* the time before the call is a polling loop's, not computing */
    JSI_EDGE_OPENMP = 16, /* no call's, but a thread's in a construct: see format/openmp.h */
};

/* The passes from one site to the next that ended in an epoch. A pass is some computing and then a call, and all of
 * its time goes to the epoch in which it ends. */
typedef struct {
    uint32_t from, site, flags;
    uint64_t count, bytes;
    double call_ns, compute_ns; /* over all passes; estimates where `timed` is less than `count` */
    uint64_t timed;             /* passes whose computing was timed, which the next three describe */
    double timed_ns, timed_squares, least_compute_ns;
    double least_call_ns;
} jsi_edge_sum;

static inline uint64_t jsi_edge_id(const jsi_edge_sum *edge) {
    return (uint64_t)edge->site << 32 | edge->from << 1 | (edge->flags & JSI_EDGE_AFTER_FAILED_POLL);
}

enum {
    JSI_EPOCH_SELECTED = 1,
    JSI_EPOCH_PROMOTED = 2,
    JSI_EPOCH_TIMING_THINNED = 4,
    JSI_EPOCH_DETAIL_THINNED = 8,
    JSI_EPOCH_UNUSUAL = 16,
    JSI_EPOCH_HALTED = 32, /* the recorder's own thread stood still too, as after SIGSTOP; never on merged epochs */
    JSI_EPOCH_DEVICES_UNSEEN = 64,     /* the program's own profiler had them */
    JSI_EPOCH_OPENMP = 128,            /* some edges may have JSI_EDGE_OPENMP */
    JSI_EPOCH_DEVICES_ESTIMATED = 512, /* some of their work was not recorded, and is taken from before */
};

typedef struct {
    uint64_t begin_ns, end_ns;
    uint32_t flags;
    uint64_t unobserved; /* a bit for each metric */
    uint64_t metrics[JSI_METRICS];
    JSI_ARRAY(jsi_edge_sum) edges;
    size_t omp_edge_count; /* see jsi_split_omp_edges */
} jsi_epoch;

static inline bool jsi_observed(const jsi_epoch *epoch, jsi_metric metric) {
    return !(epoch->unobserved >> metric & 1);
}

/* Where a rank is wanted but there is none to give. */
enum { JSI_NO_PEER = -1, JSI_ANY_PEER = -2, JSI_UNKNOWN_PEER = -3, JSI_NO_TAG = -1, JSI_ANY_TAG = -2 };

typedef struct {
    int32_t peer;
    uint64_t messages, bytes;
} jsi_peer_sum;

/* Point-to-point messages sent in a span. Size class k holds those of 2^(k-1) to 2^k - 1 bytes. */
typedef struct {
    uint64_t begin_ns, end_ns;
    uint64_t sizes[JSI_SIZE_CLASSES];
    JSI_ARRAY(jsi_peer_sum) peers;
} jsi_traffic;

/* When the rank left a numbered collective that all ranks leave together. Aligns the hosts' clocks. */
typedef struct {
    uint64_t number, time_ns;
} jsi_mark;

/* Another process, seen on the rank's core while the rank was kept waiting for it. */
typedef struct {
    uint64_t time_ns;
    uint32_t pid;
    bool in_job;
    const char *name;
} jsi_competitor;

typedef enum {
    JSI_ENDED_UNKNOWN,
    JSI_ENDED_FINALIZED,
    JSI_ENDED_EXITED,
    JSI_ENDED_ABORTED,
    JSI_ENDED_SIGNALLED,
    JSI_ENDINGS
} jsi_ending;

typedef struct {
    int32_t peer, tag;
} jsi_awaited;

/* What a rank was doing at one moment. */
typedef struct {
    uint64_t time_ns;
    jsi_ending ending;
    uint32_t ending_code; /* the signal, or MPI_Abort's code */
    bool in_call;         /* or in a loop of failed polls */
    bool stopped;         /* measuring is, so only the time and the ending are known */
    bool sleep_can_end;   /* it sleeps outside MPI for a set time, for input or for a child */
    bool awaits_thread;   /* or on a lock, or in a join */
    bool calls_go_on; /* another thread goes on calling MPI, and the rest describes the main one, which ends no step */
    uint32_t site;    /* the call in progress, or else the last one */
    uint32_t path;    /* where a rank that has long been outside MPI is, or JSI_PATH_WHOLE */
    uint64_t for_ns;  /* since any thread last finished a call, failed polls aside */
    uint64_t idle_ns; /* since the process last computed or moved data, polling aside */
    uint64_t world_collectives; /* entered so far */
    uint64_t communicator;      /* of a collective in progress, or 0; the same number on all members */
    uint32_t member_count;      /* the members are the first `listed_count`, or else a progression */
    uint32_t listed_count;
    int32_t members[JSI_MAX_MEMBERS];
    uint32_t awaited_count;
    jsi_awaited awaited[JSI_MAX_AWAITED];
} jsi_state;

enum { JSI_WORLD_COMMUNICATOR = 1 };

/* Something that went wrong in the tool, for the report to repeat. */
typedef struct {
    bool data_lost;
    const char *text;
} jsi_note;

/* ---- Detail ---- */

typedef enum {
    JSI_WINDOW_PLANNED,
    JSI_WINDOW_PROMOTED,
    JSI_WINDOW_PARTNER, /* an unselected rank's end of its messages with selected ranks; no samples */
    JSI_WINDOW_REASONS
} jsi_window_reason;

typedef enum {
    JSI_SOURCE_NONE,
    JSI_SOURCE_PERF,
    JSI_SOURCE_PERF_USER,
    JSI_SOURCE_CPU_TIMER,
    JSI_SOURCE_TRIGGER,
    JSI_SOURCES
} jsi_sample_source;

/* A span of tracing, or the part of one that a chunk holds. It precedes its samples and events. */
typedef struct {
    uint64_t begin_ns, end_ns;
    uint64_t events_end_ns; /* earlier than end_ns where the budget stopped events */
    uint64_t number;        /* the same for all parts of one window */
    jsi_window_reason reason;
    jsi_sample_source source;
    double chance; /* that a moment on this rank was traced */
    uint64_t lost_samples, lost_events;
} jsi_window_record;

enum { JSI_SAMPLE_MAIN = 1, JSI_SAMPLE_IN_MPI = 2, JSI_SAMPLE_BLOCKED = 4, JSI_SAMPLE_KERNEL = 8 };
enum { JSI_SAMPLE_IDLE = 16 }; /* the thread waited in the OpenMP runtime */

typedef struct {
    uint64_t time_ns;
    uint64_t weight_ns; /* the time that it stands for */
    uint32_t thread, path, flags;
    uint32_t region; /* see format/regions.h; 0 outside all */
} jsi_sample;

typedef enum {
    JSI_SENT,          /* the call began to send it */
    JSI_RECEIVED,      /* the call finished receiving it; peer, tag and size are the real ones */
    JSI_JOINED,        /* the call entered a collective; the peer is the root, if there is one */
    JSI_POSTED,        /* a non-blocking receive began; with a wildcard it has no number yet */
    JSI_PROBED,        /* the call found it waiting */
    JSI_SEND_FINISHED, /* the call completed a non-blocking send */
    JSI_LEFT,          /* the call completed a non-blocking collective */
    JSI_DIRECTIONS
} jsi_direction;

/* The messages from one rank to another are dealt into lanes, and both ends number each lane's messages from 1, in
 * windows and out of them. Ends with the same communicator, tag and number belong together. Only where two tags or
 * communicators share a lane and are received out of order do the numbers differ, and then by little. */
enum { JSI_LANES = 16 };

static inline unsigned jsi_lane(uint64_t communicator, int32_t tag) {
    return (unsigned)((communicator + (uint32_t)tag) % JSI_LANES);
}

/* What a call did to a message or a collective. */
typedef struct {
    jsi_direction direction;
    int32_t peer, tag; /* for a collective, the tag is the caller's rank in the communicator */
    uint32_t number;   /* in its lane, or among its communicator's collectives; 0 where unknown */
    uint64_t communicator, bytes;
} jsi_message;

typedef struct {
    uint64_t begin_ns, end_ns;
    uint32_t site;
    uint32_t path; /* with --backtrace; JSI_PATH_WHOLE means the site's */
    bool failed_poll;
    uint32_t first_message, message_count;
} jsi_event;

/* Consecutive calls of one thread. */
typedef struct {
    uint32_t thread;
    JSI_ARRAY(jsi_event) events;
    JSI_ARRAY(jsi_message) messages;
} jsi_events;

/* Counters over the computing of an edge's traced passes. */
typedef struct {
    uint32_t from, site, counter_count;
    uint64_t passes, compute_ns;
    uint64_t values[JSI_MAX_COUNTERS];
} jsi_edge_counters;
