#include "aggregate/hang/snapshot.h"
#include "base/file_system.h"
#include "format/request.h"
#include "report/command.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LENGTH };

typedef struct {
    const jsi_job *job;
    jsi_rank_set ranks;
    double from_ns, for_ns, delay_ns;
} request;

static void describe(json_t *out, const void *result) {
    JSI_FIELDS(out, (const request *)result, ranks, from_ns, for_ns);
}

static void print_lead(FILE *out, const void *result) {
    const request *made = result;
    fprintf(out,
            "Asked %s to trace for %s, as far as the budget allows. That begins within %s.\n"
            "Then try: jsireport hotspots --ranks=%s --from=%.0fs %s\n",
            RANKS(made->ranks), TIME(made->for_ns), TIME(made->delay_ns), jsi_as_ranges(&made->ranks).text,
            floor(jsi_seconds(made->from_ns)), jsi_as_text(made->job->folder).text);
}

/* Under another name at first, so that a rank reads all of it or none. */
static bool write_request(const request *made, jsi_error *error) {
    const jsi_job *job = made->job;
    const char *text = jsi_sentence(job, "%" PRIu64 " %.0f", job->opened_unix_ns / JSI_MS, ceil(made->for_ns / JSI_MS));
    JSI_EACH (range, made->ranks)
        if (strlen(text) < JSI_MAX_REQUEST_BYTES)
            text =
                jsi_sentence(job, "%s%c%u-%u", text, range == made->ranks.items ? ' ' : ',', range->first, range->last);
    if (strlen(text) >= JSI_MAX_REQUEST_BYTES - 1)
        return jsi_fail(error, "--ranks has too many ranges for one request");
    const char *path = jsi_sentence(job, "%s/" JSI_REQUEST_NAME, job->folder),
               *draft = jsi_sentence(job, "%s.%d", path, getpid());
    FILE *file = fopen(draft, "wxe");
    bool written = file && fprintf(file, "%s\n", text) > 0;
    return (file && fclose(file) == 0 && written && rename(draft, path) == 0) ||
           jsi_fail(error, "cannot write %s: %s", path, strerror(errno));
}

static const void *run(jsi_query *query, jsi_error *error) {
    const jsi_job *job = query->jobs[0];
    const jsi_value *length = &query->values[LENGTH];
    request *made = JSI_RESULT(job, request);
    struct stat folder;
    *made =
        (request){job, .from_ns = (double)job->end_ns, .for_ns = (double)(length->text ? length->ns : 10 * JSI_S),
                  .delay_ns = (double)(2 * JSI_S + (jsi_path_is_on_this_host(job->folder) ? 0 : JSI_STORE_SYNC_NS))};
    if (!job->scope->ranks.count || made->for_ns == 0 || made->for_ns > (double)JSI_MAX_REQUEST_MS * JSI_MS) {
        query->exit_status = JSI_EXIT_USAGE;
        return jsi_fail(error,
                        "trace needs a list of ranks, and a time of up to an hour. Example: --ranks=0,8-15 --for=10s"),
               NULL;
    }
    jsi_add_in_scope(&made->ranks, job->scope, 0, job->rank_count - 1);
    jsi_keep_ranks(job, made->ranks);
    if (stat(job->folder, &folder) != 0 || folder.st_uid != geteuid())
        return jsi_fail(error, "only the owner of '%s' can have it traced", job->folder), NULL;
    if (!jsi_is_running(job)) return jsi_fail(error, "the job of '%s' is not running", job->folder), NULL;
    return job->workers->process != 0 || write_request(made, error) ? made : NULL;
}

const jsi_command jsi_trace_command = {
    "trace",
    "Has the --ranks of your own running job trace themselves for a while.",
    run,
    describe,
    print_lead,
    .options = {[LENGTH] = {"--for", JSI_TAKES_TIME, "TIME", "10s", .help = "For how long. By default 10s."}},
    .is_for_running_jobs = true};
