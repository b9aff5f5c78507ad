#include "pmpi/lock.h"

#include <pthread.h>

bool jsi_threads_call_at_once;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void jsi_lock_tables(void) {
    if (jsi_threads_call_at_once) pthread_mutex_lock(&lock);
}

void jsi_unlock_tables(void) {
    if (jsi_threads_call_at_once) pthread_mutex_unlock(&lock);
}
