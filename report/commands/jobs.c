#include "report/store/choice.h"

enum { SHOWN_JOBS = 30 };

static const char *const states[JSI_ROW_STATES] = {"unreadable", "finished", "running", "cut_short"};

static json_t *job_fields(const jsi_job_row *job) {
    json_t *out = JSI_OBJECT(job, run, job_id, user, partition, program, rank_count, host_count, start_unix_ns, wall_ns,
                             lost_ns, verdict, headline);
    JSI_PUT(out, "state", states[job->state]);
    return out;
}

static void describe(json_t *out, const void *result) {
    const jsi_store *store = result;
    JSI_PUT(out, "jobs", JSI_ROWS(job, store->jobs, job_fields(job)));
}

static void print_lead(FILE *out, const void *result) {
    const jsi_store *store = result;
    double core_ns = 0, lost_ns = 0;
    JSI_EACH (job, store->jobs) core_ns += job->wall_ns * job->core_count, lost_ns += job->lost_ns * job->core_count;
    if (store->jobs.count)
        fprintf(out, "%s took %s, of which findings account for %s.\n", COUNTED(store->jobs.count, "job"),
                jsi_as_core_time(core_ns).text, SHARE(lost_ns / core_ns));
    else
        fputs("There is no such job that you may read.\n", out);
}

static void print_details(FILE *out, const void *result) {
    const jsi_store *store = result;
    jsi_text_table table = {"The newest first", .max_rows = SHOWN_JOBS};
    JSI_EACH (job, store->jobs)
        JSI_ROW(table, {"start", jsi_as_date((double)job->start_unix_ns)}, {"job", jsi_as_text(job->job_id)},
                {"user", jsi_as_text(job->user)}, {"program", jsi_as_text(job->program)},
                {"ranks", jsi_as_count(job->rank_count)}, {"time", jsi_as_time(job->wall_ns)},
                {"lost", jsi_as_time(job->lost_ns)}, {"verdict", jsi_as_text(job->verdict)},
                {"state", jsi_as_text(job->state == JSI_ROW_FINISHED ? NULL : states[job->state])},
                {"run", jsi_as_text(job->run + strlen(store->path) + 1)});
    jsi_print_table(out, &table);
}

static const void *run(jsi_query *query, jsi_error *error) { return jsi_open_chosen_jobs(query, error); }

const jsi_command jsi_jobs_command = {"jobs",
                                      "The jobs in a store, each with its verdict.",
                                      run,
                                      describe,
                                      print_lead,
                                      print_details,
                                      .csv_list = "jobs",
                                      .options = {JSI_CHOICE_OPTION_ROWS},
                                      .takes_store = true};
