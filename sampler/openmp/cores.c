#include "sampler/openmp/cores.h"

#include "sampler/core/notes.h"
#include "sampler/core/process.h"
#include "sampler/system/usage.h"

#include <sched.h>
#include <unistd.h>

typedef struct {
    pid_t id;
    int schedstat;
    uint64_t cpu_ns, delay_ns;
    cpu_set_t allowed;
} watched_thread;

static struct {
    watched_thread threads[JSI_MAX_OMP_THREADS];
    uint32_t clocks_site, probe_site, most_active;
    uint64_t next_check_ns;
    bool warned;
} cores;

void jsi_omp_forget_cores(void) {
    static const jsi_frames no_frames;
    memset(cores.threads, 0, JSI_ACQUIRE(jsi_omp.thread_limit) * sizeof *cores.threads);
    cores.most_active = 0;
    cores.next_check_ns = 0;
    cores.warned = false;
    jsi_names_lock();
    cores.clocks_site = jsi_name_site(&(jsi_site){.function = jsi_omp_function(JSI_OMP_CLOCKS)}, &no_frames);
    cores.probe_site = jsi_name_site(&(jsi_site){.function = jsi_omp_function(JSI_OMP_PROBE)}, &no_frames);
    jsi_names_unlock();
}

static void add_edge(jsi_epoch *epoch, jsi_edge_sum edge) {
    if (edge.site) (void)JSI_TRY_PUSH(epoch->edges, edge);
}

/* The first look at a thread only starts its clocks. */
static void read_clocks(const jsi_omp_thread *thread, bool active, jsi_epoch *epoch) {
    watched_thread *watched = &cores.threads[thread->number];
    pid_t id = JSI_LOAD(thread->id);
    bool known = watched->id == id;
    if (!known && watched->id) close(watched->schedstat);
    if (!known) *watched = (watched_thread){.id = id, .schedstat = id ? jsi_open_thread_file(id, "schedstat") : -1};
    char text[128];
    if (!id || !jsi_reread(watched->schedstat, text, sizeof text) || !strchr(text, ' ')) return;
    uint64_t cpu_ns = jsi_clock_ns(jsi_cpu_clock(id)), delay_ns = strtoull(strchr(text, ' '), NULL, 10);
    if (known && active)
        add_edge(epoch, jsi_omp_edge(thread, JSI_OMP_CLOCKS, cores.clocks_site, 1,
                                     (double)jsi_minus_or_zero(cpu_ns, watched->cpu_ns),
                                     (double)jsi_minus_or_zero(delay_ns, watched->delay_ns)));
    watched->cpu_ns = cpu_ns;
    watched->delay_ns = delay_ns;
}

static void take_probe(jsi_omp_thread *thread, jsi_epoch *epoch) {
    double probe_ns = (double)JSI_TAKE(thread->probe_ticks) * jsi_ns_per_tick();
    if (probe_ns > 0) add_edge(epoch, jsi_omp_edge(thread, JSI_OMP_PROBE, cores.probe_site, 1, probe_ns, 0));
    JSI_STORE(thread->probe_wanted, true);
}

/* How many of the threads cannot leave the cores of one of them. */
static int confined_to(const cpu_set_t *allowed, const bool *known, uint32_t limit) {
    int count = 0;
    for (uint32_t i = 0; i < limit; i++) {
        cpu_set_t both;
        CPU_OR(&both, allowed, &cores.threads[i].allowed);
        count += known[i] && CPU_EQUAL(&both, allowed);
    }
    return count;
}

static void check_binding(const bool *active) {
    bool known[JSI_MAX_OMP_THREADS];
    uint32_t limit = JSI_ACQUIRE(jsi_omp.thread_limit);
    for (uint32_t i = 0; i < limit; i++) {
        watched_thread *watched = &cores.threads[i];
        known[i] =
            active[i] && watched->id && sched_getaffinity(watched->id, sizeof watched->allowed, &watched->allowed) == 0;
    }
    for (uint32_t i = 0; i < limit && !cores.warned; i++) {
        int room = CPU_COUNT(&cores.threads[i].allowed), sharers = confined_to(&cores.threads[i].allowed, known, limit);
        cores.warned = known[i] && sharers > room;
        if (cores.warned)
            jsi_take_note(jsi_self.rank == 0 ? JSI_NOTE_ALOUD : 0,
                          "%d OpenMP threads share %d core%s, to which they are bound. Give each rank a core for each "
                          "thread (mpirun --map-by slot:PE=N, srun -c N), and check OMP_PLACES and OMP_NUM_THREADS",
                          sharers, room, room == 1 ? "" : "s");
    }
}

void jsi_omp_watch_cores(const bool *active, jsi_epoch *epoch) {
    uint32_t count = 0;
    JSI_EACH_OMP_THREAD (thread) {
        read_clocks(thread, active[thread->number], epoch);
        if (active[thread->number]) take_probe(thread, epoch);
        count += active[thread->number];
    }
    /* Binding seldom changes, so it is checked when the team grows and otherwise less and less often. */
    if (count < 2 || cores.warned || (count <= cores.most_active && epoch->end_ns < cores.next_check_ns)) return;
    cores.most_active = JSI_MAX(cores.most_active, count);
    cores.next_check_ns = 2 * epoch->end_ns;
    check_binding(active);
}
