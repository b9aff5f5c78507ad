/* Works out by how much each stretch of a rank exceeded the usual, and shares that out among the kinds of evidence. */
#pragma once

#include "aggregate/diagnosis/peers.h"
#include "aggregate/diagnosis/usual.h"

typedef enum {
    JSI_SIGN_WORK,      /* outside calls, and nothing else explains it */
    JSI_SIGN_SLOW_CORE, /* the probe, or the count of instructions, says that the work was the same */
    JSI_SIGN_DELAY,     /* ready to run but not running, in calls or outside */
    JSI_SIGN_SLEEP,     /* asleep outside calls */
    JSI_SIGN_PAGES,     /* in the kernel for page faults */
    JSI_SIGN_STOPPED,   /* asleep in a call while no rank was late, or halted anywhere */
    JSI_SIGN_TRANSFER,  /* calls took longer while no rank was late */
    JSI_SIGNS
} jsi_sign;

/* No sign counts below this share of the time. */
#define JSI_MIN_BAR 0.02

/* A pass that spans several stretches is spread over them. */
typedef struct {
    double by_sign[JSI_SIGNS];
    double usual_ns, extra_ns, variance; /* computing on edges whose usual time is known */
    double novel_ns;                     /* computing on the others */
    double common_ns;                    /* the part of extra_ns that like ranks had too, and that no sign holds */
    double doubt_ns;                     /* how much of the work a slow core or the recorder may account for */
    double extra_call_ns;                /* negative where the rank waited less than usual */
    double harmless_ns;   /* the part of the signs that held nobody up; negative where it waited longer too */
    double background_ns; /* the part of a slow core's sign that some core of the job has at any time */
    double unsteady_ns;   /* how much further than usual its passes strayed from their mean, in all */
    double inside_ns;     /* the part of the signs that fell in calls */
    double exchange_ns;   /* the part of extra_call_ns in calls that are not collective */
    bool larger_messages;
} jsi_excess;

void jsi_excess_add(jsi_excess *sum, const jsi_excess *more);

/* One rank, worked through. It is working memory that serves for one rank after another. */
typedef struct jsi_examined {
    jsi_history history;
    jsi_usual usual;
    JSI_ARRAY(jsi_excess) excess;      /* for each stretch */
    double main_begin_ns, main_end_ns; /* before and after these the program starts up and winds down */
    bool has_hidden_rival;             /* as in its profile; false in the first pass */
} jsi_examined;

/* Starting up and winding down are uneven in any program. Only a taken core and a halt are faults there too. */
static inline double jsi_sign_ns(const jsi_examined *rank, size_t stretch, jsi_sign sign) {
    const jsi_stretch *span = &rank->history.stretches.items[stretch];
    bool in_main_loop = span->begin_ns > rank->main_begin_ns && span->end_ns < rank->main_end_ns;
    bool from_outside = sign == JSI_SIGN_DELAY || (sign == JSI_SIGN_STOPPED && span->halted);
    return in_main_loop || from_outside ? rank->excess.items[stretch].by_sign[sign] : 0;
}

/* One for each of the team's threads. */
jsi_examined *jsi_examined_new(const jsi_job *job);
void jsi_examined_free(const jsi_job *job, jsi_examined *work);

/* The stream must want JSI_HISTORY_RECORDS. Without `peers` nothing counts as common, and no other rank as late. */
void jsi_examine(jsi_examined *rank, jsi_stream *stream, const jsi_peers *peers);
