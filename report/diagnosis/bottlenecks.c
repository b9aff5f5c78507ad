/* The words for bottlenecks. */
#include "report/diagnosis/placement.h"
#include "report/diagnosis/statement.h"

#define ADD(...) JSI_ADD_LINE(job, out->evidence, __VA_ARGS__)

/* Adds the evidence and the advice, and returns what the ranks did. */
typedef jsi_cell wording(const jsi_job *job, const jsi_bottleneck *found, jsi_statement *out);

static jsi_cell shared_cpus(const jsi_job *job, const jsi_bottleneck *found, jsi_statement *out) {
    const jsi_rank_totals *rank = found->worst;
    jsi_rank_set cpus = jsi_cpus_of(job, rank);
    ADD("rank %u has %s and may run on CPU%s %s%s", rank->rank, COUNTED(jsi_working_threads(rank), "working thread"),
        PLURAL(found->place.cpu_count), jsi_as_ranges(&cpus).text,
        rank->host_cpus ? jsi_phrase(", of the %u that the job has on its host", rank->host_cpus).text : "");
    ADD("it was ready to run but not running for %s of %s", TIME(found->worst_ns), TIME(rank->wall_ns));
    if (found->spin_share >= JSI_NOISE_SHARE)
        ADD("threads spent %s of their CPU time waiting for each other", SHARE(found->spin_share));
    if (jsi_total_mpi_ns(rank) >= JSI_MAJOR_SHARE * (double)rank->wall_ns)
        ADD("it spent %s in calls, where it waits for ranks that have no CPU", TIME(jsi_total_mpi_ns(rank)));
    out->advice = jsi_placement_advice(job, &found->place);
    return jsi_phrase("%.0f of the job's own threads take turns on %s", found->place.threads,
                      COUNTED(found->place.cpu_count, "CPU"));
}

static jsi_cell cpu_quota(const jsi_job *job, const jsi_bottleneck *found, jsi_statement *out) {
    ADD("the control group of rank %u was throttled for %s of %s", found->worst->rank, TIME(found->worst_ns),
        TIME(found->worst->wall_ns));
    if (found->worst->quota_millicpus) ADD("its quota is %g CPUs", found->worst->quota_millicpus / 1000.0);
    out->advice = jsi_sentence(
        job,
        "Raise the limit to a CPU for each rank and thread (`docker run --cpus`, `limits.cpu` in Kubernetes, "
        "`CPUQuota=` in systemd), or start fewer%s.",
        jsi_working_threads(found->worst) > 1 ? jsi_phrase(": %s", jsi_thread_setting(job, 1).text).text : " ranks");
    return jsi_as_text("a CPU quota throttles the job");
}

static jsi_cell serial_work(const jsi_job *job, const jsi_bottleneck *found, jsi_statement *out) {
    ADD("rank %u spent %s on work that the other ranks do not have, before %s", found->worst->rank,
        TIME(found->worst_ns), SITE(found->site));
    if (found->worst->parts.asleep_ns > found->worst_ns / 2)
        ADD("it was asleep for %s, so it may itself wait, as for input or a data loader",
            TIME(found->worst->parts.asleep_ns));
    out->advice = "Share that work among the ranks, do it less often, or let the others go on meanwhile. More ranks "
                  "will not shorten it.";
    return jsi_as_text("the other ranks wait, step after step, for serial work");
}

