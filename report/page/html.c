#include "report/command.h"
#include "report/page/contents.h"
#include "report/page/template.h"
#include "report/view/output.h"

/* The first two are in the places where `scaling` has them. */
enum { STRONG, WEAK, OUTPUT };
/* More than the page shows of any number. */
enum { DIGITS = 10 };

static const char *const formats[] = {"html", NULL};

/* With no `<`, a user's text can neither end the element that holds the data nor open a comment in it. In JSON that
 * sign occurs only inside strings. */
static int write_data(const char *bytes, size_t size, void *out) {
    for (size_t i = 0; i < size; i++)
        if (bytes[i] == '<' ? fputs("\\u003c", out) < 0 : putc_unlocked(bytes[i], out) < 0) return -1;
    return 0;
}

static bool write_page(const char *path, const json_t *contents, jsi_error *error) {
    FILE *out = jsi_open_output(path, error);
    if (!out) return false;
    fputs(jsi_page_head, out);
    json_dump_callback(contents, write_data, out, JSON_COMPACT | JSON_REAL_PRECISION(DIGITS));
    fputs(jsi_page_tail, out);
    return jsi_close_output(out, path, error);
}

static json_t *contents_for(jsi_query *query, jsi_error *error) {
    if (query->job_count > 1)
        return jsi_page_of_commands((const jsi_command *[]){&jsi_scaling_command, NULL}, query, error);
    if (query->job_count) return jsi_page_of_run(query->jobs[0]);
    return jsi_page_of_commands((const jsi_command *[]){&jsi_hosts_command, &jsi_jobs_command, NULL},
                                &(jsi_query){.extent = JSI_WHOLE, .store = query->store, .memory = query->memory},
                                error);
}

static const void *run(jsi_query *query, jsi_error *error) {
    if (!jsi_page_head[0]) {
        jsi_fail(error, "this build has no page, because D3 was missing. Install it (node-d3 on Debian), or name its "
                        "d3.min.js with -DJSI_D3=FILE, and build again");
        return NULL;
    }
    const char *path = query->values[OUTPUT].text;
    json_t *contents = contents_for(query, error);
    if (!contents) return NULL;
    JSI_PUT(contents, "version", JSI_VERSION);
    bool written = query->memory->workers->process != 0 || write_page(path, contents, error);
    json_decref(contents);
    return written ? path : NULL;
}

static void print_lead(FILE *out, const void *path) {
    fprintf(out, "Wrote %s. Open it in any browser: it needs no network.\n", jsi_as_text(path).text);
}

const jsi_command jsi_html_command = {
    .name = "html",
    .help = "One self-contained page: of a run, of the scaling over several, or of a site's hosts and jobs.",
    .run = run,
    .print_lead = print_lead,
    .formats = formats,
    .options = {[STRONG] = {"--strong", JSI_TAKES_NOTHING, .help = "Several runs solve the same problem."},
                [WEAK] = {"--weak", JSI_TAKES_NOTHING, .help = "Their problem grows with the ranks."},
                [OUTPUT] = {"--output", JSI_TAKES_TEXT, "FILE", "report.html", "The page to write.", "-o", true}},
    .operands = "MEASUREMENT... or STORE",
    .max_runs = SIZE_MAX,
    .takes_site_store = true,
};
