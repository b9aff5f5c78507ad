#include "report/store/choice.h"

#include "aggregate/store/owner.h"
#include "aggregate/store/runs.h"
#include "report/diagnosis/verdict.h"

static const char *trimmed(const jsi_query *query, const char *text) {
    return text ? jsi_trimmed(query->memory, text) : NULL;
}

static const jsi_store *open_store(const jsi_query *query, jsi_store_filter filter, jsi_error *error) {
    filter.user = trimmed(query, query->user);
    filter.job_id = trimmed(query, query->job_id);
    return jsi_open_store(query->memory, query->store, &filter, jsi_add_verdict, error);
}

const jsi_store *jsi_open_filtered_store(const jsi_query *query, jsi_store_filter filter, jsi_error *error) {
    const jsi_store *store = open_store(query, filter, error);
    if (store && store->unreadable.count)
        JSI_WARN(query->memory, TEXT,
                 .text = jsi_sentence(query->memory, "%s could not be read, such as %s",
                                      COUNTED(store->unreadable.count, "run"),
                                      jsi_as_text(store->unreadable.items[0].run).text));
    return store;
}

const jsi_store *jsi_open_chosen_jobs(const jsi_query *query, jsi_error *error) {
    const jsi_value *values = query->values;
    return jsi_open_filtered_store(query,
                                   (jsi_store_filter){.program = trimmed(query, values[JSI_CHOICE_PROGRAM].text),
                                                      .host = trimmed(query, values[JSI_CHOICE_HOST].text),
                                                      .since_unix_ns = values[JSI_CHOICE_SINCE].ns,
                                                      .before_unix_ns = values[JSI_CHOICE_BEFORE].ns},
                                   error);
}

/* A run says its job's id itself, so anyone can claim another's. */
static bool check_choice(const jsi_query *query, const jsi_store *store, jsi_error *error) {
    const jsi_job_row *newest = store->jobs.items;
    if (!newest)
        return jsi_fail(error, "'%s' has no run of that %s that you may read. `jsireport jobs` lists those that it has",
                        query->store, query->job_id ? "job" : "user");
    JSI_EACH (job, store->jobs)
        if (job->uid != newest->uid)
            return jsi_fail(error, "both %s and %s have a run of job %.100s. Choose one with --user", newest->user,
                            job->user, query->job_id);
    jsi_run_files files;
    if (!jsi_look_at_run(newest->run, &files) || !files.is_plain)
        return jsi_fail(error, "'%s' cannot be read", newest->run);
    return files.has_data ||
           jsi_fail(error, "the data of that job have been pruned. Its verdict was: %.300s", newest->headline);
}

const char *jsi_find_chosen_run(const jsi_query *query, bool may_become_owner, jsi_error *error) {
    const jsi_store *store = open_store(query, (jsi_store_filter){0}, error);
    if (!store || !check_choice(query, store, error)) return NULL;
    if (query->job_id && store->jobs.count > 1)
        JSI_WARN(query->memory, TEXT,
                 .text = jsi_sentence(query->memory,
                                      "this is the newest of the job's %zu runs, which `jsireport jobs --job` lists",
                                      store->jobs.count));
    if (may_become_owner && !jsi_become_owner(&(struct stat){.st_uid = store->jobs.items[0].uid}))
        return jsi_fail(error, "cannot take the rights of %s: %m", store->jobs.items[0].user), NULL;
    return store->jobs.items[0].run;
}
