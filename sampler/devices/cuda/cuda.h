/* The CUDA back end. CUPTI's callbacks give each launch its call path and time the waits, and its activity records,
 * which come later and in bulk, give the work. A correlation id joins the two. */
#pragma once

#include "sampler/devices/backend.h"

#include <cupti_activity.h>

/* CUPTI is opened at run time. */
/* clang-format off */
#define JSI_CUPTI_FUNCTIONS(X) \
    X(cuptiActivityDisable) X(cuptiActivityEnable) X(cuptiActivityFlushAll) X(cuptiActivityGetNextRecord) \
    X(cuptiActivityGetNumDroppedRecords) X(cuptiActivityRegisterCallbacks) X(cuptiEnableCallback) \
    X(cuptiGetCallbackName) X(cuptiGetResultString) X(cuptiGetTimestamp) X(cuptiSubscribe) X(cuptiUnsubscribe)
/* clang-format on */

#define JSI_CUPTI_MEMBER(name) __typeof__(name) *(name);
typedef struct {
    JSI_CUPTI_FUNCTIONS(JSI_CUPTI_MEMBER)
} jsi_cupti_functions;

extern jsi_cupti_functions jsi_cupti;

CUptiResult jsi_cuda_watch_calls(CUpti_SubscriberHandle *subscriber);
CUptiResult jsi_cuda_watch_activity(void);

/* Waits are always seen. */
void jsi_cuda_switch_launches(CUpti_SubscriberHandle subscriber, bool on);
CUptiResult jsi_cuda_switch_activity(bool on);

/* How many came since the last call. */
uint64_t jsi_cuda_take_record_count(void);

/* Has CUPTI hand over what has ended. */
void jsi_cuda_flush(void);

/* The id of the latest call that was seen. */
uint32_t jsi_cuda_latest_call(void);

/* `function` runs before any other tool's first call of CUPTI. */
void jsi_cuda_hand_over_by(void (*function)(void));
bool jsi_cuda_has_other_cupti(const char *own_name);

/* The first enters the driver, so it is not for CUPTI's callbacks. */
void jsi_cuda_name_devices(void);
uint32_t jsi_cuda_device_number(uint32_t ordinal);

/* The call with this id. False where it was not seen, or was so long ago that it is forgotten. */
bool jsi_cuda_call(uint32_t correlation, jsi_host_call *call);
