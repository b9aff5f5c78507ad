/* The words for anomalies. */
#include "report/diagnosis/statement.h"
#include "report/view/devices.h"

#define ADD(...) JSI_ADD_LINE(job, *lines, __VA_ARGS__)

static const struct {
    const char *name, *advice;
} causes[JSI_CAUSES] = {
    [JSI_CAUSE_SLOW_CODE] = {"slow_code", "Find what gave these ranks more to do at that time: their share of the "
                                          "input, a slower branch, more iterations."},
    [JSI_CAUSE_SLOW_CPU] = {"slow_cpu", "Ask the administrator about the host: frequency scaling, heat, or a neighbour "
                                        "on the same hardware. If it recurs, keep the job off that host."},
    [JSI_CAUSE_CPU_CONTENTION] =
        {"cpu_contention",
         "Ask for the host to yourself, or have the other process moved to cores that the job does not use."},
    [JSI_CAUSE_BLOCKED] = {"blocked", "Find what it waited for: the file system at that time, a lock, a sleep or a "
                                      "stop signal. I/O can be buffered or taken out of the step."},
    [JSI_CAUSE_MEMORY] = {"memory", "Keep and reuse large buffers instead of allocating them in each step, and check "
                                    "that the host has enough memory not to swap."},
    [JSI_CAUSE_NETWORK] = {"network", "Ask the administrator about these hosts' links and other jobs' traffic at that "
                                      "time. `jsireport comm` shows who talks to whom."},
    [JSI_CAUSE_BACKLOG] = {"backlog", "Receive messages soon after they are sent, and complete or cancel each receive "
                                      "that is posted. What must wait can have a communicator of its own."},
    [JSI_CAUSE_CPU_QUOTA] =
        {"cpu_quota", "Raise the CPU limit of the job or its container, or run fewer ranks and threads under it."},
    [JSI_CAUSE_IMBALANCE] = {"imbalance", "Share the work more evenly."},
    [JSI_CAUSE_DEVICE] = {"device", "Check the device's clocks, temperature and other users at that time, and whether "
                                    "the kernel's arguments gave it more work. `jsireport kernels` shows the rest."},
    [JSI_CAUSE_HANG] = {"hang", "`jsireport status` shows where each rank stands, and whom it waits for."},
    [JSI_CAUSE_UNKNOWN] = {"unknown",
                           "What tells the causes apart was not recorded. Compare the host's own logs with the time."},
};

static bool is_of_thread(const jsi_episode *lead) { return lead->thread != JSI_WHOLE_RANK; }
static jsi_cell thread_of(const jsi_episode *lead) {
    return is_of_thread(lead) ? jsi_phrase("thread %d of ", lead->thread) : jsi_as_text("");
}
static bool was_stolen(const jsi_episode *lead) { return lead->metrics.steal_ns > lead->metrics.delay_ns; }
static bool was_interrupted(const jsi_episode *lead) {
    return was_stolen(lead) && 2 * lead->metrics.interrupt_ns > lead->metrics.steal_ns;
}

static bool was_throttled(const jsi_health *health) { return 2 * health->throttled_ns > health->read_ns; }

/* The same code for longer may be more work, or the same work with less memory bandwidth. */
static bool shows_more_work(const jsi_finding *finding) {
    return finding->lead.baseline_instructions > 0 || finding->code.is_new;
}

static bool mostly_slept(const jsi_episode *lead) {
    return 2 * lead->metrics.asleep_ns > lead->excess.baseline_ns + lead->excess.extra_ns;
}

static jsi_cell taker_of(const jsi_episode *lead) {
    if (was_interrupted(lead)) return jsi_as_text("interrupts");
    /* Only a run that counted interrupts can tell the two apart. */
    if (was_stolen(lead))
        return jsi_as_text(lead->metrics.interrupt_ns > 0 ? "the hypervisor" : "the hypervisor or interrupts");
    return lead->competitor.pid ? jsi_phrase("another process, %s,", lead->competitor.name)
                                : jsi_as_text("something else");
}

