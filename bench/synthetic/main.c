/* synthesize: writes a synthetic measurement from the command line. */
#include "base/text.h"
#include "base/units.h"
#include "synthetic/job.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static const char USAGE[] =
    "usage: synthesize [--NAME=VALUE]... FOLDER\n"
    "Writes a synthetic run into a new FOLDER, and prints what really happened in it as JSON.\n"
    "  --ranks=16 --ranks-per-host=4 --length=10s --step=10ms --noise-seed=1\n"
    "  --jitter=1.5% --unevenness=2% --slow-episodes=0% --skew=0 --calls=off\n"
    "  --fault=KIND:FIRST-LAST:BEGIN-END:STRENGTH   ranks, seconds, and added time over baseline computing\n"
    "      KIND is work, slow-core, contention, sleep, pages, network, stall or hang; for example work:3-3:2-5:0.5\n"
    "  and jsirun's options, such as --sample-ranks=all\n";

static const char *const plant_names[JSI_PLANTS] = {"work",  "slow-core", "contention", "sleep",
                                                    "pages", "network",   "stall",      "hang"};

static bool parse_fault(const char *text, jsi_synthetic_job *job, jsi_error *error) {
    if (job->fault_count == JSI_MAX_FAULTS) return jsi_fail(error, "there are more than %d", JSI_MAX_FAULTS);
    jsi_fault *fault = &job->faults[job->fault_count++];
    char kind[16];
    int used = 0;
    sscanf(text, "%15[a-z-]:%8u-%8u:%lf-%lf:%lf%n", kind, &fault->first_rank, &fault->last_rank, &fault->begin_s,
           &fault->end_s, &fault->strength, &used);
    if (!used || text[used] || !(fault->strength >= 0 && fault->begin_s >= 0 && fault->end_s >= fault->begin_s))
        return jsi_fail(error, "it is not KIND:FIRST-LAST:BEGIN-END:STRENGTH");
    for (fault->plant = 0; fault->plant < JSI_PLANTS; fault->plant++)
        if (strcmp(kind, plant_names[fault->plant]) == 0) return true;
    return jsi_fail(error, "there is no such kind");
}

static bool parse_seconds(const char *text, double *seconds, jsi_error *error) {
    uint64_t ns = 0;
    bool sound = jsi_parse_time(text, &ns, error);
    *seconds = jsi_seconds((double)ns);
    return sound;
}

static bool parse_count(const char *text, uint32_t *count, jsi_error *error) {
    uint64_t value = 0;
    bool sound = jsi_parse_whole(text, &value, error);
    *count = (uint32_t)JSI_MIN(value, UINT32_MAX);
    return sound;
}

static bool parse_option(const char *name, const char *value, jsi_synthetic_job *job, jsi_error *error) {
    if (strcmp(name, "--ranks") == 0) return parse_count(value, &job->rank_count, error);
    if (strcmp(name, "--ranks-per-host") == 0) return parse_count(value, &job->ranks_per_host, error);
    if (strcmp(name, "--length") == 0) return parse_seconds(value, &job->length_s, error);
    if (strcmp(name, "--step") == 0) return parse_seconds(value, &job->step_s, error);
    if (strcmp(name, "--skew") == 0) return parse_seconds(value, &job->skew_s, error);
    if (strcmp(name, "--noise-seed") == 0) return jsi_parse_whole(value, &job->seed, error);
    if (strcmp(name, "--jitter") == 0) return jsi_parse_share(value, &job->jitter, error);
    if (strcmp(name, "--unevenness") == 0) return jsi_parse_share(value, &job->unevenness, error);
    if (strcmp(name, "--slow-episodes") == 0) return jsi_parse_share(value, &job->slow_episodes, error);
    if (strcmp(name, "--calls") == 0) return jsi_parse_switch(value, &job->traces_calls, error);
    if (strcmp(name, "--fault") == 0) return parse_fault(value, job, error);
    for (size_t i = 0; i < JSI_OPTION_COUNT; i++) {
        if (strcmp(name, jsi_options[i].flag) != 0) continue;
        job->options[i] = (jsi_given){value, name};
        return true;
    }
    return jsi_fail(error, "there is no such option");
}

int main(int argc, char **argv) {
    jsi_synthetic_job job = jsi_synthetic_default(16, 10);
    jsi_synthetic_truth truth;
    jsi_error error;
    const char *folder = argv[argc - 1];
    if (argc < 2 || folder[0] == '-') {
        fputs(USAGE, stderr);
        return 2;
    }
    for (int i = 1; i < argc - 1; i++) {
        char *value = argv[i];
        const char *name = strsep(&value, "=");
        if (parse_option(name, value ? value : "on", &job, &error)) continue;
        fprintf(stderr, "synthesize: %s: %s\n", name, error.text);
        return 2;
    }
    if (mkdir(folder, 0777) != 0) {
        perror(folder);
        return 1;
    }
    if (!jsi_synthetic_write(&job, folder, &truth, &error)) {
        fprintf(stderr, "synthesize: %s\n", error.text);
        return 1;
    }
    printf("{\"steps\": %llu, \"wall_s\": %.6f, \"lost_s\": %.6f}\n", (unsigned long long)truth.steps, truth.wall_s,
           truth.lost_s);
    return 0;
}
