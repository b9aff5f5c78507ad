/* What a timeline is made of, as it travels from the ranks to the process that writes it. To give every export another
 * kind of row, write a jsi_track_source and add it to the list in timeline.c. */
#pragma once

#include "aggregate/parallel/sorter.h"
#include "aggregate/trace/calls.h"

/* In the order in which they come within one call. */
typedef enum {
    JSI_ITEM_ENTER,
    JSI_ITEM_POST, /* a non-blocking receive begins */
    JSI_ITEM_SEND,
    JSI_ITEM_JOIN,
    JSI_ITEM_SEND_DONE, /* a non-blocking send is complete */
    JSI_ITEM_RECEIVE,
    JSI_ITEM_COLLECTIVE_DONE,
    JSI_ITEM_LEAVE,
    JSI_ITEM_SAMPLE,
    JSI_ITEM_LAUNCH, /* a thread gives a device work */
    JSI_ITEM_START,  /* the device begins it. The id is the launch's, and the cause the name of the launch's span */
    JSI_ITEM_KINDS
} jsi_item_kind;

typedef enum {
    JSI_TRACK_CALLS,
    JSI_TRACK_SAMPLES,
    JSI_TRACK_GAPS,   /* when the rank was not traced */
    JSI_TRACK_THREAD, /* other spans of a thread */
    JSI_TRACK_DEVICE,
} jsi_track_kind;

/* It has no padding. Keys are the catalog's. */
typedef struct {
    jsi_order order; /* the time, then the order on its track */
    uint64_t name;   /* the key of a site on a track of calls, and elsewhere of a text, or 0 for a sample */
    uint64_t path;   /* the key of a sample's or a span's path */
    uint64_t title;  /* the key of the text that names its track, or 0 for the kind's usual one */
    uint64_t id;     /* of a message or a collective */
    uint64_t cause;  /* the site that sent the message, or at which the last rank joined the collective */
    uint64_t bytes;
    uint64_t length_ns; /* what a sample stands for, or how long the call waited for the message or collective */
    uint32_t rank, thread, communicator;
    int32_t peer; /* a message's other end, or the last rank to join a collective */
    int32_t tag;  /* for a collective, its root */
    uint8_t kind, track_kind;
    uint16_t nonblocking;
} jsi_item;

/* An item at the beginning or the end of a call, as its kind says. */
jsi_item jsi_call_item(const jsi_traced_call *call, jsi_item_kind kind);

/* One row of a rank's timeline, such as `OpenMP thread` 3. Its spans may nest, but not otherwise overlap. */
typedef struct {
    jsi_track_kind kind;
    const char *title;
    uint32_t number;
} jsi_track_name;

/* Spans may be put in any order. `path_key` says where in the code it is, or is JSI_PATH_WHOLE. */
void jsi_put_span(jsi_sorter *items, jsi_stream *stream, jsi_track_name track, jsi_span span, const char *name,
                  uint64_t path_key);

/* Rewinds one rank's stream for the records that it needs, and puts its items. */
typedef void jsi_track_source(jsi_sorter *items, jsi_stream *stream);

jsi_track_source jsi_put_calls, jsi_put_samples, jsi_put_gaps;

/* The name of the spans in which a rank recorded no calls at all. */
#define JSI_NOT_TRACED "not traced"
