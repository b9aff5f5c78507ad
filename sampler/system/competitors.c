#include "sampler/system/competitors.h"

#include "base/folder.h"
#include "base/text.h"
#include "format/writer.h"
#include "sampler/core/process.h"

#include <unistd.h>

enum { CONTENDED_EPOCHS = 2, CALM_EPOCHS = 4, MAX_COMPETITORS = 4 };
static const double CONTENDED_SHARE = 0.05;
static const uint64_t FIRST_PAUSE_NS = 200 * JSI_MS, LAST_PAUSE_NS = 300 * JSI_S;
/* Reading all of /proc takes milliseconds on a large host. Each look is paid off by this multiple of its cost, which
 * keeps that near 0.1%. Some debt is allowed, so that a look at a passing blip does not blind the rank to a real one.
 */
static const uint64_t PAYMENT_PER_COST = 1000, MAX_DEBT_NS = 8 * JSI_S;

typedef struct {
    char name[64];
    char state;
    long parent, threads, cpu;
} task;

typedef struct {
    task self;
    uint64_t time_ns;
    int found;
    jsi_buffer *out;
} search;

static bool read_task(long process, long thread, task *into) {
    enum { PARENT_FIELD = 4, THREADS_FIELD = 20, CPU_FIELD = 39 };
    char path[64], text[1024];
    jsi_print(path, sizeof path, "/proc/%ld/task/%ld/stat", process, thread);
    jsi_read_small_file(path, text, sizeof text);
    char *name = strchr(text, '('), *at = strrchr(text, ')');
    if (!name || !at || at < name || !at[1]) return false;
    *into = (task){.state = at[2], .cpu = -1};
    jsi_print(into->name, sizeof into->name, "%.*s", (int)(at - name - 1), name + 1);
    for (int field = 3; (at = strchr(at + 1, ' ')) && field <= CPU_FIELD; field++) {
        if (field == PARENT_FIELD) into->parent = strtol(at, NULL, 10);
        if (field == THREADS_FIELD) into->threads = strtol(at, NULL, 10);
        if (field == CPU_FIELD) into->cpu = strtol(at, NULL, 10);
    }
    return true;
}

static bool competes(const search *looking, long thread, const task *other) {
    return other->state == 'R' && other->cpu == looking->self.cpu && thread != jsi_self.main_thread &&
           thread != jsi_self.own_threads[0] && thread != JSI_LOAD(jsi_self.own_threads[1]);
}

static bool any_thread_competes(const search *looking, long process) {
    char path[64];
    jsi_print(path, sizeof path, "/proc/%ld/task", process);
    jsi_folder listing;
    jsi_folder_open(&listing, path);
    bool found = false;
    for (const char *name; !found && (name = jsi_folder_next(&listing));) {
        long thread = strtol(name, NULL, 10);
        task other;
        /* The helpers of all ranks wake at the same moment, and are gone again at once. */
        found = thread && read_task(process, thread, &other) && competes(looking, thread, &other) &&
                !jsi_starts_with(other.name, "jsi-");
    }
    jsi_folder_close(&listing);
    return found;
}

/* A script may stand between a rank and its launcher. A namesake that was started for another run is another job. */
static bool is_rank_of_this_job(const search *looking, long process, const task *other) {
    static char variables[1 << 16];
    char path[64];
    if (jsi_self.rank_count == 1) return false;
    if (other->parent == looking->self.parent) return true;
    if (strcmp(other->name, looking->self.name) != 0) return false;
    jsi_print(path, sizeof path, "/proc/%ld/environ", process);
    size_t length = jsi_read_small_file(path, variables, sizeof variables);
    return jsi_self.job_mark[0] && memmem(variables, length, jsi_self.job_mark, strlen(jsi_self.job_mark) + 1);
}

static void look_at(search *looking, long process) {
    task other;
    if (!read_task(process, process, &other)) return;
    if (!competes(looking, process, &other) && (other.threads < 2 || !any_thread_competes(looking, process))) return;
    bool in_job =
        process == jsi_self.pid || other.parent == jsi_self.pid || is_rank_of_this_job(looking, process, &other);
    jsi_write_competitor(looking->out, &(jsi_competitor){looking->time_ns, (uint32_t)process, in_job, other.name});
    looking->found++;
}

static void look(uint64_t time_ns, jsi_buffer *out) {
    search looking = {.time_ns = time_ns, .out = out};
    jsi_folder listing;
    if (!read_task(jsi_self.pid, jsi_self.main_thread, &looking.self) || !jsi_folder_open(&listing, "/proc")) return;
    for (const char *name; looking.found < MAX_COMPETITORS && (name = jsi_folder_next(&listing));) {
        long process = strtol(name, NULL, 10);
        if (process) look_at(&looking, process);
    }
    jsi_folder_close(&listing);
}

void jsi_competitors_watch(jsi_competitors *competitors, const jsi_epoch *epoch, jsi_buffer *out) {
    bool contended =
        (double)epoch->metrics[JSI_RUN_DELAY_NS] > CONTENDED_SHARE * (double)(epoch->end_ns - epoch->begin_ns);
    competitors->contended_epochs = contended ? competitors->contended_epochs + 1 : 0;
    competitors->calm_epochs = contended ? 0 : competitors->calm_epochs + 1;
    if (competitors->calm_epochs == CALM_EPOCHS) competitors->pause_ns = competitors->next_look_ns = 0;
    if (competitors->contended_epochs < CONTENDED_EPOCHS || epoch->end_ns < competitors->next_look_ns ||
        competitors->paid_at_ns > epoch->end_ns + MAX_DEBT_NS)
        return;
    uint64_t began_ns = jsi_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    look(epoch->end_ns, out);
    uint64_t cost_ns = jsi_clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
    competitors->pause_ns = JSI_MIN(JSI_MAX(2 * competitors->pause_ns, FIRST_PAUSE_NS), LAST_PAUSE_NS);
    competitors->next_look_ns = epoch->end_ns + competitors->pause_ns;
    competitors->paid_at_ns = JSI_MAX(competitors->paid_at_ns, epoch->end_ns) + PAYMENT_PER_COST * cost_ns;
}
