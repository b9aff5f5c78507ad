/* The kernel shows a sleeping thread's system call, stack pointer and program counter without waking it. */
#pragma once

#include "sampler/stacks/source.h"

typedef struct {
    char text[256];
    long number; /* -1 outside a system call, as in a page fault */
    uint64_t arguments[3], sp, ip;
} jsi_sleep_site;

/* `file` is the thread's `syscall`. False where it runs. */
bool jsi_find_sleep(int file, jsi_sleep_site *site);

/* Fills in the stack of the sample's thread, which lasts until the next call. False if it has woken meanwhile. */
bool jsi_copy_sleeping_stack(int file, const jsi_sleep_site *site, jsi_raw_sample *sample);