static jsi_cell reason_of(const jsi_job *job, const jsi_finding *finding) {
    const jsi_episode *lead = &finding->lead;
    bool one = jsi_rank_set_size(&finding->ranks) == 1;
    const char *it = one ? "it" : "they", *its = one ? "its" : "their", *was = one ? "was" : "were",
               *s = one ? "" : "s";
    const char *turns = jsi_shows(lead, JSI_IN_TURNS) && !one ? " in turns" : "";
    jsi_cell place = jsi_as_place(finding->code.frame);
    if (finding->is_standstill)
        return jsi_phrase("the job %s, waiting for %s%s", finding->cause == JSI_CAUSE_HANG ? "hung" : "stalled",
                          one ? "it" : "them", place.text);
    switch (finding->cause) {
    case JSI_CAUSE_SLOW_CODE:
        return jsi_phrase("%s %s%s%s", it, shows_more_work(finding) ? "did more work" : "computed longer", turns,
                          place.text);
    case JSI_CAUSE_SLOW_CPU: return jsi_phrase("%s core%s ran slower", its, s);
    case JSI_CAUSE_CPU_CONTENTION: return jsi_phrase("%s took %s core%s", taker_of(lead).text, its, s);
    case JSI_CAUSE_CPU_QUOTA: return jsi_phrase("%s control group had used up its CPU quota", its);
    case JSI_CAUSE_BLOCKED:
        if (jsi_is_halt(lead)) return jsi_phrase("%s %s stopped, as by SIGSTOP or a debugger", it, was);
        return jsi_phrase("%s %s blocked%s%s%s%s", it, was, turns, finding->file ? " on " : "",
                          finding->file ? finding->file : "", jsi_lies_in_code(lead) ? place.text : " inside a call");
    case JSI_CAUSE_MEMORY: return jsi_phrase("%s waited for the kernel to supply memory%s", it, place.text);
    case JSI_CAUSE_NETWORK: return jsi_phrase("%s messages took longer, with no rank late", its);
    case JSI_CAUSE_BACKLOG:
        return jsi_phrase("%s calls had to search through %s%s", its,
                          lead->backlog > 0 ? "messages that were not yet received"
                                            : "receives that were never matched",
                          finding->source.call ? jsi_phrase(", from %s", SITE(finding->source)).text : "");
    case JSI_CAUSE_IMBALANCE:
        return jsi_phrase("%s %s than %s peers%s", it, mostly_slept(lead) ? "slept longer" : "had more to do", its,
                          place.text);
    case JSI_CAUSE_DEVICE:
        if (lead->device.baseline_mhz > 0)
            return jsi_phrase("%s %s held down by %s",
                              one ? jsi_job_text(job, lead->device.device_name) : "their devices", was,
                              jsi_as_throttling(finding->health.throttle_reasons).text);
        if (!lead->device.kernel) return jsi_phrase("%s waited longer for %s device%s", it, its, s);
        return jsi_phrase(
            "kernel %s took %.1f times as long on %s%s", FUNCTION(jsi_job_text(job, lead->device.kernel)),
            lead->device.launch_ns / lead->device.baseline_ns, jsi_job_text(job, lead->device.device_name),
            was_throttled(&finding->health)
                ? jsi_phrase(", held down by %s", jsi_as_throttling(finding->health.throttle_reasons).text).text
                : "");
    default:
        if (lead->symptom == JSI_SYMPTOM_TRANSFER)
            return jsi_phrase("%s calls took longer, for no reason that was recorded", its);
        return jsi_phrase("%s ran slower%s, for no reason that was recorded", it, place.text);
    }
}

