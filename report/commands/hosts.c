#include "aggregate/store/hosts.h"

#include "report/store/choice.h"

enum { SHOWN_HOSTS = 15, SHOWN_SUSPECTS = 5, SHOWN_EVIDENCE = 3 };

static const char *const cause_names[JSI_HOST_CAUSES] = {NULL,     "slow_cpu", "cpu_contention", "blocked",
                                                         "memory", "network",  "device"};
static const char *const trend_names[] = {NULL, "steady", "rising", "falling"};
static const char *const further_formats[] = {"prometheus", "slurm", NULL};

/* The costliest first. */
static jsi_lines causes_of(const jsi_job *memory, const jsi_host_record *host) {
    struct cost {
        double ns;
        const char *name;
    } all[JSI_HOST_CAUSES];
    JSI_ARRAY(struct cost) costs = {all, 0, 0};
    jsi_lines names = {0};
    for (size_t i = 1; i < JSI_HOST_CAUSES; i++)
        if (host->lost_by_cause_ns[i] > 0 || (i == JSI_HOST_SLOW_CPU && host->has_slow_cores))
            all[costs.count++] = (struct cost){host->lost_by_cause_ns[i], cause_names[i]};
    JSI_SORT_WORST_FIRST(costs, ns);
    JSI_EACH (cost, costs) JSI_APPEND(memory, names, cost->name);
    return names;
}

static json_t *evidence_fields(const jsi_slowed_job *slowed) {
    json_t *out = JSI_OBJECT(slowed->job, run, job_id, user, program, start_unix_ns);
    JSI_PUT(out, "cause", cause_names[slowed->cause]);
    JSI_FIELDS(out, slowed, lost_core_ns);
    return out;
}

static json_t *host_fields(const jsi_job *memory, const jsi_host_record *host) {
    json_t *out =
        JSI_OBJECT(host, host, jobs, jobs_slowed, users_slowed, lost_core_ns, suspect, core_speed, last_slowed_unix_ns);
    JSI_PUT(out, "causes", causes_of(memory, host));
    JSI_PUT(out, "trend", trend_names[host->trend]);
    JSI_PUT(out, "evidence", JSI_ROWS(slowed, host->evidence, evidence_fields(slowed)));
    return out;
}

static void describe(json_t *out, const void *result) {
    const jsi_host_ranking *ranking = result;
    JSI_PUT(out, "job_count", ranking->store->jobs.count);
    JSI_PUT(out, "hosts", JSI_ROWS(host, ranking->hosts, host_fields(ranking->store->memory, host)));
}

static void print_lead(FILE *out, const void *result) {
    const jsi_host_ranking *ranking = result;
    const jsi_store *store = ranking->store;
    double lost_ns = 0;
    JSI_EACH (host, ranking->hosts) lost_ns += host->suspect ? host->lost_core_ns : 0;
    if (ranking->suspects)
        fprintf(out, "%s of %s %s suspect, and cost %s in %s.\n", COUNT(ranking->suspects),
                COUNTED(ranking->hosts.count, "host"), ranking->suspects == 1 ? "is" : "are",
                jsi_as_core_time(lost_ns).text, COUNTED(store->jobs.count, "job"));
    else
        fprintf(out,
                "In %s on %s, no fault was seen to follow a host. That takes several jobs on it, and others to compare "
                "with.\n",
                COUNTED(store->jobs.count, "job"), COUNTED(ranking->hosts.count, "host"));
}

static void print_evidence(FILE *out, const jsi_job *memory, const jsi_host_record *host) {
    jsi_lines lines = {0};
    if (host->has_slow_cores)
        JSI_ADD_LINE(memory, lines, "its cores ran at %s of the speed of its jobs' other hosts",
                     SHARE(host->core_speed));
    JSI_EACH (each, host->evidence)
        if (each < host->evidence.items + SHOWN_EVIDENCE)
            JSI_ADD_LINE(memory, lines, "%s: %s's %s lost %s to %s (%s)",
                         jsi_as_date((double)each->job->start_unix_ns).text, each->job->user,
                         jsi_as_text(each->job->program).text, jsi_as_core_time(each->lost_core_ns).text,
                         cause_names[each->cause], jsi_as_text(each->job->run).text);
    jsi_print_bullets(out, jsi_phrase("Evidence on %s", host->host).text, &lines);
}

