#include "aggregate/summary/summary.h"

#include "base/text.h"
#include "report/command.h"
#include "report/diagnosis/verdict.h"
#include "settings/settings.h"

enum { SHOWN_FINDINGS = 3, SHOWN_CALLS = 5, SHOWN_HOSTS = 3 };
/* A smaller part of the time is not worth naming. */
static const double MIN_PART_SHARE = 0.005;

static json_t *with_times(json_t *out, const jsi_rank_times *times) {
    JSI_FIELDS(out, times, wall_ns, mpi_ns, compute_ns, cpu_ns, tool_ns);
    return out;
}

static json_t *rank_fields(const jsi_rank_summary *rank) {
    json_t *out = with_times(JSI_OBJECT(rank, rank, host), &rank->times);
    JSI_FIELDS(out, rank, samples, events, peak_rss_bytes, counters);
    JSI_PUT(out, "ended", jsi_ending_name(rank->ended));
    JSI_FIELDS(out, rank, cpus, threads);
    if (!rank->cpus.count) JSI_PUT(out, "cpus", json_null());
    return out;
}

static json_t *host_fields(const jsi_host_summary *host) {
    json_t *out = with_times(JSI_OBJECT(host, host, ranks), &host->times);
    JSI_FIELDS(out, host, clock_offset_ns, clock_drift);
    return out;
}

/* Each switch as true or false and each other option as its text, under its flag's name with underscores. */
static json_t *setting_fields(const jsi_summary *summary) {
    json_t *out = JSI_OBJECT(summary, period_ns);
    for (const jsi_option *option = jsi_options; option < jsi_options + JSI_OPTION_COUNT; option++) {
        jsi_cell key = jsi_as_text(option->flag + strspn(option->flag, "-"));
        for (char *dash; (dash = strchr(key.text, '-'));) *dash = '_';
        const char *text = jsi_job_attribute(summary->job, option->flag);
        bool on, is_switch = text && !option->value_name && jsi_parse_switch(text, &on, NULL);
        JSI_PUT(out, key.text, is_switch ? json_boolean(on) : jsi_json_text(text));
    }
    return out;
}

static json_t *verdict_fields(const jsi_anomalies *findings) {
    jsi_statement verdict = jsi_verdict(findings);
    return JSI_OBJECT(&verdict, kind, headline, lost_ns);
}

static void describe(json_t *out, const void *result) {
    const jsi_summary *summary = result;
    const jsi_job *job = summary->job;
    JSI_PUT(out, "run", job->folder);
    JSI_PUT(out, "command", jsi_job_attribute(job, JSI_KEY_COMMAND));
    JSI_PUT(out, "mpi", jsi_job_attribute(job, JSI_KEY_MPI));
    JSI_PUT(out, "host_count", job->hosts.count);
    JSI_FIELDS(out, job, rank_count, from_ns, start_unix_ns);
    JSI_PUT(out, "wall_ns", job->until_ns - job->from_ns);
    JSI_FIELDS(out, summary, ranks_read, complete, selected_ranks, promoted_ranks, thinned_ranks);
    JSI_PUT(out, "settings", setting_fields(summary));
    JSI_PUT(out, "verdict", verdict_fields(summary->findings));
    JSI_PUT(
        out, "time",
        JSI_OBJECT(&summary->time, running_ns, mpi_ns, io_ns, asleep_ns, waiting_for_cpu_ns, waiting_for_device_ns));
    JSI_PUT(out, "past", jsi_past_fields(job));
    JSI_PUT(out, "mean_rank", with_times(json_object(), &summary->mean_rank));
    JSI_PUT(out, "calls", JSI_ROWS(call, summary->calls, JSI_OBJECT(call, name, count, bytes_sent, time_ns)));
    JSI_PUT(out, "hosts", JSI_ROWS(host, summary->hosts, host_fields(host)));
    JSI_PUT(out, "extreme_ranks", JSI_ROWS(rank, summary->extreme_ranks, rank_fields(rank)));
    JSI_PUT(out, "per_rank", JSI_ROWS(rank, summary->per_rank, rank_fields(rank)));
}

