#include "report/diagnosis/verdict.h"

enum { MAX_THINGS_TO_TRY = 3, MAX_NAMED_ROUTINES = 3 };

/* Where less of the computing has a baseline, finding nothing is no all-clear. */
static const double MIN_COMPARED_SHARE = 0.75;

#define ADD(...) JSI_ADD_LINE(job, lines, __VA_ARGS__)

jsi_statements jsi_word_findings(const jsi_anomalies *found, size_t max_count) {
    jsi_statements all = {0};
    for (size_t a = 0, b = 0; a + b < JSI_MIN(max_count, found->anomalies.count + found->bottlenecks.count);) {
        bool anomaly_first =
            b == found->bottlenecks.count ||
            (a < found->anomalies.count && (found->anomalies.items[a].is_standstill ||
                                            found->anomalies.items[a].lost_ns >= found->bottlenecks.items[b].lost_ns));
        jsi_statement next = anomaly_first ? jsi_word_anomaly(found->job, &found->anomalies.items[a++])
                                           : jsi_word_bottleneck(found->job, &found->bottlenecks.items[b++]);
        JSI_APPEND(found->job, all, next);
    }
    return all;
}

const char *jsi_all_clear(const jsi_anomalies *found) {
    if (!found->coverage.ranks) return "Nothing can be said: there are no summaries to examine.";
    double compared_share = found->coverage.compared_ns / found->coverage.computing_ns;
    if (found->lacked_cpus)
        return jsi_sentence(found->job,
                            "No anomaly or bottleneck was found in %s on %s, but a rank waited for a CPU for %s of the "
                            "time, and what that cost could not be told.",
                            TIME(found->wall_ns), COUNTED(found->coverage.ranks, "rank"),
                            SHARE(jsi_account_of(found->job)->waiting_for_cpu_ns / found->wall_ns));
    if (compared_share < MIN_COMPARED_SHARE)
        return jsi_sentence(found->job,
                            "No anomaly or bottleneck was found in %s on %s, but only %s of the time outside calls "
                            "recurs, and more work in the rest would not show.",
                            TIME(found->wall_ns), COUNTED(found->coverage.ranks, "rank"), SHARE(compared_share));
    return jsi_sentence(found->job,
                        "No anomaly and no bottleneck: in %s on %s, no fault was seen to cost the job %s or more.",
                        TIME(found->wall_ns), COUNTED(found->coverage.ranks, "rank"), TIME(found->least_lost_ns));
}

jsi_statement jsi_verdict(const jsi_anomalies *found) {
    jsi_statements first = jsi_word_findings(found, 1);
    return first.count ? first.items[0] : (jsi_statement){"none", .headline = jsi_all_clear(found)};
}

void jsi_add_verdict(const jsi_anomalies *found, jsi_job_row *row) {
    jsi_statement verdict = jsi_verdict(found);
    row->verdict = verdict.kind;
    row->headline = verdict.headline;
}

typedef struct {
    double extra_ns;
    const char *key, *words;
} slower_part;

static slower_part slowest_part(const jsi_time_parts *extra) {
    slower_part all[] = {{extra->running_ns, "running", "computing"},
                         {extra->mpi_ns, "mpi", "communicating, which can mean a slow network"},
                         {extra->io_ns, "io", "in files, which can mean a slow file system"},
                         {extra->asleep_ns, "asleep", "asleep"},
                         {extra->waiting_for_cpu_ns, "waiting_for_cpu", "waiting for a CPU"},
                         {extra->waiting_for_device_ns, "waiting_for_device", "waiting for a device"}};
    JSI_ARRAY(slower_part) parts = {all, JSI_COUNT(all), 0};
    JSI_SORT_WORST_FIRST(parts, extra_ns);
    return all[0];
}

