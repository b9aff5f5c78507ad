/* The records of devices, which but for their health are those of --gpu. docs/format.md gives their bytes. */
#pragma once

#include "base/bytes.h"
#include "format/records.h"

enum { JSI_MAX_DEVICES = 64, JSI_MAX_OPERATIONS = 2048, JSI_DIMENSIONS = 3, JSI_DEVICE_NAME_BYTES = 160 };

/* Of NVIDIA's devices: the model, the bus id and the UUID. */
#define JSI_DEVICE_NAME_FORMAT "%s (%s, %s)"

typedef enum {
    JSI_KERNEL,
    JSI_TO_DEVICE,
    JSI_FROM_DEVICE,
    JSI_ON_DEVICE,
    JSI_DEVICE_WAIT, /* a thread of the host waits */
    JSI_OPERATION_KINDS
} jsi_operation_kind;

/* All 0 where it is not known. A block of 0 is the runtime's choice. */
typedef struct {
    uint64_t items[JSI_DIMENSIONS], block[JSI_DIMENSIONS];
} jsi_shape;

/* One kind of work, asked of one device from one place. Defined among the summaries, before its first sums. */
typedef struct {
    uint32_t id;
    jsi_operation_kind kind;
    uint32_t device; /* the rank's own numbering; 0 for a wait */
    uint32_t path;
    jsi_shape shape;
    const char *name, *device_name;
} jsi_operation;

typedef struct {
    uint32_t operation;
    uint64_t count, bytes;
    uint64_t timed, time_ns; /* those of the count whose times are known, and their sum */
} jsi_operation_sum;

/* The work that was seen to have ended in a span. */
typedef struct {
    uint64_t begin_ns, end_ns;
    uint32_t device_count;
    uint64_t busy_ns[JSI_MAX_DEVICES]; /* in which the device had any of the rank's work running */
    JSI_ARRAY(jsi_operation_sum) sums;
} jsi_device_sums;

/* One piece of work that was launched in a window. It may stand in a later window's chunk. */
typedef struct {
    uint32_t operation, queue;
    uint32_t thread; /* that launched it, or waited: the kernel's id */
    uint64_t bytes;
    uint64_t launched_ns, begin_ns, end_ns;
} jsi_device_event;

/* What kept a device's clock down. */
enum { JSI_POWER_CAP = 1, JSI_TOO_HOT = 2, JSI_POWER_BRAKE = 4, JSI_HARDWARE_SLOWDOWN = 8, JSI_CLOCK_SETTING = 16 };

enum { JSI_BUSY_UNREAD = 101 };

/* A device's state over a span, in which it was read about once a second. What could not be read is 0. */
typedef struct {
    uint64_t begin_ns, end_ns;
    uint32_t throttle_reasons;
    uint32_t clock_mhz, highest_clock_mhz; /* the mean, and the most that the device can do */
    uint32_t temperature_c, power_mw;      /* the highest, and the mean */
    uint64_t energy_mj;
    uint32_t busy_percent; /* with any process' kernels, or JSI_BUSY_UNREAD */
    const char *device_name;
} jsi_device_health;

void jsi_write_device_health(jsi_buffer *out, const jsi_device_health *health);
void jsi_write_operation(jsi_buffer *out, const jsi_operation *operation);
void jsi_write_device_sums(jsi_buffer *out, const jsi_device_sums *span);
void jsi_write_device_event(jsi_buffer *out, const jsi_device_event *event);

/* For the reader. A record's texts follow what is read here. `span` keeps its memory. */
void jsi_read_device_health(jsi_cursor *in, jsi_device_health *health);
void jsi_read_operation(jsi_cursor *in, jsi_operation *operation);
void jsi_read_device_sums(jsi_cursor *in, jsi_device_sums *span);
void jsi_read_device_event(jsi_cursor *in, jsi_device_event *event);