/* A GPU's runtime spins while it waits, also where that is not seen: in a launch, or in a copy linked into the program.
 */
static const char *running_words(const jsi_summary *summary) {
    const char *runtimes = jsi_job_attribute(summary->job, JSI_KEY_RUNTIMES);
    if (runtimes && (strstr(runtimes, "cuda") || strstr(runtimes, "hip")) &&
        !(jsi_has_devices(summary->job) && summary->time.waiting_for_device_ns > 0))
        return "on the CPU or in the GPU's runtime";
    return isnan(summary->time.asleep_ns) ? "outside calls" : "computing";
}

static void print_parts(FILE *out, const jsi_summary *summary) {
    const jsi_time_parts *time = &summary->time;
    struct part {
        double time_ns;
        const char *name;
    } all[] = {{time->running_ns, running_words(summary)},
               {time->mpi_ns, jsi_uses_mpi(summary->job) ? "in MPI" : "in collectives"},
               {time->io_ns, "in files"},
               {time->asleep_ns, "asleep"},
               {time->waiting_for_cpu_ns, "waiting for a CPU"},
               {time->waiting_for_device_ns, "waiting for a device"}};
    JSI_ARRAY(struct part) parts = {all, JSI_COUNT(all), 0};
    JSI_SORT_WORST_FIRST(parts, time_ns);
    JSI_EACH (part, parts) {
        double share = part->time_ns / summary->mean_rank.wall_ns;
        if (share >= MIN_PART_SHARE) fprintf(out, "%s %s %s", part == all ? ":" : ",", SHARE(share), part->name);
    }
}

static void print_lead(FILE *out, const void *result) {
    const jsi_summary *summary = result;
    const jsi_job *job = summary->job;
    fprintf(out, "%s on %s, %s", COUNTED(job->rank_count, "rank"), COUNTED(job->hosts.count, "host"),
            TIME(job->until_ns - job->from_ns));
    if (job->from_ns) fprintf(out, " from %s", MOMENT(job->from_ns));
    if (summary->ranks_read < job->rank_count) fprintf(out, ", %s of them shown", COUNT(summary->ranks_read));
    print_parts(out, summary);
    fputs(summary->complete ? ".\n" : ". The data are incomplete: see the warnings.\n", out);
}

static void print_run(FILE *out, const jsi_summary *summary) {
    fprintf(out, "\n  command   %s\n  run       %s\n  traced    %s",
            jsi_as_text(jsi_job_attribute(summary->job, JSI_KEY_COMMAND)).text, jsi_as_text(summary->job->folder).text,
            RANKS(summary->selected_ranks));
    if (summary->promoted_ranks.count) fprintf(out, "; for seeming slow, %s", RANKS(summary->promoted_ranks));
    double tool_share = summary->mean_rank.tool_ns / summary->mean_rank.wall_ns;
    if (isfinite(tool_share))
        fprintf(out, "\n  overhead  %s of the time%s", SHARE(tool_share),
                summary->thinned_ranks.count ? "; to keep to the budget, some times are estimates" : "");
    fputc('\n', out);
}

