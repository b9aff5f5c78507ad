#include "aggregate/diagnosis/words.h"

#include "aggregate/devices/blame.h"
#include "aggregate/diagnosis/code.h"
#include "base/text.h"
#include "base/units.h"

#include <math.h>

#define TIME(ns) (jsi_time_label(jsi_seconds(ns)).text)
#define MOMENT(ns) (jsi_moment_label(jsi_seconds(ns)).text)
#define SHARE(share) (jsi_share_label(share).text)

enum { MAX_NAMED_HOSTS = 3, MAX_NAMED_ROUTINES = 3 };

typedef struct {
    char text[400];
} phrase;

static const struct {
    const char *name, *advice;
} causes[JSI_CAUSES] = {
    [JSI_CAUSE_SLOW_CODE] = {"slow_code", "Find what gave these ranks more to do at that time: their share of the "
                                          "input, a slower branch, more iterations."},
    [JSI_CAUSE_SLOW_CPU] = {"slow_cpu", "Ask the administrator about the host: frequency scaling, heat, or a "
                                        "neighbour on the same hardware. If it recurs, keep the job off that host."},
    [JSI_CAUSE_CPU_CONTENTION] = {"cpu_contention", "Ask for the host to yourself, or have the other process moved "
                                                    "to cores that the job does not use."},
    [JSI_CAUSE_BLOCKED] = {"blocked", "Find what it waited for: the file system at that time, a lock, a sleep or a "
                                      "stop signal. I/O can be buffered or taken out of the step."},
    [JSI_CAUSE_MEMORY] = {"memory", "Keep and reuse large buffers instead of allocating them in each step, and check "
                                    "that the host has enough memory not to swap."},
    [JSI_CAUSE_NETWORK] = {"network", "Ask the administrator about these hosts' links and other jobs' traffic at that "
                                      "time. `jsireport comm` shows who talks to whom."},
    [JSI_CAUSE_IMBALANCE] = {"imbalance", "Share the work more evenly. `jsireport hotspots --ranks` shows where a "
                                          "traced rank's time goes."},
    [JSI_CAUSE_DEVICE] = {"device", "Check the device's clocks, temperature and other users at that time, and whether "
                                    "the kernel's arguments gave it more work. `jsireport kernels` shows the rest."},
    [JSI_CAUSE_HANG] = {"hang", "`jsireport status` shows where each rank stands, and whom it waits for."},
    [JSI_CAUSE_UNKNOWN] = {"unknown", "The figures that tell causes apart were not recorded. Compare the host's own "
                                      "logs with the time, or trace these ranks with --sample-ranks."},
};

const char *jsi_cause_name(jsi_cause cause) { return causes[cause].name; }

static phrase ranks_phrase(const jsi_rank_set *ranks) {
    phrase made;
    jsi_print(made.text, sizeof made.text, "rank%s %s", jsi_rank_set_size(ranks) == 1 ? "" : "s",
              jsi_rank_set_label(ranks).text);
    return made;
}

/* `thread 3 of `, or nothing. */
static phrase thread_phrase(const jsi_episode *lead) {
    phrase made = {""};
    if (lead->omp_view) jsi_print(made.text, sizeof made.text, "thread %u of ", lead->omp_view - 1);
    return made;
}

static phrase hosts_phrase(const json_t *hosts) {
    phrase made = {""};
    size_t count = json_array_size(hosts);
    if (count > MAX_NAMED_HOSTS) jsi_print(made.text, sizeof made.text, "%zu hosts", count);
    for (size_t i = 0; count <= MAX_NAMED_HOSTS && i < count; i++)
        jsi_print(made.text + strlen(made.text), sizeof made.text - strlen(made.text), "%s%.100s", i ? ", " : "",
                  json_string_value(json_array_get(hosts, i)));
    return made;
}

