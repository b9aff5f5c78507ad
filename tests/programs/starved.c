/* For 3 s the rank dozes between calls at the lowest priority, on one core with many busy processes. */
#include "common.h"

#include <dirent.h>
#include <mpi.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RIVALS = 12, SECONDS = 3, STEP_US = 20000, LOWEST_PRIORITY = 19 };

static void start_rival(const cpu_set_t *core, double until_s) {
    if (fork() != 0) return;
    sched_setaffinity(0, sizeof *core, core);
    while (now_s() < until_s) continue;
    _exit(0);
}

/* The recorder's threads too. */
static void give_way_on(const cpu_set_t *core) {
    DIR *threads = opendir("/proc/self/task");
    CHECK(threads);
    for (struct dirent *entry; (entry = readdir(threads));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        sched_setaffinity(thread, sizeof *core, core);
        setpriority(PRIO_PROCESS, (id_t)thread, LOWEST_PRIORITY);
    }
    closedir(threads);
}

int main(int count, char **arguments) {
    MPI_Init(&count, &arguments);
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET(sched_getcpu(), &core);
    double until_s = now_s() + SECONDS;
    for (int rival = 0; rival < RIVALS; rival++) start_rival(&core, until_s);
    give_way_on(&core);
    while (now_s() < until_s) {
        usleep(STEP_US);
        MPI_Barrier(MPI_COMM_SELF);
    }
    for (int rival = 0; rival < RIVALS; rival++) wait(NULL);
    MPI_Finalize();
    return 0;
}