const char *jsi_word_past(const jsi_job *job) {
    const jsi_past *past = jsi_compare_with_past(job, jsi_add_verdict);
    if (!past || !past->is_slower) return NULL;
    slower_part part = slowest_part(&past->extra);
    return jsi_sentence(
        job, "This run is %s slower than %s earlier ones of the same work, which took %s. Its ranks spent %s more %s.",
        SHARE(past->slower_share), COUNT(past->runs), TIME(past->usual_wall_ns), TIME(part.extra_ns), part.words);
}

json_t *jsi_past_fields(const jsi_job *job) {
    const jsi_past *past = jsi_compare_with_past(job, jsi_add_verdict);
    if (!past) return NULL;
    json_t *out = JSI_OBJECT(past, runs, usual_wall_ns, slower_share, is_slower);
    JSI_PUT(out, "part", past->is_slower ? slowest_part(&past->extra).key : NULL);
    JSI_PUT(out, "extra",
            JSI_OBJECT(&past->extra, running_ns, mpi_ns, io_ns, asleep_ns, waiting_for_cpu_ns, waiting_for_device_ns));
    JSI_PUT(out, "headline", jsi_word_past(job));
    return out;
}

jsi_lines jsi_things_to_try(const jsi_job *job, const jsi_statements *statements) {
    jsi_lines lines = {0};
    JSI_EACH (each, *statements) {
        const jsi_statement *same = statements->items;
        while (strcmp(same->advice, each->advice) != 0) same++;
        if (same == each && lines.count < MAX_THINGS_TO_TRY) ADD("%s: %s", each->kind, each->advice);
    }
    return lines;
}

jsi_lines jsi_observations(const jsi_anomalies *found) {
    static const struct {
        jsi_metric metric;
        const char *blind_spot;
    } metrics[] = {{JSI_MAIN_CPU_NS, "CPU time, so blocking cannot be told from working"},
                   {JSI_RUN_DELAY_NS, "run-queue delay, so a core taken by another process is not recognised"},
                   {JSI_MINOR_FAULTS, "page faults"},
                   {JSI_IO_NS, "time in files, so file_io is not recognised"}};
    const jsi_job *job = found->job;
    const jsi_diagnosis_coverage *seen = &found->coverage;
    jsi_lines lines = {0};
    if (seen->compared_ns > 0)
        ADD("%s of the time between calls recurs, and was compared with its baseline",
            SHARE(seen->compared_ns / seen->computing_ns));
    else
        ADD("no computing recurs between calls, so of a whole rank only a taken core, a long stall or a bottleneck "
            "could be found");
    for (size_t i = 0; i < JSI_COUNT(metrics); i++)
        if (!(seen->observed & JSI_METRIC_BIT(metrics[i].metric))) ADD("not observed: %s", metrics[i].blind_spot);
    if (seen->ranks_with_instructions)
        ADD("slow cores were told from more work by counting instructions");
    else if (seen->ranks_with_probe < seen->ranks)
        ADD("not observed: the speed of the core, on %u of %u ranks", seen->ranks - seen->ranks_with_probe,
            seen->ranks);
    if (found->instructions_per_cycle > 0)
        ADD("the ranks ran %.2f instructions a cycle, so their code %s bound by memory", found->instructions_per_cycle,
            found->instructions_per_cycle < JSI_MEMORY_BOUND_IPC ? "is likely to be" : "is not mainly");
    if (seen->ranks < job->rank_count) ADD("not all ranks were read, so slow messages cannot be told from late ranks");
    if (found->ranks_sharing_cpus)
        ADD("%s of %u ranks share cores with other threads of the job, and their turns were not counted as faults",
            COUNT(found->ranks_sharing_cpus), seen->ranks);
    JSI_EACH (routine, found->routines)
        if (routine < found->routines.items + MAX_NAMED_ROUTINES)
            ADD("from %s to %s most ranks at once took %s longer, which was taken for a checkpoint or a phase",
                MOMENT(routine->lead.begin_ns), MOMENT(routine->lead.end_ns), TIME(routine->lead.excess_ns));
    if (found->left_out) ADD("%zu lesser episodes of single ranks were not followed up", found->left_out);
    return lines;
}
