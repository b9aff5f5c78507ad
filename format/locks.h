/* The record of a thread that was seen asleep on a futex: at a mutex, a condition variable, a join or their kin. */
#pragma once

#include "base/bytes.h"

typedef struct {
    uint64_t time_ns;   /* when it was last seen there */
    uint64_t weight_ns; /* the time that those looks stand for */
    uint32_t thread, path;
    bool is_join;
} jsi_lock_wait;

void jsi_write_lock_wait(jsi_buffer *out, const jsi_lock_wait *wait);
void jsi_read_lock_wait(jsi_cursor *in, jsi_lock_wait *wait);