static const char *headline_of(const jsi_job *job, const jsi_finding *finding, const jsi_statement *statement) {
    const jsi_episode *lead = &finding->lead;
    if (!finding->ranks.count)
        return jsi_sentence(job, "the job has hung since %s, and no rank stands out", MOMENT(lead->begin_ns));
    bool in_bursts = lead->bursts > 1 && lead->active_ns < JSI_COINCIDING_SHARE * jsi_episode_ns(lead);
    return jsi_sentence(
        job, "%s%s cost the job %s%s%s from %s to %s: %s%s%s", thread_of(lead).text, jsi_who(job, statement),
        jsi_shows(lead, JSI_BOUND) ? "up to " : "", jsi_as_loss(job, finding->lost_ns).text,
        in_bursts ? jsi_phrase(" in %u bursts", lead->bursts).text : "", MOMENT(lead->begin_ns), MOMENT(lead->end_ns),
        reason_of(job, finding).text, jsi_in_region(&finding->code).text,
        jsi_shows(lead, JSI_LIKE_A_ROUTINE) && !finding->code.is_new ? "; this may be a new phase of the program" : "");
}

static void add_excess(const jsi_job *job, const jsi_episode *lead, jsi_lines *lines) {
    const jsi_excess *excess = &lead->excess;
    jsi_cell site = jsi_as_site(jsi_site_named(job, lead->site));
    if (excess->baseline_ns > 0 && excess->extra_ns > lead->excess_ns / 2)
        ADD("%s%s spent %s between %s on steps that %s %s", thread_of(lead).text,
            jsi_shows(lead, JSI_IN_TURNS) ? "they" : jsi_phrase("rank %u", lead->rank).text,
            TIME(excess->baseline_ns + excess->extra_ns),
            is_of_thread(lead)  ? "barriers"
            : jsi_uses_mpi(job) ? "MPI calls"
                                : "collectives",
            jsi_shows(lead, JSI_PERSISTENT | JSI_PEERS_BASELINE) ? "take its peers" : "otherwise take",
            TIME(excess->baseline_ns));
    if (is_of_thread(lead) && lead->site)
        ADD("most of the extra time lay before %s", site.text);
    else if (lead->from_site)
        ADD("most of the extra time lay after %s and before %s", SITE(jsi_site_named(job, lead->from_site)), site.text);
    else if (lead->site && excess->inside_ns > lead->excess_ns / 2)
        ADD("most of the extra time lay in %s", site.text);
}

static void add_delay(const jsi_job *job, const jsi_finding *finding, jsi_lines *lines) {
    const jsi_episode *lead = &finding->lead;
    const jsi_interval *sum = &lead->metrics;
    ADD("%srank %u was ready to run but not running for %s of %s", thread_of(lead).text, lead->rank,
        TIME(jsi_off_core_ns(sum)), TIME(lead->active_ns));
    if (finding->cause == JSI_CAUSE_CPU_QUOTA)
        ADD("its control group was throttled for %s of that", TIME(sum->throttled_ns));
    else if (was_stolen(lead))
        ADD("the kernel counted %s of that as %s", TIME(was_interrupted(lead) ? sum->interrupt_ns : sum->steal_ns),
            was_interrupted(lead) ? "interrupts" : "steal");
    else if (lead->competitor.pid)
        ADD("%s (pid %u) was seen on its core", lead->competitor.name, lead->competitor.pid);
}

static void add_work(const jsi_job *job, const jsi_episode *lead, jsi_lines *lines) {
    const jsi_interval *sum = &lead->metrics;
    if (sum->cpu_ns > 0) ADD("it was on its core for %s of the time", SHARE(fmin(sum->cpu_ns / lead->active_ns, 1)));
    if (sum->probe_ns > 0 && lead->baseline_probe_ns > 0)
        ADD("a fixed piece of work took %s on its core, against %s %s", TIME(sum->probe_ns),
            TIME(lead->baseline_probe_ns), jsi_shows(lead, JSI_PERSISTENT) ? "on its peers'" : "otherwise");
    if (lead->baseline_instructions > 0)
        ADD("it ran %.2f times the instructions that those steps otherwise take",
            sum->instructions / lead->baseline_instructions);
}

