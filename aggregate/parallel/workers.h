/* Who does the work: the threads of this process and, under a launcher, other processes. Every process runs the same
 * analysis from start to end. The tasks are shared out, and so are the rows of a JSI_OWN_LIST. */
#pragma once

#include "aggregate/parallel/table.h"
#include "aggregate/parallel/transport.h"
#include "base/error.h"

typedef struct {
    unsigned threads;
    unsigned process, processes;
    const jsi_transport *transport; /* null for one process */
    /* May be null. Called now and then from the main thread, and with a share of 1 at the end of the tasks. */
    void (*progress)(const char *title, double share_done);
} jsi_workers;

/* One process. 0 threads means one for each CPU that it may use. */
jsi_workers jsi_workers_of_threads(unsigned threads);

/* Loads the module for the launcher's MPI and joins the other processes. 0 threads means one. */
bool jsi_workers_of_processes(unsigned threads, jsi_workers *workers, jsi_error *error);
void jsi_workers_leave(jsi_workers *workers);

/* Replaces each process' bytes with those of all processes, joined in their order. */
void jsi_workers_gather(const jsi_workers *workers, jsi_buffer *bytes);
/* The same for one process. The others are left with none. */
void jsi_workers_gather_at(const jsi_workers *workers, jsi_buffer *bytes, int receiver);

typedef struct {
    const char *title;
    size_t count;
    /* Task t is done by process home(t) modulo the number of processes. Null means t. */
    size_t (*home)(size_t task, const void *context);
    /* Adds to `out`, which are empty tables shaped like the results. `thread` is below the workers' `threads`. */
    void (*work)(size_t task, unsigned thread, jsi_table *out, const void *context);
    const void *context;
} jsi_tasks;

/* Calls `chore` once for what each thread of this process holds, several at a time. */
void jsi_workers_tidy(const jsi_workers *workers, void (*chore)(size_t thread, void *context), void *context);

/* Merges the tasks' tables into `results` in the order of the tasks, whoever did them. So the results, rounding
 * included, are the same for any number of workers, and on all its processes. */
void jsi_workers_run(const jsi_workers *workers, const jsi_tasks *tasks, jsi_table *results, size_t result_count);
