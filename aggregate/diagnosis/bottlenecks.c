#include "aggregate/diagnosis/bottlenecks.h"

#include "aggregate/devices/kernels.h"
#include "aggregate/diagnosis/code.h"
#include "aggregate/math/statistics.h"
#include "aggregate/profile/estimate.h"

typedef struct {
    const jsi_job *job;
    const jsi_account *account;
    const jsi_peers *peers;
    const jsi_placement *placement;
    jsi_findings *anomalies;
    double wall_ns, spin_share, steady_growth_ns;
    jsi_bottlenecks found;
} search;

typedef double rank_amount(const search *in, const jsi_rank_totals *rank);

static double known(double amount) { return fmax(amount, 0); }
static double total(const jsi_rank_totals *rank, jsi_metric metric) { return known(jsi_total(rank, metric)); }
static double outside_ns(const jsi_rank_totals *rank) { return (double)rank->wall_ns - known(jsi_total_mpi_ns(rank)); }

/* ---- What each kind takes of a rank's time ---- */

static double throttled_ns(const search *in, const jsi_rank_totals *rank) {
    return (void)in, total(rank, JSI_THROTTLED_NS);
}
static double file_ns(const search *in, const jsi_rank_totals *rank) { return (void)in, known(rank->parts.io_ns); }

/* MPI may spend time in the kernel too, and only faults of huge pages can account for much of the rest. */
static double paging_ns(const search *in, const jsi_rank_totals *rank) {
    double faults = total(rank, JSI_MINOR_FAULTS), kernel_ns = total(rank, JSI_SYSTEM_NS) - total(rank, JSI_IO_NS);
    double all_ns =
        fmin(fmax(fmin(kernel_ns, faults * JSI_FAULT_NS), kernel_ns - total(rank, JSI_MPI_NS)), rank->faulting_ns);
    /* Each page must be touched once. Waiting for a disk to bring it back is swapping. */
    double repeated =
        1 -
        fmin(total(rank, JSI_RESIDENT_BYTES) / JSI_PAGE_BYTES * JSI_FAULT_NS / JSI_ALIKE_FACTOR / fmax(all_ns, 1), 1);
    double swapping_ns = total(rank, JSI_MAJOR_FAULTS) > fmax(total(rank, JSI_SLEEPS) / 2, JSI_POOLED_FAULTS)
                             ? known(rank->parts.asleep_ns)
                             : 0;
    return (void)in, known(all_ns) * repeated / jsi_working_threads(rank) + swapping_ns;
}

static double small_call_ns(const search *in, const jsi_rank_totals *rank) {
    const jsi_profile *profile = jsi_profile_of(in->peers, rank->rank);
    return profile ? profile->small_call_ns : 0;
}

static double growth_ns(const search *in, const jsi_rank_totals *rank) {
    const jsi_profile *profile = jsi_profile_of(in->peers, rank->rank);
    return profile ? fmin(profile->growth_ns, profile->grows_steadily ? INFINITY : in->steady_growth_ns) : 0;
}

/* The main thread's CPU time in the program's own code, at most. */
static double main_work_ns(const jsi_rank_totals *rank) {
    return known(fmin(total(rank, JSI_MAIN_CPU_NS), outside_ns(rank) - known(rank->parts.asleep_ns)));
}

static double work_ns(const search *in, const jsi_rank_totals *rank) {
    return (main_work_ns(rank) + total(rank, JSI_OTHER_CPU_NS)) * (1 - known(in->spin_share));
}

/* The time in which one thread works alone, if the rest of the time all do. */
static double alone_ns(const search *in, const jsi_rank_totals *rank) {
    double threads = jsi_working_threads(rank), running_ns = rank->parts.running_ns;
    if (threads < 2 || jsi_rank_set_has(&in->placement->sharing, rank->rank) ||
        total(rank, JSI_OTHER_CPU_NS) < JSI_NOISE_SHARE * running_ns)
        return 0;
    return jsi_clamp((threads * running_ns - work_ns(in, rank)) / (threads - 1), 0, running_ns);
}

