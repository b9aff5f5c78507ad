/* All that a back end needs. It sees the program's calls to one device runtime, and reports each piece of work once
 * that has ended. Any thread may call these. Times are on the steady clock, jsi_now_ns. */
#pragma once

#include "base/clock.h"
#include "format/devices.h"

typedef struct {
    uint64_t time_ns; /* 0 while nothing is being recorded */
    uint32_t path, thread;
} jsi_host_call;

/* The calling thread is entering the runtime. Calls with the same return address and `place`, which is anything that
 * tells them apart, are taken to have the same path. With neither, the stack is unwound every time. */
JSI_EXPORT jsi_host_call jsi_device_call(const void *return_address, uint64_t place);

/* The rank's number for the device that `key` stands for. */
JSI_EXPORT uint32_t jsi_device_number(uint64_t key, const char *name);

/* Needs the kind, device, path, shape and name. The name is copied. */
JSI_EXPORT uint32_t jsi_device_operation(const jsi_operation *operation);

/* Work whose times are not known has an `end_ns` of 0. */
JSI_EXPORT void jsi_device_work_ended(const jsi_device_event *work);

/* Work that is launched in a pause goes unreported, and is taken to be like that before it. Waits are still reported.
 */
JSI_EXPORT void jsi_device_pause(bool pauses);

/* The call has returned, and was waiting for a device all along. */
JSI_EXPORT void jsi_device_wait_ended(jsi_host_call call, const char *function);

/* Books the time since `began_ns` as the tool's. */
JSI_EXPORT void jsi_device_charge(uint64_t began_ns);

/* The runtime is there, but its work cannot be recorded. Both texts must stay valid. */
JSI_EXPORT void jsi_device_refuse(const char *runtime, const char *reason);

/* The program's own profiler has taken over, and no more work will be seen. */
JSI_EXPORT void jsi_device_hand_over(void);

/* `collect` reports what has ended, without waiting for the rest. It is called on a thread of the program before the
 * recording ends. */
JSI_EXPORT void jsi_device_collect_at_end(void (*collect)(void));

/* Has a thread call `poll` until then, as each epoch begins, with a number that is the same on all ranks. For one back
 * end only, on a thread of the program. */
JSI_EXPORT void jsi_device_poll(void (*poll)(uint64_t epoch));
