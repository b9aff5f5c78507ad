/* month STORE JOBS HOSTS SEED
 *
 * Writes a month of jobs as rows, as pruning leaves them, and prints the ten hosts that it made bad. Among the others
 * are temptations: noise on all hosts, programs whose rank 0 or rank 32 stalls wherever it runs, a user who always gets
 * the same hosts for such a program, and a scheduler that favours the low numbers. */
#include "aggregate/parallel/allocate.h"
#include "aggregate/store/row.h"
#include "base/clock.h"
#include "settings/run_folder.h"

#include <math.h>
#include <stdio.h>

enum { BAD_HOSTS = 10, PROGRAMS = 300, MAX_JOB_HOSTS = 64, RANKS_PER_HOST = 32 };
static const double NOISE = 0.005, MONTH_S = 30 * 86400;

/* How often it slows a job, between two shares of the month. */
static const struct {
    jsi_host_cause cause;
    double chance, from, until, core_speed;
} faults[BAD_HOSTS] = {{JSI_HOST_SLOW_CPU, 1, 0, 1, 0.7},    {JSI_HOST_SOUND, 1, 0, 1, 0.8},
                       {JSI_HOST_SLOW_CPU, 0.1, 0, 1, 1},    {JSI_HOST_CONTENTION, 0.3, 0, 1, 1},
                       {JSI_HOST_CONTENTION, 0.08, 0, 1, 1}, {JSI_HOST_BLOCKED, 0.2, 0, 1, 1},
                       {JSI_HOST_MEMORY, 0.8, 0.9, 1, 1},    {JSI_HOST_NETWORK, 0.5, 0, 0.25, 1},
                       {JSI_HOST_NETWORK, 0.1, 0, 1, 1},     {JSI_HOST_DEVICE, 0.15, 0.3, 1, 1}};

static unsigned bad_host(unsigned fault, unsigned host_count) { return (2 * fault + 1) * host_count / (2 * BAD_HOSTS); }

static jsi_row_host visit(unsigned host, unsigned host_count, unsigned position, unsigned program, double when) {
    jsi_row_host made = {jsi_new_text("node%04u", host), position * RANKS_PER_HOST,
                         .core_speed = 0.95 + 0.1 * drand48()};
    if (drand48() < NOISE) made.cause = 1 + (jsi_host_cause)(drand48() * (JSI_HOST_CAUSES - 1));
    if (drand48() < 10 * NOISE) made.core_speed = 0.8;
    if (program % 10 == position && position < 2 && drand48() < 0.9) made.cause = JSI_HOST_BLOCKED;
    for (unsigned i = 0; i < BAD_HOSTS; i++)
        if (host == bad_host(i, host_count) && when >= faults[i].from && when < faults[i].until &&
            drand48() < faults[i].chance)
            made.cause = faults[i].cause, made.core_speed *= faults[i].core_speed;
    return made;
}

static bool write_job(const char *store, unsigned number, double when, unsigned host_count) {
    unsigned program = (unsigned)(PROGRAMS * pow(drand48(), 2)),
             count = (unsigned)pow(MAX_JOB_HOSTS, pow(drand48(), 1.5));
    unsigned first = program == 10 ? 7 : (unsigned)(host_count * pow(drand48(), 1.3));
    char *name = jsi_new_text("program%u", program), *id = jsi_new_text("%u", number);
    char *folder = jsi_new_text("%s/user-%u/run-%010x", store, program % 100, number),
         *path = jsi_new_text("%s/" JSI_ROW_NAME, folder);
    jsi_row_host hosts[MAX_JOB_HOSTS];
    jsi_job_row row = {
        JSI_ROW_FINISHED,
        id,
        "batch",
        name,
        "none",
        "No anomaly and no bottleneck: in 1.0 h on 256 ranks, no fault was seen to cost the job 1.0 s or more.",
        count * RANKS_PER_HOST,
        count,
        count * RANKS_PER_HOST,
        jsi_clock_ns(CLOCK_REALTIME) - (uint64_t)((1 - when) * MONTH_S * JSI_S),
        .wall_ns = 3600e9 * drand48()};
    for (unsigned i = 0; i < count; i++) {
        hosts[i] = visit((first + i) % host_count, host_count, i, program, when);
        if (hosts[i].cause) row.lost_ns += hosts[i].lost_ns = row.wall_ns * (0.02 + 0.1 * drand48());
    }
    jsi_buffer bytes = {0};
    jsi_write_row(&bytes, &row, hosts);
    FILE *file = jsi_make_folders(folder) ? fopen(path, "we") : NULL;
    bool written = file && fwrite(bytes.items, bytes.count, 1, file) == 1;
    if (file) written &= fclose(file) == 0;
    for (unsigned i = 0; i < count; i++) free((char *)hosts[i].name);
    free(bytes.items), free(name), free(id), free(folder), free(path);
    return written;
}

int main(int count, char **arguments) {
    if (count != 5) return fputs("Usage: month STORE JOBS HOSTS SEED\n", stderr), 2;
    unsigned jobs = (unsigned)strtoul(arguments[2], NULL, 10), hosts = (unsigned)strtoul(arguments[3], NULL, 10);
    srand48(strtol(arguments[4], NULL, 10));
    for (unsigned i = 0; i < jobs; i++)
        if (!write_job(arguments[1], i, (double)i / jobs, JSI_MAX(hosts, MAX_JOB_HOSTS)))
            return perror(arguments[1]), 1;
    for (unsigned i = 0; i < BAD_HOSTS; i++) printf("node%04u\n", bad_host(i, JSI_MAX(hosts, MAX_JOB_HOSTS)));
    return 0;
}