static void print_details(FILE *out, const void *result) {
    const jsi_host_ranking *ranking = result;
    const jsi_job *memory = ranking->store->memory;
    jsi_text_table table = {"Hosts that slowed jobs", .max_rows = SHOWN_HOSTS};
    JSI_EACH (host, ranking->hosts) {
        jsi_lines causes = causes_of(memory, host);
        if (causes.count)
            JSI_ROW(table, {"host", jsi_as_text(host->host)}, {"suspect", jsi_as_text(host->suspect ? "yes" : "no")},
                    {"cost", jsi_as_core_time(host->lost_core_ns)}, {"slowed", jsi_as_count(host->jobs_slowed)},
                    {"of jobs", jsi_as_count(host->jobs)}, {"users", jsi_as_count(host->users_slowed)},
                    {"mostly", jsi_as_text(causes.items[0])}, {"trend", jsi_as_text(trend_names[host->trend])},
                    {"last", jsi_as_date(host->last_slowed_unix_ns)});
    }
    jsi_print_table(out, &table);
    for (size_t i = 0; i < JSI_MIN(ranking->suspects, SHOWN_SUSPECTS); i++)
        print_evidence(out, memory, &ranking->hosts.items[i]);
}

/* A name comes from a user's run, and must mean nothing else to Slurm or to a shell. */
static void print_slurm(FILE *out, const jsi_host_ranking *ranking) {
    const char *separator = "";
    JSI_EACH (host, ranking->hosts) {
        int length = (int)strspn(host->host, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-");
        if (!host->suspect || !length || host->host[0] == '-' || (host->host[length] && host->host[length] != '.'))
            continue;
        fprintf(out, "%s%.*s", separator, length, host->host);
        separator = ",";
    }
    fputc('\n', out);
}

static void print_sample(FILE *out, const char *metric, const char *host, double value) {
    fprintf(out, "%s{host=\"", metric);
    for (; *host; host++) fprintf(out, "%s%c", strchr("\"\\", *host) ? "\\" : "", *host);
    fprintf(out, "\"} %.9g\n", value);
}

static void print_prometheus(FILE *out, const jsi_host_ranking *ranking) {
    static const char *const metrics[][2] = {
        {"jsi_host_suspect", "Whether a fault follows this host from job to job."},
        {"jsi_host_jobs", "Jobs that ran on this host."},
        {"jsi_host_jobs_slowed", "Jobs that this host slowed."},
        {"jsi_host_lost_core_seconds", "The time of all their cores that those jobs lost."},
        {"jsi_host_core_speed_ratio", "The speed of its cores against that of its jobs' other hosts."}};
    for (size_t i = 0; i < JSI_COUNT(metrics); i++) {
        fprintf(out, "# HELP %s %s\n# TYPE %s gauge\n", metrics[i][0], metrics[i][1], metrics[i][0]);
        JSI_EACH (host, ranking->hosts) {
            const double values[] = {host->suspect, (double)host->jobs, (double)host->jobs_slowed,
                                     jsi_seconds(host->lost_core_ns), host->core_speed};
            if (host->host[0] && !isnan(values[i])) print_sample(out, metrics[i][0], host->host, values[i]);
        }
    }
}

static void print_further(FILE *out, const char *format, const void *result) {
    (strcmp(format, "slurm") == 0 ? print_slurm : print_prometheus)(out, result);
}

static const void *run(jsi_query *query, jsi_error *error) {
    const jsi_store *store = jsi_open_chosen_jobs(query, error);
    return store ? jsi_rank_hosts(store) : NULL;
}

const jsi_command jsi_hosts_command = {
    "hosts",
    "The hosts in a store, by what they cost their jobs. Also --format=slurm or prometheus.",
    run,
    describe,
    print_lead,
    print_details,
    .csv_list = "hosts",
    .options = {JSI_CHOICE_OPTION_ROWS},
    .further_formats = further_formats,
    .print_further = print_further,
    .takes_store = true};