static void add_symptom(const jsi_job *job, const jsi_finding *finding, jsi_lines *lines) {
    const jsi_episode *lead = &finding->lead;
    const jsi_interval *sum = &lead->metrics;
    switch (jsi_shows(lead, JSI_MOSTLY_ASLEEP) && lead->symptom == JSI_SYMPTOM_COMMON ? JSI_SYMPTOM_SLEEP
                                                                                      : lead->symptom) {
    case JSI_SYMPTOM_DELAY: add_delay(job, finding, lines); break;
    case JSI_SYMPTOM_SLEEP:
    case JSI_SYMPTOM_STOPPED:
        ADD("rank %u was asleep for %s of %s, and read and wrote %s", lead->rank, TIME(sum->asleep_ns),
            TIME(lead->active_ns), SIZE(sum->io_bytes));
        break;
    case JSI_SYMPTOM_PAGES:
        ADD("it had %s, and spent %s in the kernel", COUNTED(sum->faults, "page fault"), TIME(sum->system_ns));
        break;
    case JSI_SYMPTOM_TRANSFER:
        if (finding->cause == JSI_CAUSE_BACKLOG)
            ADD("rank %u spent %s in calls that receive small messages, with no rank late", lead->rank,
                TIME(lead->excess_ns));
        else
            ADD("rank %u's calls took %s longer than any rank's lateness explains, with messages of the same sizes",
                lead->rank, TIME(lead->excess.by_symptom[JSI_SYMPTOM_TRANSFER]));
        break;
    default: add_work(job, lead, lines);
    }
    if (jsi_is_halt(lead)) ADD("the recorder's own thread in that process stood still too");
    if (sum->major_faults > 0 && (lead->symptom == JSI_SYMPTOM_SLEEP || lead->symptom == JSI_SYMPTOM_PAGES))
        ADD("%s had to wait for a disk", COUNTED(sum->major_faults, "page fault"));
    if (finding->file)
        ADD("its time in files went mostly to %s%s%s", finding->file, finding->mount ? ", on " : "",
            finding->mount ? finding->mount : "");
    if (finding->cause == JSI_CAUSE_BACKLOG)
        ADD("the job had made up to %s more %s", COUNT(fabs(lead->backlog)),
            lead->backlog > 0 ? "sends than receives" : "receives than sends");
    if (finding->source.call) ADD("about as many were made by %s", SITE(finding->source));
}

static void add_device(const jsi_job *job, const jsi_finding *finding, jsi_lines *lines) {
    const jsi_episode *lead = &finding->lead;
    const jsi_device_evidence *device = &lead->device;
    const jsi_health *health = &finding->health;
    if (!device->device_name && !jsi_has_devices(job))
        ADD("its kernels were not recorded; jsirun --gpu tells a slow device from more work and from slow collectives");
    else if (device->kernel)
        ADD("%.0f launches of %s in one shape took %s each on %s, against %s %s", device->launches,
            jsi_job_text(job, device->kernel), TIME(device->launch_ns), jsi_job_text(job, device->device_name),
            TIME(device->baseline_ns), jsi_shows(lead, JSI_PERSISTENT) ? "on other devices" : "otherwise");
    else if (!device->device_name)
        ADD("no recurring kernel ran slower, so it was more launches, larger ones, transfers, or another user of the "
            "device");
    if (health->read_ns > 0)
        ADD("the device ran at %s of %s MHz, at up to %s C and with %s W, and %s", COUNT(round(health->clock_mhz)),
            COUNT(health->highest_clock_mhz), COUNT(health->temperature_c), COUNT(round(health->power_w)),
            health->throttle_reasons
                ? jsi_phrase("for %s of the time it was held down by %s", SHARE(health->throttled_ns / health->read_ns),
                             jsi_as_throttling(health->throttle_reasons).text)
                      .text
                : "nothing held it down");
    if (device->baseline_mhz > 0)
        ADD("%s %s MHz", jsi_shows(lead, JSI_PERSISTENT) ? "it should run at about" : "at other times it ran at",
            COUNT(round(device->baseline_mhz)));
    if (jsi_shows(lead, JSI_BOUND))
        ADD("the cost comes from the clock alone; it is less where kernels wait for memory, or the job not for them");
    if (device->waited_ns > 0)
        ADD("rank %u waited %s longer for its device than those steps otherwise do", lead->rank,
            TIME(device->waited_ns));
}

