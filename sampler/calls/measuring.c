#include "sampler/calls/measuring.h"

jsi_measuring_state jsi_measuring;

bool jsi_is_measuring(void) { return JSI_ACQUIRE(jsi_measuring.offset_ns) >= 0; }