static jsi_cell file_io(const jsi_job *job, const jsi_bottleneck *found, jsi_statement *out) {
    const jsi_file *file = &found->file;
    const uint64_t *counts = file->sums.counts, *times_ns = file->sums.times_ns;
    uint64_t accesses = counts[JSI_FILE_READ] + counts[JSI_FILE_WRITE];
    double bytes = (double)(file->sums.bytes[JSI_FILE_READ] + file->sums.bytes[JSI_FILE_WRITE]);
    ADD("rank %u spent %s of %s in calls on files", found->worst->rank, TIME(found->worst_ns),
        TIME(found->worst->wall_ns));
    if (file->path)
        ADD("%s of that went to %s%s%s: %s and %s%s, %s and %s", TIME(file->time_ns), file->path,
            file->mount ? ", on " : "", file->mount ? file->mount : "", COUNTED(counts[JSI_FILE_READ], "read"),
            COUNTED(counts[JSI_FILE_WRITE], "write"),
            accesses ? jsi_phrase(" of %s on average", SIZE(bytes / (double)accesses)).text : "",
            COUNTED(counts[JSI_FILE_OPEN], "open"), COUNTED(counts[JSI_FILE_SYNC], "sync"));
    const char *step =
        2 * (double)times_ns[JSI_FILE_SYNC] > file->time_ns
            ? "Sync once, at the end or at a checkpoint, and not after each write."
        : 2 * (double)(times_ns[JSI_FILE_OPEN] + times_ns[JSI_FILE_STAT]) > file->time_ns
            ? "Keep files open between steps, and use fewer of them."
        : bytes < JSI_PAGE_BYTES * JSI_MANY * (double)accesses
            ? "Read and write in larger pieces: gather them in a buffer of a megabyte or more."
            : "Read and write less or less often, overlap it with computing, or use a faster file system.";
    out->advice = jsi_sentence(job, "%s `jsireport io` shows each file.", step);
    return jsi_phrase("the time goes to %s", file->path ? file->path : "files");
}

static jsi_cell page_faults(const jsi_job *job, const jsi_bottleneck *found, jsi_statement *out) {
    const jsi_rank_totals *rank = found->worst;
    bool swaps = jsi_total(rank, JSI_MAJOR_FAULTS) > JSI_POOLED_FAULTS;
    ADD("rank %u had %s and spent %s in the kernel, though it never held more than %s", rank->rank,
        COUNTED(jsi_total(rank, JSI_MINOR_FAULTS), "page fault"), TIME(jsi_total(rank, JSI_SYSTEM_NS)),
        SIZE(jsi_total(rank, JSI_RESIDENT_BYTES)));
    if (swaps) ADD("%s had to wait for a disk", COUNTED(jsi_total(rank, JSI_MAJOR_FAULTS), "page fault"));
    out->advice = swaps
                      ? "Ask for more memory, or put fewer ranks on a host."
                      : "Keep and reuse large buffers instead of allocating them in each step. With glibc's malloc, "
                        "MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=4000000000 does that with no change to the program.";
    return jsi_as_text("the kernel has to supply the same memory again and again");
}

static jsi_cell small_messages(const jsi_job *job, const jsi_bottleneck *found, jsi_statement *out) {
    ADD("rank %u spent %s of %s in calls that move under %s and wait for no late rank", found->worst->rank,
        TIME(found->worst_ns), TIME(found->worst->wall_ns), SIZE(JSI_SMALL_MESSAGE_BYTES));
    if (found->site.call)
        ADD("the costliest is %s, with %s calls a second on each rank and %s each", SITE(found->site),
            COUNT(found->calls_per_s), SIZE(found->bytes_per_call));
    out->advice = "Pack them into fewer calls: one message or reduction of many values takes about as long as one of a "
                  "single value. `jsireport comm` shows each call site.";
    return jsi_as_text("the time goes to many small messages");
}

static jsi_cell slowing_down(const jsi_job *job, const jsi_bottleneck *found, jsi_statement *out) {
    double span_ns = (double)(job->until_ns - job->from_ns);
    ADD("on rank %u the steps of each quarter of the run took longer than those of the one before, and the last ones "
        "%.1f times as long as the first",
        found->worst->rank, found->growth);
    out->advice =
        jsi_sentence(job,
                     "Unless the problem itself grows, look for what does with each step: a list or history that is "
                     "searched, requests that are never completed, or memory (`jsireport memory`). Compare `jsireport "
                     "hotspots` with --until=%.0fms and with --from=%.0fms.",
                     ((double)job->from_ns + span_ns / 2) / JSI_MS, ((double)job->from_ns + span_ns / 2) / JSI_MS);
    return jsi_as_text("the steps grow steadily longer");
}