/* What the data only hint at. */
static void add_hints(const jsi_job *job, const jsi_finding *finding, jsi_lines *lines) {
    const jsi_episode *lead = &finding->lead;
    bool same_code =
        (finding->cause == JSI_CAUSE_SLOW_CODE || finding->cause == JSI_CAUSE_IMBALANCE) && !shows_more_work(finding);
    bool far_slower = lead->excess.baseline_ns > 0 && lead->excess.extra_ns > lead->excess.baseline_ns;
    bool was_compared = finding->code.samples >= JSI_MIN_SAMPLES && !isnan(finding->code.baseline_share);
    if (same_code && finding->cause == JSI_CAUSE_SLOW_CODE)
        ADD("%s more work in the same code, or a neighbour that took memory bandwidth%s",
            was_compared ? "no new code was seen, so this is" : "with no stacks to compare, this may be new code,",
            jsi_job_counter(job, 0) ? "" : "; --events=PAPI_TOT_INS tells them apart");
    if (same_code && far_slower && !mostly_slept(lead))
        ADD("the same code at under half its speed can also mean subnormal numbers, which flushing to zero "
            "(-ffast-math, -ftz) would cure");
    if (finding->cause == JSI_CAUSE_SLOW_CPU && lead->baseline_instructions > 0 &&
        jsi_probe_slowdown(lead) < JSI_NOISE_SHARE)
        ADD("the same instructions took longer on a core as quick as ever: check for a neighbour that is bound by "
            "memory, and for subnormal numbers");
}

static void add_waiting(const jsi_job *job, const jsi_finding *finding, jsi_lines *lines) {
    if (finding->delayed.count && finding->others_waited_ns > 0)
        ADD("%s waited for it, typically %s", RANKS(finding->delayed),
            TIME(fmin(finding->others_waited_ns, finding->lead.own_loss_ns)));
    double others_share = 1 - (double)jsi_rank_set_size(&finding->ranks) / job->rank_count;
    if (finding->cause == JSI_CAUSE_IMBALANCE && !is_of_thread(&finding->lead))
        ADD("if all ranks shared the extra work, the job would get back about %s of the %s",
            TIME(others_share * finding->lost_ns), TIME(finding->lost_ns));
}

static void add_standstill(const jsi_job *job, const jsi_finding *finding, jsi_lines *lines) {
    ADD("no rank finished a step in the last %s of the data", TIME(finding->lost_ns));
    if (finding->lead.site)
        ADD("rank %u stands in %s", finding->lead.rank, SITE(jsi_site_named(job, finding->lead.site)));
    if (finding->delayed.count) ADD("waiting: %s", RANKS(finding->delayed));
}

static const char *advice_on(const jsi_job *job, const jsi_finding *finding) {
    const jsi_episode *lead = &finding->lead;
    if (finding->is_standstill) return causes[JSI_CAUSE_HANG].advice;
    if (finding->cause == JSI_CAUSE_DEVICE && was_throttled(&finding->health))
        return "Give the administrator the device's UUID, so that its cooling, power supply and limits are checked.";
    if (jsi_is_halt(lead))
        return "Find what stopped the process: a signal, a debugger, a batch system that suspends jobs, or a paused "
               "virtual machine.";
    if (finding->cause == JSI_CAUSE_SLOW_CPU &&
        finding->lost_ns < JSI_MAJOR_SHARE * (double)(job->until_ns - job->from_ns))
        return "Cores of a shared or virtual host vary by this much. Nothing needs doing unless it grows.";
    if (finding->cause == JSI_CAUSE_CPU_CONTENTION && was_stolen(lead))
        return was_interrupted(lead)
                   ? "Ask the administrator to steer interrupts to cores that jobs do not use."
                   : "Ask the provider or administrator for cores that no other virtual machine shares.";
    if (finding->cause == JSI_CAUSE_UNKNOWN && lead->symptom == JSI_SYMPTOM_TRANSFER)
        return "Its messages stay on one host, so it was not the network. A trace made with jsirun --full, read with "
               "`jsireport waits`, would tell short delays of other ranks from slow copying.";
    if (jsi_shows(lead, JSI_LIKE_A_ROUTINE))
        return jsi_sentence(job,
                            "If the program is meant to do more from %s on, nothing is wrong. If not, look at what its "
                            "ranks share: the input, the file system, and their hosts' memory and clocks.",
                            MOMENT(lead->begin_ns));
    if (finding->cause == JSI_CAUSE_IMBALANCE && finding->code.samples > 0)
        return jsi_sentence(job, "%s `jsireport hotspots --ranks=%u` shows where that rank's time goes.",
                            causes[finding->cause].advice, lead->rank);
    return causes[finding->cause].advice;
}