/* ---- What that costs the job ---- */

typedef struct {
    uint32_t rank;
    double amount_ns, busy_ns, waiting_ns;
} rank_load;

/* A job takes as long as its busiest rank, and would then take as long as the rank that is busiest without it. What
 * even that rank waits for the others comes from their differences from step to step, and shrinks with the work. */
static jsi_bottleneck measure(const search *in, jsi_bottleneck_kind kind, rank_amount *amount_of) {
    jsi_bottleneck found = {kind, .spin_share = in->spin_share};
    JSI_ARRAY(rank_load) loads = {0};
    JSI_EACH (rank, in->account->own) {
        double amount_ns = amount_of(in, rank), busy_ns = outside_ns(rank) + file_ns(in, rank) - total(rank, JSI_IO_NS);
        if (kind == JSI_SMALL_MESSAGES) busy_ns += amount_ns;
        JSI_PUSH(loads,
                 (rank_load){rank->rank, amount_ns, busy_ns, fmin(rank->waiting_ns, (double)rank->wall_ns - busy_ns)});
    }
    JSI_GATHER(in->job->workers, loads);
    double with_ns = 0, without_ns = 0, waiting_ns = 0;
    const rank_load *worst = NULL;
    JSI_EACH (load, loads) {
        if (load->busy_ns > with_ns) with_ns = load->busy_ns, waiting_ns = load->waiting_ns;
        without_ns = fmax(without_ns, load->busy_ns - load->amount_ns);
        if (load->amount_ns > found.worst_ns) found.worst_ns = load->amount_ns, worst = load;
    }
    if (worst) found.worst = jsi_totals_of(in->job, worst->rank);
    /* A quota holds a rank up wherever it is. */
    found.lost_ns =
        kind == JSI_CPU_QUOTA ? found.worst_ns : (with_ns - without_ns) * (1 + waiting_ns / fmax(with_ns, 1));
    JSI_EACH (load, loads)
        if (worst && load->amount_ns > found.worst_ns / 2) jsi_add_rank(&found.ranks, load->rank);
    free(loads.items);
    jsi_keep_ranks(in->job, found.ranks);
    return found;
}

static bool is_of(const jsi_finding *finding, jsi_bottleneck_kind kind) {
    switch (kind) {
    case JSI_CPU_QUOTA: return finding->cause == JSI_CAUSE_CPU_QUOTA;
    case JSI_PAGE_FAULTS: return finding->cause == JSI_CAUSE_MEMORY;
    case JSI_FILE_IO: return jsi_shows(&finding->lead, JSI_IN_FILES);
    case JSI_SMALL_MESSAGES: return finding->lead.symptom == JSI_SYMPTOM_TRANSFER;
    default: return finding->cause == JSI_CAUSE_IMBALANCE;
    }
}

/* Null if it is too slight. */
static jsi_bottleneck *add(search *in, jsi_bottleneck found, double counted_ns, double min_share) {
    found.lost_ns = fmin(found.lost_ns, in->wall_ns) - counted_ns;
    if (!found.worst || found.lost_ns < fmax(min_share * in->wall_ns, JSI_MOMENT_NS / 2)) return NULL;
    JSI_APPEND(in->job, in->found, found);
    return &in->found.items[in->found.count - 1];
}

/* Anomalies of its own kind that are small beside it are its ups and downs. The cost of larger ones is theirs. */
static jsi_bottleneck *add_measured(search *in, jsi_bottleneck_kind kind, rank_amount *amount_of, double min_share) {
    jsi_bottleneck found = measure(in, kind, amount_of);
    double counted_ns = 0;
    JSI_EACH (finding, *in->anomalies) counted_ns += is_of(finding, kind) ? finding->lost_ns : 0;
    bool takes_them_in = counted_ns < JSI_MINOR_SHARE * found.lost_ns;
    jsi_bottleneck *added = add(in, found, takes_them_in ? 0 : counted_ns, min_share);
    if (added && takes_them_in) JSI_KEEP_IF(finding, *in->anomalies, !is_of(finding, kind));
    return added;
}

