#include "sampler/helper/attributes.h"

#include "base/say.h"
#include "base/text.h"
#include "format/writer.h"
#include "sampler/core/notes.h"
#include "sampler/core/process.h"
#include "sampler/helper/secrets.h"
#include "sampler/system/counters.h"
#include "sampler/unwind/names.h"
#include "selector/ranks.h"

#include <errno.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

void jsi_describe_options(const jsi_given given[JSI_OPTION_COUNT], jsi_buffer *out) {
    for (jsi_option_id option = 0; option < JSI_OPTION_COUNT; option++) {
        char text[JSI_MAX_TEXT_BYTES];
        jsi_print(text, sizeof text, "%s", jsi_skip_space(jsi_option_text(given, option, jsi_self.settings.full)));
        for (char *at = text; (at = strpbrk(at, "\t\r\n"));) *at = ' ';
        for (size_t length = strlen(text); length && text[length - 1] == ' ';) text[--length] = '\0';
        if (option != JSI_OPTION_OUT) jsi_write_attribute(out, jsi_options[option].flag, text);
    }
}

static void describe_cpus(jsi_buffer *out) {
    char status[8192], *list;
    jsi_read_small_file("/proc/thread-self/status", status, sizeof status);
    if (!(list = strstr(status, "Cpus_allowed_list:"))) return;
    list += strcspn(list, "0123456789");
    list[strcspn(list, "\n")] = '\0';
    jsi_write_attribute(out, JSI_KEY_CPUS, list);
}

static int add_runtime(struct dl_phdr_info *module, size_t size, void *list) {
    static const char *const rows[][2] = {{"libgomp", "openmp"},  {"libomp", "openmp"},    {"libiomp", "openmp"},
                                          {"libnvomp", "openmp"}, {"libcraymp", "openmp"}, {"openblas", "openblas"},
                                          {"libmkl", "mkl"},      {"libblis", "blis"},     {"libcuda.so", "cuda"},
                                          {"libamdhip", "hip"}};
    (void)size;
    for (size_t i = 0; i < JSI_COUNT(rows); i++) {
        const char *found = strstr(module->dlpi_name, rows[i][0]);
        bool is_other = found && jsi_starts_with(found, "libompi");
        if (found && !is_other && !strstr(list, rows[i][1]))
            stpcpy(stpcpy(strchr(list, '\0'), *(char *)list ? " " : ""), rows[i][1]);
    }
    return 0;
}

void jsi_describe_runtimes(jsi_buffer *out) {
    char list[64] = "";
    jsi_names_lock();
    dl_iterate_phdr(add_runtime, list);
    jsi_names_unlock();
    if (list[0]) jsi_write_attribute(out, JSI_KEY_RUNTIMES, list);
}

static void describe_limits(const jsi_cgroup *cgroup, jsi_buffer *out) {
    char text[32];
    jsi_print(text, sizeof text, "%u", cgroup->cpu_count);
    if (cgroup->cpu_count) jsi_write_attribute(out, JSI_KEY_HOST_CPUS, text);
    jsi_print(text, sizeof text, "%ld", (long)(1000 * cgroup->quota_cpus));
    if (cgroup->quota_cpus > 0) jsi_write_attribute(out, JSI_KEY_QUOTA, text);
}

static const char *program_name(const char *words, size_t length) {
    const char *name = jsi_base_name(words), *word = words + strlen(words) + 1;
    while (word < words + length && word[0] == '-' && strlen(word) == strlen("-u") && word[1] != 'c')
        word += sizeof "-u";
    bool is_script = jsi_starts_with(name, "python") && word < words + length && jsi_ends_with(word, ".py");
    return is_script && word[0] != '-' ? jsi_base_name(word) : name;
}

