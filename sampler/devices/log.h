/* Numbers a rank's device operations and sums them up over time. A zeroed logbook is empty. No clock, no lock. */
#pragma once

#include "base/map.h"
#include "format/devices.h"

typedef struct {
    uint64_t begin_ns, end_ns;
} jsi_busy_span;

typedef JSI_ARRAY(jsi_busy_span) jsi_busy_spans;

/* A runtime reports work some time after it ran, so the latest epochs stay open for it. */
enum { JSI_OPEN_EPOCHS = 6 };

typedef struct {
    uint64_t begin_ns, end_ns, paused_ns;
    uint64_t busy_ns[JSI_MAX_DEVICES];
} jsi_open_epoch;

typedef struct {
    jsi_operation operation; /* owns its name */
    jsi_operation_sum in_epochs[JSI_OPEN_EPOCHS], in_span, in_window;
} jsi_logged_operation;

typedef struct {
    JSI_ARRAY(jsi_logged_operation) operations;
    jsi_map ids;
    jsi_busy_spans busy[JSI_MAX_DEVICES];   /* the latest, in order and apart */
    jsi_open_epoch epochs[JSI_OPEN_EPOCHS]; /* a ring, from `retired` to the one under way, `closed` */
    size_t retired, closed;
    bool is_paused;
    uint64_t switched_ns; /* when the latest pause began or ended, as far as closed epochs do not have it */
    uint64_t window_ns, window_busy_ns[JSI_MAX_DEVICES]; /* of the latest time without a pause */
    jsi_device_sums span;                                /* still open */
    jsi_buffer finished;                                 /* spans that the journal has not taken */
    size_t sent, sent_twice;                             /* definitions */
    uint64_t taken_bytes, room_bytes, name_bytes;
    bool lost_shapes, lost_names, is_ending;
} jsi_device_log;

/* JSI_MAX_OPERATIONS if memory is short. `device_name` must stay valid. */
uint32_t jsi_device_log_number(jsi_device_log *book, const jsi_operation *operation);

void jsi_device_log_add(jsi_device_log *book, const jsi_device_event *work);

/* A pause gets work at the rate of the window before it. */
void jsi_device_log_pause(jsi_device_log *book, bool pauses, uint64_t time_ns);

/* Spans grow longer with the run, and faster as they use up `room_bytes`. Returns whether the epoch had a pause. */
bool jsi_device_log_close_epoch(jsi_device_log *book, uint64_t begin_ns, uint64_t end_ns, uint64_t room_bytes);

/* Appends all that was not yet taken by a call with `consume`. With that, open epochs wait unless `is_ending`. */
void jsi_device_log_summarise(jsi_device_log *book, jsi_buffer *out, bool consume);

void jsi_device_log_free(jsi_device_log *book);