/* ---- The kinds that need more ---- */

static double spin_share_of(const jsi_job *job) {
    const jsi_estimate *estimate = jsi_estimate_of(job);
    double spin_ns = 0, observed_ns = estimate->observed_ns;
    JSI_EACH_ROW (jsi_path_time, path, estimate->paths)
        spin_ns += jsi_waits_for_threads(job, path->key) ? path->time_ns : 0;
    return spin_ns / observed_ns;
}

/* How long the job would take if each thread had a CPU, as far as its host has them, and none had to spin. */
static double unshared_ns(const search *in) {
    const jsi_job *job = in->job;
    double longest_ns = 0, *hosts_ns = JSI_NEW(double, job->hosts.count);
    JSI_EACH (rank, in->account->own) {
        double own_ns =
            fmax(work_ns(in, rank) / jsi_working_threads(rank), main_work_ns(rank) * (1 - known(in->spin_share)));
        longest_ns = fmax(longest_ns, own_ns + known(rank->parts.asleep_ns) + known(rank->parts.waiting_for_device_ns) +
                                          small_call_ns(in, rank));
    }
    JSI_EACH (place, in->placement->places) {
        double *host_ns = &hosts_ns[jsi_job_rank(job, place->totals->rank)->host];
        *host_ns += work_ns(in, place->totals) / JSI_MAX(place->totals->host_cpus, place->cpu_count);
        longest_ns = fmax(longest_ns, *host_ns);
    }
    free(hosts_ns);
    return jsi_gather_most(job->workers, longest_ns);
}

/* Where ranks take turns, their times say little of their work. */
static bool is_a_turn(const jsi_finding *finding, const jsi_bottleneck *shared) {
    const jsi_episode *lead = &finding->lead;
    return jsi_rank_set_has(&shared->ranks, lead->rank) && !finding->is_standstill &&
           lead->symptom != JSI_SYMPTOM_DELAY &&
           !jsi_shows(lead, JSI_HALTED | JSI_WAITED_FOR_DEVICE | JSI_NEW_CODE | JSI_IN_FILES);
}

static void find_shared_cpus(search *in) {
    jsi_bottleneck found = {JSI_SHARED_CPUS, in->placement->sharing, .spin_share = in->spin_share};
    double delay_ns = 0;
    JSI_EACH (place, in->placement->places) {
        const jsi_rank_totals *rank = place->totals;
        double own_ns = total(rank, JSI_RUN_DELAY_NS) - total(rank, JSI_THROTTLED_NS);
        /* Each of the threads that compete may hold all up while it waits. */
        delay_ns = fmax(delay_ns, own_ns * place->threads);
        if (own_ns > found.worst_ns) found.worst_ns = own_ns, found.worst = rank, found.place = *place;
    }
    if (!found.worst) return;
    found.lost_ns =
        fmin((double)found.worst->wall_ns - unshared_ns(in) - total(found.worst, JSI_THROTTLED_NS), delay_ns);
    double counted_ns = 0;
    bool dominates = found.lost_ns >= JSI_DOMINANT_SHARE * in->wall_ns;
    JSI_KEEP_IF(finding, *in->anomalies, !dominates || !is_a_turn(finding, &found));
    JSI_EACH (finding, *in->anomalies) counted_ns += finding->lost_ns;
    add(in, found, counted_ns, JSI_MAJOR_SHARE);
}

