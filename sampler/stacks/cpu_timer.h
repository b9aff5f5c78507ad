/* Samples threads with CPU-time timers, for hosts that forbid perf events or hide the kernel from them. These timers
 * fire only at the kernel's tick. Their signal is SIGURG, whose default action is to do nothing. */
#pragma once

#include "sampler/stacks/source.h"

#include <time.h>

/* False while the program has its own use for the signal. */
bool jsi_cpu_timers_usable(void);

/* Whether, since the last time, timers were stopped or kept from starting because the program took the signal. */
bool jsi_cpu_timers_were_interrupted(void);

/* Whether the kernel sends the signal only on its way back to the program. */
bool jsi_cpu_timers_interrupt_nothing(void);

/* Starts out stopped. */
bool jsi_cpu_timer_open(timer_t *timer, pid_t thread);
void jsi_cpu_timer_switch(timer_t timer, bool on);
void jsi_cpu_timer_close(timer_t timer);

/* For all threads together. Returns how many samples were lost since the last time. */
uint64_t jsi_cpu_timers_drain(jsi_sample_sink *sink, void *context);

/* How many samples can wait. */
size_t jsi_cpu_timers_capacity(void);
uint64_t jsi_cpu_timer_period_ns(void);