/* ` in solve (halo.c:42)`, or nothing. */
static phrase place_phrase(const jsi_frame *frame) {
    phrase made = {""};
    if (frame && frame->file)
        jsi_print(made.text, sizeof made.text, " in %.200s (%.100s:%d)", frame->function, jsi_base_name(frame->file),
                  frame->line);
    else if (frame)
        jsi_print(made.text, sizeof made.text, " in %.200s", frame->function);
    return made;
}

static bool was_stolen(const jsi_episode *lead) { return lead->figures.steal_ns > lead->figures.delay_ns; }

/* The same code for longer may be more work, or the same work with less memory bandwidth. */
static bool shows_more_work(const jsi_finding *finding) {
    return finding->lead.usual_instructions > 0 || jsi_shows_new_code(finding);
}

static phrase reason_phrase(const jsi_job *job, const jsi_finding *finding) {
    const jsi_episode *lead = &finding->lead;
    bool one = jsi_rank_set_size(&finding->ranks) == 1;
    const char *it = one ? "it" : "they", *its = one ? "its" : "their", *was = one ? "was" : "were",
               *plural = one ? "" : "s";
    phrase made, place = place_phrase(finding->code.frame);
    char *text = made.text;
    size_t size = sizeof made.text;
    switch (finding->cause) {
    case JSI_CAUSE_SLOW_CODE:
        jsi_print(text, size, "%s %s%s", it, shows_more_work(finding) ? "did more work" : "computed longer",
                  place.text);
        break;
    case JSI_CAUSE_SLOW_CPU: jsi_print(text, size, "%s core%s ran slower", its, plural); break;
    case JSI_CAUSE_CPU_CONTENTION:
        if (was_stolen(lead))
            jsi_print(text, size, "the hypervisor took %s core%s", its, plural);
        else if (lead->rival.pid)
            jsi_print(text, size, "another process, %s, took %s core%s", lead->rival.name, its, plural);
        else
            jsi_print(text, size, "something else took %s core%s", its, plural);
        break;
    case JSI_CAUSE_BLOCKED:
        if (jsi_is_halt(lead))
            jsi_print(text, size, "%s %s stopped, as by SIGSTOP or a debugger", it, was);
        else
            jsi_print(text, size, "%s %s blocked%s", it, was,
                      jsi_cause_lies_in_code(finding) ? place.text : " inside an MPI call");
        break;
    case JSI_CAUSE_MEMORY: jsi_print(text, size, "%s took page faults%s", it, place.text); break;
    case JSI_CAUSE_NETWORK: jsi_print(text, size, "%s messages took longer, with no rank late", its); break;
    case JSI_CAUSE_IMBALANCE: jsi_print(text, size, "%s had more to do than %s peers%s", it, its, place.text); break;
    case JSI_CAUSE_DEVICE: jsi_device_reason(job, finding, text, size); break;
    case JSI_CAUSE_HANG:
        jsi_print(text, size, "the job hung, waiting for %s%s", one ? "it" : "them", place.text);
        break;
    default: jsi_print(text, size, "%s ran slower%s, for no reason that was recorded", it, place.text);
    }
    return made;
}

json_t *jsi_headline(const jsi_job *job, const jsi_finding *finding, const json_t *hosts) {
    const jsi_episode *lead = &finding->lead;
    phrase bursts = {""};
    if (!finding->ranks.count)
        return jsi_json_printf("the job has hung since %s, and no rank stands out", MOMENT(lead->begin_ns));
    if (lead->bursts > 1 && lead->active_ns < 0.7 * jsi_episode_ns(lead))
        jsi_print(bursts.text, sizeof bursts.text, " in %u bursts", lead->bursts);
    return jsi_json_printf("%s%s on %s cost the job %s (%s)%s from %s to %s: %s", thread_phrase(lead).text,
                           ranks_phrase(&finding->ranks).text, hosts_phrase(hosts).text, TIME(finding->lost_ns),
                           SHARE(finding->lost_ns / (double)(job->until_ns - job->from_ns)), bursts.text,
                           MOMENT(lead->begin_ns), MOMENT(lead->end_ns), reason_phrase(job, finding).text);
}

