/* Threads that wait in known places, and say for how long by their own clocks. */
#include "common.h"

#include <pthread.h>
#include <unistd.h>

static pthread_mutex_t table = PTHREAD_MUTEX_INITIALIZER, bell = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t rung = PTHREAD_COND_INITIALIZER;
static bool done;

#define TIMED(name, ...)                                                                                               \
    double began_s = now_s();                                                                                          \
    __VA_ARGS__;                                                                                                       \
    printf("{\"function\": \"%s\", \"kind\": \"%s\", \"waited_s\": %f}\n", __func__, name, now_s() - began_s)

KEPT void *update_table(void *unused) {
    TIMED("mutex", pthread_mutex_lock(&table));
    pthread_mutex_unlock(&table);
    usleep(600000); /* asleep, but on no lock */
    return unused;
}

KEPT void *await_news(void *unused) {
    pthread_mutex_lock(&bell);
    TIMED("condition", while (!done) pthread_cond_wait(&rung, &bell));
    pthread_mutex_unlock(&bell);
    return unused;
}

KEPT void collect(pthread_t thread) { TIMED("join", pthread_join(thread, NULL)); }

int main(void) {
    pthread_t updater, listener;
    pthread_mutex_lock(&table);
    CHECK(pthread_create(&updater, NULL, update_table, NULL) == 0);
    CHECK(pthread_create(&listener, NULL, await_news, NULL) == 0);
    BURN(1.0);
    pthread_mutex_unlock(&table);
    collect(updater);
    pthread_mutex_lock(&bell);
    done = true;
    pthread_cond_signal(&rung);
    pthread_mutex_unlock(&bell);
    return pthread_join(listener, NULL);
}
