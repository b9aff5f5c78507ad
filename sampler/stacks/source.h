/* What the sources of stack samples have in common. Each copies a thread's registers and the top of its stack, which
 * the helper unwinds later. */
#pragma once

#include "sampler/python/moment.h"
#include "sampler/unwind/unwind.h"

enum { JSI_STACK_COPY_BYTES = 16000, JSI_MAX_SAMPLED_THREADS = 64 };

typedef struct {
    pid_t thread;
    uint64_t time_ns, weight_ns;
    uint32_t flags;
    jsi_thread_moment stack;
    const jsi_python_moment *python; /* or null */
} jsi_raw_sample;

typedef void jsi_sample_sink(const jsi_raw_sample *sample, void *context);