static void print_tables(FILE *out, const jsi_summary *summary) {
    bool mpi = jsi_uses_mpi(summary->job);
    const char *inside = mpi ? "in MPI" : "in calls", *outside = mpi ? "outside MPI" : "outside calls";
    jsi_text_table tables[] = {
        {mpi ? "MPI calls, summed over ranks" : "Calls, summed over ranks", .max_rows = SHOWN_CALLS},
        {summary->extreme_ranks.count == summary->ranks_read
             ? "Ranks"
             : "The ranks with the most and the least time outside calls",
         .max_rows = SIZE_MAX},
        {"Hosts, by the mean of their ranks", .max_rows = SHOWN_HOSTS}};
    JSI_EACH (call, summary->calls)
        JSI_ROW(tables[0], {"function", jsi_as_text(call->name)}, {"time", jsi_as_time(call->time_ns)},
                {"calls", jsi_as_count(call->count)}, {"sent", jsi_as_size(call->bytes_sent)});
    JSI_EACH (rank, summary->extreme_ranks)
        JSI_ROW(tables[1], {"rank", jsi_as_number(rank->rank)}, {"host", jsi_as_text(rank->host)},
                {"CPUs", rank->cpus.count ? jsi_as_ranges(&rank->cpus) : jsi_as_text(NULL)},
                {"threads", jsi_as_number(rank->threads)}, {outside, jsi_as_time(rank->times.compute_ns)},
                {inside, jsi_as_time(rank->times.mpi_ns)}, {"CPU time", jsi_as_time(rank->times.cpu_ns)},
                {"memory", jsi_as_size(rank->peak_rss_bytes)}, {"ended", jsi_as_text(jsi_ending_name(rank->ended))});
    JSI_EACH (host, summary->hosts)
        if (summary->hosts.count > 1)
            JSI_ROW(tables[2], {"host", jsi_as_text(host->host)}, {outside, jsi_as_time(host->times.compute_ns)},
                    {inside, jsi_as_time(host->times.mpi_ns)}, {"ranks", jsi_as_ranges(&host->ranks)});
    for (size_t i = 0; i < JSI_COUNT(tables); i++) jsi_print_table(out, &tables[i]);
}

/* After the findings' own advice comes the report on each large part of the time. */
static jsi_lines things_to_try(const jsi_summary *summary, const jsi_statements *first) {
    const jsi_job *job = summary->job;
    double large_ns = JSI_MAJOR_SHARE * summary->mean_rank.wall_ns;
    jsi_lines lines = jsi_things_to_try(job, first);
    if (summary->mean_rank.compute_ns >= large_ns && summary->selected_ranks.count)
        JSI_ADD_LINE(job, lines, "`jsireport hotspots` shows which functions take the time.");
    if (summary->time.mpi_ns >= large_ns)
        JSI_ADD_LINE(job, lines, "`jsireport waits` shows who waits for whom, and `jsireport comm` what is sent.");
    if (summary->time.waiting_for_device_ns >= large_ns)
        JSI_ADD_LINE(job, lines, "%s shows what the devices do.",
                     jsi_has_devices(job) ? "`jsireport kernels`" : "A run with jsirun --gpu");
    lines.count = JSI_MIN(lines.count, SHOWN_FINDINGS);
    return lines;
}

static void print_details(FILE *out, const void *result) {
    const jsi_summary *summary = result;
    jsi_statements first = jsi_word_findings(summary->findings, SHOWN_FINDINGS);
    jsi_lines headlines = {0}, advice = things_to_try(summary, &first);
    JSI_EACH (each, first) JSI_APPEND(summary->job, headlines, each->headline);
    if (jsi_word_past(summary->job)) fprintf(out, "%s\n", jsi_word_past(summary->job));
    if (!first.count) fprintf(out, "%s\n", jsi_all_clear(summary->findings));
    jsi_print_bullets(out, "What slowed it (`jsireport anomalies` has the evidence)", &headlines);
    jsi_print_bullets(out, "What to try", &advice);
    print_run(out, summary);
    print_tables(out, summary);
}

static const void *run(jsi_query *query, jsi_error *error) {
    const jsi_summary *summary = jsi_find_summary(query->jobs[0], query->extent);
    jsi_compare_with_past(summary->job, jsi_add_verdict);
    return (void)error, summary;
}

const jsi_command jsi_summary_command = {"summary",
                                         "The verdict on a job, where its time went, and what to try.",
                                         run,
                                         describe,
                                         print_lead,
                                         print_details,
                                         .csv_list = "per_rank"};