static jsi_cell idle_threads(const jsi_job *job, const jsi_bottleneck *found, jsi_statement *out) {
    ADD("of rank %u's %u threads, one worked alone for %s of %s", found->worst->rank, jsi_working_threads(found->worst),
        TIME(found->worst_ns), TIME(found->worst->wall_ns));
    out->advice = jsi_sentence(
        job, "Make that code parallel, or run more ranks with fewer threads each (%s). %s shows where threads wait.",
        jsi_thread_setting(job, JSI_MAX(jsi_working_threads(found->worst) / 2, 1)).text,
        jsi_has_openmp(job) ? "`jsireport regions`" : "A run with jsirun --openmp");
    return jsi_as_text("the other threads are idle while one works");
}

static jsi_cell idle_device(const jsi_job *job, const jsi_bottleneck *found, jsi_statement *out) {
    ADD("the device of rank %u %s for %s of %s", found->worst->rank,
        jsi_has_devices(job) ? "had no work" : "ran no kernel", TIME(found->worst_ns), TIME(found->worst->wall_ns));
    out->advice =
        "Move that work to the device, or overlap it with the kernels. `jsireport kernels` shows what the devices do.";
    return jsi_as_text("the devices are idle while the hosts work");
}

static const struct {
    const char *name;
    wording *word;
    bool is_bound, has_samples; /* the cost is only a bound; the code comes from samples */
} kinds[JSI_BOTTLENECK_KINDS] = {
    [JSI_SHARED_CPUS] = {"shared_cpus", shared_cpus, true, false},
    [JSI_CPU_QUOTA] = {"cpu_quota", cpu_quota, false, false},
    [JSI_SERIAL_WORK] = {"serial_work", serial_work, false, true},
    [JSI_FILE_IO] = {"file_io", file_io, true, true},
    [JSI_PAGE_FAULTS] = {"page_faults", page_faults, false, true},
    [JSI_SMALL_MESSAGES] = {"small_messages", small_messages, true, false},
    [JSI_SLOWING_DOWN] = {"slowing_down", slowing_down, false, true},
    [JSI_IDLE_THREADS] = {"idle_threads", idle_threads, true, true},
    [JSI_IDLE_DEVICE] = {"idle_device", idle_device, true, true},
};

jsi_statement jsi_word_bottleneck(const jsi_job *job, const jsi_bottleneck *found) {
    jsi_statement made = jsi_begin_statement(job, kinds[found->kind].name, found->ranks, found->lost_ns);
    jsi_cell reason = kinds[found->kind].word(job, found, &made);
    made.headline =
        jsi_sentence(job, "%s cost the job %s%s throughout: %s%s%s%s", jsi_who(job, &made),
                     kinds[found->kind].is_bound ? "up to " : "", jsi_as_loss(job, found->lost_ns).text, reason.text,
                     found->code.frame ? "," : "", PLACE(found->code.frame), jsi_in_region(&found->code).text);
    if (kinds[found->kind].has_samples) jsi_add_code_words(job, &found->code, found->worst->rank, &made);
    return made;
}

json_t *jsi_bottleneck_fields(const jsi_job *job, const jsi_bottleneck *found) {
    jsi_statement words = jsi_word_bottleneck(job, found);
    json_t *out = JSI_OBJECT(&words, kind, ranks, hosts, lost_ns);
    JSI_FIELDS(out, found, code.frame);
    JSI_FIELDS(out, &words, headline, evidence, advice);
    JSI_PUT(out, "file", found->file.path);
    JSI_FIELDS(out, found, file.mount);
    JSI_PUT(out, "named_region", found->code.region);
    return out;
}