static phrase site_phrase(const jsi_job *job, uint64_t site) {
    phrase made;
    jsi_print(made.text, sizeof made.text, "%.60s%s", jsi_site_function(job, site),
              place_phrase(jsi_site_frame(job, site)).text);
    return made;
}

static void add_excess(const jsi_job *job, const jsi_episode *lead, json_t *lines) {
    const jsi_excess *excess = &lead->excess;
    if (excess->usual_ns > 0 && excess->extra_ns > lead->excess_ns / 2)
        jsi_append(lines, jsi_json_printf("%srank %u spent %s between %s on steps that %s %s", thread_phrase(lead).text,
                                          lead->rank, TIME(excess->usual_ns + excess->extra_ns),
                                          lead->omp_view ? "barriers" : "MPI calls",
                                          lead->standing || lead->borrowed ? "take its peers" : "usually take",
                                          TIME(excess->usual_ns)));
    if (lead->omp_view && lead->site)
        jsi_append(lines, jsi_json_printf("most of the extra time lay before %s", site_phrase(job, lead->site).text));
    else if (lead->from_site)
        jsi_append(lines, jsi_json_printf("most of the extra time lay after %s and before %s",
                                          site_phrase(job, lead->from_site).text, site_phrase(job, lead->site).text));
    else if (lead->site && excess->inside_ns > lead->excess_ns / 2)
        jsi_append(lines, jsi_json_printf("most of the extra time lay in %s", site_phrase(job, lead->site).text));
}

static void add_core_speed(const jsi_episode *lead, json_t *lines) {
    if (lead->figures.probe_ns > 0 && lead->usual_probe_ns > 0)
        jsi_append(lines, jsi_json_printf("a fixed piece of work took %s on its core, against %s %s",
                                          TIME(lead->figures.probe_ns), TIME(lead->usual_probe_ns),
                                          lead->standing ? "on its peers'" : "usually"));
    if (lead->usual_instructions > 0)
        jsi_append(lines, jsi_json_printf("it ran %.2f times the instructions that those steps usually take",
                                          lead->figures.instructions / lead->usual_instructions));
}

static void add_delay(const jsi_episode *lead, json_t *lines) {
    jsi_append(lines, jsi_json_printf("%srank %u was ready to run but not running for %s of %s",
                                      thread_phrase(lead).text, lead->rank,
                                      TIME(lead->figures.delay_ns + lead->figures.steal_ns), TIME(lead->active_ns)));
    if (was_stolen(lead))
        jsi_append(lines, jsi_json_printf("the kernel counted %s of that as steal", TIME(lead->figures.steal_ns)));
    else if (lead->rival.pid)
        jsi_append(lines, jsi_json_printf("%s (pid %u) was seen on its core", lead->rival.name, lead->rival.pid));
}

static void add_sleep(const jsi_episode *lead, json_t *lines) {
    jsi_append(lines, jsi_json_printf("rank %u was asleep for %s of %s, and read and wrote %s", lead->rank,
                                      TIME(lead->figures.asleep_ns), TIME(lead->active_ns),
                                      jsi_size_label(lead->figures.io_bytes).text));
    if (jsi_is_halt(lead)) jsi_append(lines, json_string("the recorder's own thread in that process stood still too"));
}