static void find_serial_work(search *in) {
    JSI_EACH (finding, *in->anomalies) {
        if (finding->cause != JSI_CAUSE_SERIAL_WORK) continue;
        jsi_bottleneck found = {JSI_SERIAL_WORK,
                                finding->ranks,
                                finding->lost_ns,
                                jsi_totals_of(in->job, finding->lead.rank),
                                finding->lead.excess_ns,
                                finding->code,
                                .site = jsi_site_named(in->job, finding->lead.site)};
        JSI_APPEND(in->job, in->found, found);
    }
    JSI_KEEP_IF(finding, *in->anomalies, finding->cause != JSI_CAUSE_SERIAL_WORK);
}

static void name_small_calls(const search *in, jsi_bottleneck *found) {
    double most_ns = 0;
    JSI_EACH (site, in->account->sites) {
        double count = (double)site->sum.count, bytes = (double)site->sum.bytes;
        double time_ns = fmin(site->sum.call_ns, JSI_ALIKE_FACTOR * site->sum.least_ns);
        if (time_ns <= most_ns || !jsi_is_small_call(jsi_catalog_site(in->job->catalog, site->key)->kind, bytes / count,
                                                     site->sum.least_ns / count))
            continue;
        most_ns = time_ns;
        found->site = jsi_site_named(in->job, site->key);
        found->code.frame = found->site.frame;
        found->calls_per_s = count / (double)site->ranks / jsi_seconds(in->wall_ns);
        found->bytes_per_call = bytes / count;
    }
}

/* Set against their quickest eighth, the later steps look like a fault that lasts to the end. */
static bool is_the_growth(const search *in, const jsi_finding *finding, const jsi_bottleneck *growth) {
    const jsi_episode *lead = &finding->lead;
    return jsi_rank_set_has(&growth->ranks, lead->rank) && jsi_lies_in_code(lead) && !finding->is_standstill &&
           lead->end_ns > (double)in->job->until_ns - in->wall_ns / 2;
}

/* The most growth that a rank counts if it grows unevenly. With none, one busy rank on an unsteady core would hide the
 * growth of all. With more, a fault of its own would pass for growth. It is the upper median, hence the signs, of the
 * ranks that grow, where the uneven ones count as 0. */
static double steady_growth_ns(const search *in) {
    JSI_ARRAY(double) amounts = {0};
    JSI_EACH_ROW (jsi_profile, profile, in->peers->profiles)
        if (profile->growth_ns > 0) JSI_PUSH(amounts, profile->grows_steadily ? -profile->growth_ns : 0);
    JSI_GATHER(in->job->workers, amounts);
    double median_ns = -jsi_quantile(amounts.items, amounts.count, 0.5);
    free(amounts.items);
    return median_ns;
}

static void find_slowing_down(search *in) {
    in->steady_growth_ns = steady_growth_ns(in);
    jsi_bottleneck *found = add(in, measure(in, JSI_SLOWING_DOWN, growth_ns), 0, JSI_GROWTH_SHARE);
    if (!found) return;
    const jsi_profile *held = jsi_profile_of(in->peers, found->worst->rank);
    found->growth = jsi_gather_most(in->job->workers, held ? held->growth : NAN);
    JSI_KEEP_IF(finding, *in->anomalies, !is_the_growth(in, finding, found));
}

static void find_idle_device(search *in) {
    const jsi_kernels *kernels = jsi_find_kernels(in->job, JSI_WHOLE);
    jsi_bottleneck found = {.kind = JSI_IDLE_DEVICE};
    JSI_EACH (device, kernels->devices) {
        if (!(device->idle_share >= kernels->idle_share / 2)) continue;
        jsi_add_rank(&found.ranks, device->rank);
        if (!found.worst) found.worst = jsi_totals_of(in->job, device->rank), found.worst_ns = device->idle_ns;
    }
    jsi_keep_ranks(in->job, found.ranks);
    /* A device also idles through all that was found before. */
    double counted_ns = 0;
    JSI_EACH (finding, *in->anomalies) counted_ns += finding->lost_ns;
    JSI_EACH (other, in->found) counted_ns += other->lost_ns;
    found.lost_ns = known(kernels->idle_share * kernels->seen_share) * in->wall_ns;
    /* Readings take transfers for idle time, and windows can miss work. Hosts that waited for it tell otherwise. */
    if (kernels->estimated)
        found.lost_ns = fmin(found.lost_ns, in->wall_ns - known(in->account->mean_parts.waiting_for_device_ns));
    add(in, found, counted_ns, JSI_DOMINANT_SHARE);
}