void jsi_describe_process(const char *mpi, const jsi_cgroup *cgroup, jsi_buffer *out) {
    char text[1024] = "";
    gethostname(text, sizeof text - 1);
    jsi_write_attribute(out, JSI_KEY_HOST, text);
    jsi_print(text, sizeof text, "%d", jsi_self.pid);
    jsi_write_attribute(out, JSI_KEY_PID, text);
    char words[sizeof text];
    size_t length = jsi_read_small_file("/proc/self/cmdline", words, sizeof words);
    if (!jsi_self.settings.keep_arguments) length = JSI_MIN(length, strlen(words) + 1);
    jsi_mask_secrets(words, length, text, sizeof text);
    jsi_write_attribute(out, JSI_KEY_COMMAND, text);
    jsi_write_attribute(out, JSI_KEY_PROGRAM, program_name(words, length));
    if (jsi_read_small_file("/proc/thread-self/syscall", words, sizeof words))
        jsi_write_attribute(out, JSI_KEY_SEES_SLEEP, "1");
    if (jsi_self.job_id[0]) jsi_write_attribute(out, JSI_KEY_JOB, jsi_self.job_id);
    if (jsi_self.partition[0]) jsi_write_attribute(out, JSI_KEY_PARTITION, jsi_self.partition);
    if (jsi_self.is_in_store) jsi_write_attribute(out, JSI_KEY_IN_STORE, "1");
    jsi_write_attribute(out, JSI_KEY_VERSION, JSI_VERSION);
    if (mpi) jsi_write_attribute(out, JSI_KEY_MPI, mpi);
    if (jsi_self.launcher) jsi_write_attribute(out, JSI_KEY_LAUNCHER, jsi_self.launcher);
    describe_cpus(out);
    describe_limits(cgroup, out);
    for (size_t i = 0; i < jsi_counter_count(); i++) {
        jsi_print(text, sizeof text, JSI_KEY_COUNTER "%zu", i);
        jsi_write_attribute(out, text, jsi_counter_name(i));
    }
}

static double cpu_s(int whose) {
    struct rusage usage = {0};
    getrusage(whose, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

void jsi_note_unmeasured_children(void) {
    static const char *const launchers[] = {"srun", "mpirun", "mpiexec", "orterun", "prterun", "aprun", "flux"};
    const double notable_s = 0.5;
    bool has_children = cpu_s(RUSAGE_CHILDREN) > JSI_MAX(cpu_s(RUSAGE_SELF) / 2, notable_s);
    for (size_t i = 0; i < JSI_COUNT(launchers); i++)
        has_children |= jsi_starts_with(program_invocation_short_name, launchers[i]);
    if (has_children)
        jsi_take_note(
            jsi_self.rank == 0 ? JSI_NOTE_ALOUD : 0,
            "only %.40s itself was measured: the processes that it started were neither MPI ranks nor Python "
            "workers of torchrun. Start PyTorch's workers with torchrun, and put jsirun in front of any others",
            program_invocation_short_name);
}

static void warn_of_absent_ranks(void) {
    jsi_rank_set absent = {0};
    JSI_EACH (range, jsi_self.settings.listed_ranks)
        if (range->last >= jsi_self.rank_count)
            jsi_rank_set_add(&absent, JSI_MAX(range->first, jsi_self.rank_count), range->last);
    if (absent.count)
        jsi_say("warning: --sample-ranks lists %s, but the job's last rank is %u", jsi_rank_set_label(&absent).text,
                jsi_self.rank_count - 1);
    jsi_rank_set_free(&absent);
}

/* A job with more gets only their number, so that the line costs the same at any size. */
enum { MAX_NAMED_RANGES = 32 };

void jsi_announce_run(const char *folder, const char *verb) {
    const jsi_settings *settings = &jsi_self.settings;
    if (jsi_self.rank != 0) return;
    warn_of_absent_ranks();
    uint32_t count = jsi_selected_count(settings, jsi_self.rank_count), all = jsi_self.rank_count;
    jsi_rank_set selected = {0};
    char which[200];
    if (count == 0)
        jsi_print(which, sizeof which, "no rank of %u", all);
    else if (count == all)
        jsi_print(which, sizeof which, all == 1 ? "the one rank" : "all %u ranks", all);
    else if (jsi_selection_rotates(settings))
        jsi_print(which, sizeof which, "%u of %u ranks at a time", count, all);
    else if (jsi_first_selected_ranks(settings, all, MAX_NAMED_RANGES, &selected) &&
             jsi_rank_set_size(&selected) == count)
        jsi_print(which, sizeof which, "rank%s %s of %u%s", count > 1 ? "s" : "", jsi_rank_set_label(&selected).text,
                  all, settings->policy == JSI_SIMILAR ? ", and any that behave differently" : "");
    else
        jsi_print(which, sizeof which, "%u of %u ranks", count, all);
    jsi_rank_set_free(&selected);
    jsi_say("%s %s; the run is in %s", verb, which, folder);
}