static void add_sign(const jsi_episode *lead, json_t *lines) {
    const jsi_stretch *figures = &lead->figures;
    switch (lead->sign) {
    case JSI_SIGN_DELAY: add_delay(lead, lines); break;
    case JSI_SIGN_SLEEP:
    case JSI_SIGN_STOPPED: add_sleep(lead, lines); break;
    case JSI_SIGN_PAGES:
        jsi_append(lines, jsi_json_printf("it took %.0f page faults, and spent %s in the kernel", figures->faults,
                                          TIME(figures->system_ns)));
        break;
    case JSI_SIGN_TRANSFER:
        jsi_append(lines, jsi_json_printf("rank %u's calls took %s longer than any rank's lateness explains, with "
                                          "messages of the usual sizes",
                                          lead->rank, TIME(lead->excess.by_sign[JSI_SIGN_TRANSFER])));
        break;
    default:
        if (lead->observed >> JSI_MAIN_CPU_NS & 1)
            jsi_append(lines, jsi_json_printf("it was on its core for %s of the time",
                                              SHARE(figures->cpu_ns / lead->active_ns)));
        add_core_speed(lead, lines);
    }
    if (figures->major_faults > 0 && (lead->sign == JSI_SIGN_SLEEP || lead->sign == JSI_SIGN_PAGES))
        jsi_append(lines, jsi_json_printf("%.0f page faults had to wait for a disk", figures->major_faults));
}

static void add_code(const jsi_finding *finding, json_t *lines) {
    const jsi_blamed_code *code = &finding->code;
    if (code->frame && isnan(code->usual_share))
        jsi_append(lines, jsi_json_printf("%s of %.0f samples were in %s", SHARE(code->share), code->samples,
                                          code->frame->function));
    else if (code->frame)
        jsi_append(lines, jsi_json_printf("%s of %.0f samples were in %s, against %s usually", SHARE(code->share),
                                          code->samples, code->frame->function, SHARE(code->usual_share)));
    else if (jsi_cause_lies_in_code(finding))
        jsi_append(lines, json_string(code->samples > 0 ? "its samples single out no function"
                                                        : "no samples were taken of it"));
}

json_t *jsi_evidence(const jsi_job *job, const jsi_finding *finding) {
    json_t *lines = json_array();
    if (finding->cause == JSI_CAUSE_HANG) {
        jsi_append(lines,
                   jsi_json_printf("no rank finished a call in the last %s of the data", TIME(finding->lost_ns)));
        if (finding->lead.site)
            jsi_append(lines, jsi_json_printf("rank %u stands in %s", finding->lead.rank,
                                              site_phrase(job, finding->lead.site).text));
        if (finding->delayed.count)
            jsi_append(lines, jsi_json_printf("in calls, and waiting: %s", ranks_phrase(&finding->delayed).text));
        return lines;
    }
    add_excess(job, &finding->lead, lines);
    if (finding->cause == JSI_CAUSE_DEVICE)
        jsi_add_device_evidence(job, &finding->lead, lines);
    else
        add_sign(&finding->lead, lines);
    add_code(finding, lines);
    if (finding->cause == JSI_CAUSE_SLOW_CODE && !shows_more_work(finding))
        jsi_append(lines,
                   json_string("no new code was seen, so this is more work in the same code, or a neighbour that "
                               "took memory bandwidth; --events=PAPI_TOT_INS tells them apart"));
    if (finding->delayed.count && finding->others_waited_ns > 0)
        jsi_append(lines, jsi_json_printf("%s waited for it, typically %s", ranks_phrase(&finding->delayed).text,
                                          TIME(JSI_MIN(finding->others_waited_ns, finding->lead.own_loss_ns))));
    double others_share = 1 - (double)jsi_rank_set_size(&finding->ranks) / job->rank_count;
    if (finding->cause == JSI_CAUSE_IMBALANCE && !finding->lead.omp_view)
        jsi_append(lines,
                   jsi_json_printf("if all ranks shared the extra work, the job would get back about %s of the %s",
                                   TIME(others_share * finding->lost_ns), TIME(finding->lost_ns)));
    return lines;
}