static void name_code(search *in) {
    static const struct {
        bool lies_in_code;
        jsi_sample_filter filter;
    } kinds[JSI_BOTTLENECK_KINDS] = {[JSI_FILE_IO] = {true, JSI_WHEN_IN_FILES},
                                     [JSI_PAGE_FAULTS] = {true, JSI_WHEN_FAULTING},
                                     [JSI_SLOWING_DOWN] = {true, JSI_WHEN_RUNNING},
                                     [JSI_IDLE_THREADS] = {true, JSI_WHEN_ALONE},
                                     [JSI_IDLE_DEVICE] = {true, JSI_WHEN_RUNNING}};
    jsi_code_questions questions = {0};
    JSI_EACH (found, in->found) {
        if (!kinds[found->kind].lies_in_code) continue;
        jsi_code_question question = {found->ranks,
                                      JSI_WHOLE_RANK,
                                      .begin_ns = 0,
                                      .end_ns = INFINITY,
                                      .filter = kinds[found->kind].filter,
                                      .extra_share = fmin(found->worst_ns / outside_ns(found->worst), 1),
                                      .answer = &found->code};
        if (found->kind == JSI_SLOWING_DOWN) {
            /* The last steps are set against the first. */
            question.begin_ns = (double)in->job->from_ns + in->wall_ns / 2;
            question.baseline_end_ns = (double)in->job->from_ns + in->wall_ns / JSI_QUARTERS;
            question.extra_share = (found->growth - 1) / found->growth / 2;
        }
        JSI_PUSH(questions, question);
    }
    jsi_find_code(in->job, in->peers, &questions);
    free(questions.items);
}

jsi_bottlenecks jsi_find_bottlenecks(const jsi_job *job, const jsi_peers *peers, const jsi_placement *placement,
                                     jsi_findings *anomalies) {
    search in = {job,
                 jsi_account_of(job),
                 peers,
                 placement,
                 anomalies,
                 (double)(job->until_ns - job->from_ns),
                 .spin_share = NAN};
    double threads = 0;
    JSI_EACH (rank, in.account->own) threads = fmax(threads, jsi_working_threads(rank));
    if (jsi_gather_most(job->workers, threads) > 1) in.spin_share = spin_share_of(job);
    const char *runtimes = jsi_job_attribute(job, JSI_KEY_RUNTIMES);

    find_shared_cpus(&in);
    find_serial_work(&in);
    find_slowing_down(&in);
    add_measured(&in, JSI_CPU_QUOTA, throttled_ns, JSI_MAJOR_SHARE);
    add_measured(&in, JSI_PAGE_FAULTS, paging_ns, JSI_MAJOR_SHARE);
    jsi_bottleneck *found = add_measured(&in, JSI_FILE_IO, file_ns, JSI_MAJOR_SHARE);
    if (found) found->file = jsi_busiest_file(job, found->worst->rank, jsi_scope_span(job));
    found = add_measured(&in, JSI_SMALL_MESSAGES, small_call_ns, JSI_MAJOR_SHARE);
    if (found) name_small_calls(&in, found);
    /* Beside Gloo, NCCL or CUDA, the other threads need not be OpenMP's. */
    if (runtimes && strstr(runtimes, "openmp") && !jsi_talks_without_mpi(job))
        add_measured(&in, JSI_IDLE_THREADS, alone_ns, JSI_DOMINANT_SHARE);
    if (jsi_has_devices(job) || in.account->has_cuda) find_idle_device(&in);
    name_code(&in);
    JSI_SORT_WORST_FIRST(in.found, lost_ns);
    return in.found;
}
