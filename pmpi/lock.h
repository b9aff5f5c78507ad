/* The lock of the tables in this folder. It costs nothing unless threads call at once. */
#pragma once

#include <stdbool.h>

#pragma GCC visibility push(hidden)

extern bool jsi_threads_call_at_once;

void jsi_lock_tables(void);
void jsi_unlock_tables(void);

#pragma GCC visibility pop