json_t *jsi_advice(const jsi_finding *finding) {
    if (jsi_is_halt(&finding->lead))
        return json_string(
            "Find what stopped the process: a signal, a debugger, a batch system that suspends jobs, or a "
            "paused virtual machine.");
    if (!jsi_cause_lies_in_code(finding) || finding->code.samples > 0 || finding->cause == JSI_CAUSE_HANG)
        return json_string(causes[finding->cause].advice);
    return jsi_json_printf("%s To see the code, run again with --sample-ranks=%u.", causes[finding->cause].advice,
                           finding->lead.rank);
}

static void add_coverage(const jsi_peers *peers, json_t *lines) {
    static const struct {
        jsi_metric figure;
        const char *blind_spot;
    } figures[] = {{JSI_MAIN_CPU_NS, "CPU time, so blocking cannot be told from working"},
                   {JSI_RUN_DELAY_NS, "run-queue delay, so a core taken by another process is not recognised"},
                   {JSI_MINOR_FAULTS, "page faults"}};
    if (peers->compared_ns > 0)
        jsi_append(lines,
                   jsi_json_printf("%s of the computing recurs between MPI calls, and was compared with its usual time",
                                   SHARE(peers->compared_ns / peers->computing_ns)));
    else
        jsi_append(
            lines,
            json_string("no computing recurs between MPI calls, so of a whole rank only a taken core could be found"));
    for (size_t i = 0; i < JSI_COUNT(figures); i++)
        if (!(peers->observed >> figures[i].figure & 1))
            jsi_append(lines, jsi_json_printf("not observed: %s", figures[i].blind_spot));
    if (peers->ranks_with_instructions)
        jsi_append(lines, json_string("slow cores were told from more work by counting instructions"));
    else if (peers->ranks_with_probe < peers->rank_count)
        jsi_append(lines, jsi_json_printf("not observed: the speed of the core, on %u of %u ranks",
                                          peers->rank_count - peers->ranks_with_probe, peers->rank_count));
    if (!peers->all_ranks)
        jsi_append(lines, json_string("not all ranks were read, so slow messages cannot be told from late ranks"));
    if (peers->crowded_ranks)
        jsi_append(lines,
                   jsi_json_printf(
                       "%u of %u ranks share cores with others of the job, and their turns were not counted as faults",
                       peers->crowded_ranks, peers->rank_count));
}

/* The longest time in which most ranks did clearly more work in the same steps. */
static void add_phase(const jsi_peers *peers, json_t *lines) {
    const double least_share = 0.2, least_ns = 0.5e9;
    size_t longest = 0, longest_end = 0;
    for (size_t bin = 0, run = 0; bin < peers->bins; bin++) {
        run = jsi_all_peers_common(peers, bin) >= least_share ? run + 1 : 0;
        if (run > longest) longest_end = bin + 1;
        longest = JSI_MAX(longest, run);
    }
    double length_ns = (double)longest * peers->bin_ns, end_ns = peers->begin_ns + (double)longest_end * peers->bin_ns;
    if (length_ns >= least_ns)
        jsi_append(
            lines,
            jsi_json_printf(
                "from %s to %s most ranks took longer over the same steps, which was taken for a phase of the program",
                MOMENT(JSI_MAX(end_ns - length_ns, 0)), MOMENT(end_ns)));
}

json_t *jsi_observations(const jsi_peers *peers, const jsi_findings *findings) {
    json_t *lines = json_array();
    add_coverage(peers, lines);
    add_phase(peers, lines);
    for (size_t i = 0; i < JSI_MIN(findings->routines.count, MAX_NAMED_ROUTINES); i++) {
        const jsi_episode *lead = &findings->routines.items[i].lead;
        jsi_append(lines,
                   jsi_json_printf(
                       "from %s to %s most ranks at once took %s longer, which was taken for a checkpoint or a phase",
                       MOMENT(lead->begin_ns), MOMENT(lead->end_ns), TIME(lead->excess_ns)));
    }
    if (findings->left_out)
        jsi_append(lines,
                   jsi_json_printf("%zu lesser slow spells of single ranks were not followed up", findings->left_out));
    return lines;
}