jsi_statement jsi_word_anomaly(const jsi_job *job, const jsi_finding *finding) {
    jsi_statement made = jsi_begin_statement(job, causes[finding->cause].name, finding->ranks, finding->lost_ns);
    made.headline = headline_of(job, finding, &made);
    made.advice = advice_on(job, finding);
    if (finding->is_standstill) return add_standstill(job, finding, &made.evidence), made;
    if (!(finding->lead.device.baseline_mhz > 0)) add_excess(job, &finding->lead, &made.evidence);
    if (finding->cause == JSI_CAUSE_DEVICE)
        add_device(job, finding, &made.evidence);
    else
        add_symptom(job, finding, &made.evidence);
    if (jsi_lies_in_code(&finding->lead) && finding->cause != JSI_CAUSE_SLOW_CPU)
        jsi_add_code_words(job, &finding->code, finding->lead.rank, &made);
    add_hints(job, finding, &made.evidence);
    add_waiting(job, finding, &made.evidence);
    return made;
}

json_t *jsi_anomaly_fields(const jsi_job *job, const jsi_finding *finding) {
    const jsi_episode *lead = &finding->lead;
    jsi_statement words = jsi_word_anomaly(job, finding);
    json_t *out = JSI_OBJECT(&words, ranks, hosts);
    JSI_PUT(out, "start_ns", lead->begin_ns);
    JSI_FIELDS(out, lead, end_ns);
    JSI_PUT(out, "cause", words.kind);
    JSI_FIELDS(out, finding, lost_ns);
    JSI_PUT(out, "frame",
            finding->cause == JSI_CAUSE_SLOW_CPU ? NULL
            : finding->source.call               ? finding->source.frame
                                                 : finding->code.frame);
    JSI_FIELDS(out, lead, thread);
    JSI_PUT(out, "region", jsi_json_location(is_of_thread(lead) ? jsi_site_frame(job, lead->site) : NULL));
    if (finding->cause == JSI_CAUSE_DEVICE) {
        const char *kernel = lead->device.kernel ? jsi_job_text(job, lead->device.kernel) : NULL;
        JSI_PUT(out, "kernel", kernel);
        JSI_PUT(out, "device", lead->device.device_name ? jsi_job_text(job, lead->device.device_name) : NULL);
        JSI_PUT(out, "throttle_reasons", jsi_throttle_names(job, finding->health.throttle_reasons));
        JSI_PUT(out, "function", kernel);
        JSI_PUT(out, "location", jsi_json_location(kernel ? jsi_program_frame(job, lead->device.path) : NULL));
    }
    JSI_PUT(out, "rival",
            finding->cause == JSI_CAUSE_CPU_CONTENTION && lead->competitor.pid ? lead->competitor.name : NULL);
    JSI_FIELDS(out, lead, bursts);
    JSI_PUT(out, "delayed_ranks", finding->delayed);
    JSI_FIELDS(out, &words, headline, evidence, advice);
    JSI_FIELDS(out, finding, file, mount);
    JSI_PUT(out, "named_region", finding->code.region);
    return out;
}
