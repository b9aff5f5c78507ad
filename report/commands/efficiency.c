#include "aggregate/efficiency/efficiency.h"

#include "aggregate/account/parts.h"
#include "report/command.h"
#include "report/commands/factors.h"

enum { NAME_WIDTH = 30, INDENT = 2 };
/* A factor from here on needs no advice. */
static const double GOOD_FACTOR = 0.95;

/* Each is the product of the deeper ones that follow it. */
typedef struct {
    const char *name;
    int depth;
    double value;
    const char *meaning;
} factor;

typedef JSI_ARRAY(factor) factors;

#define ADD_FACTOR(name, depth, value, ...)                                                                            \
    JSI_APPEND(job, *all, (factor){name, depth, value, isnan(value) ? NULL : jsi_sentence(job, __VA_ARGS__)})

static void explain_ranks(const jsi_job *job, const jsi_efficiency *found, factors *all) {
    const jsi_pop_times *times = &found->times;
    const jsi_factors *of = &found->all;
    ADD_FACTOR("parallel", 0, of->parallel, "The average rank is outside calls for %s of the %s.",
               TIME(times->mean_useful_ns), TIME(times->runtime_ns));
    if (of->load_balance >= GOOD_FACTOR)
        ADD_FACTOR("load_balance", 1, of->load_balance, "The ranks have nearly the same amount of work.");
    else
        ADD_FACTOR("load_balance", 1, of->load_balance,
                   "Rank %u is outside calls for %s and the average rank for %s, so even work would save up to %s.",
                   found->busiest_rank, TIME(times->most_useful_ns), TIME(times->mean_useful_ns),
                   TIME(times->most_useful_ns - times->mean_useful_ns));
    ADD_FACTOR("communication", 1, of->communication, "The busiest rank spends %s in calls.",
               TIME(times->runtime_ns - times->most_useful_ns));
    if (of->serialisation >= GOOD_FACTOR)
        ADD_FACTOR("serialisation", 2, of->serialisation, "The ranks seldom have to take turns.");
    else
        ADD_FACTOR("serialisation", 2, of->serialisation,
                   "The ranks take turns, which would cost %s even if messages took no time.",
                   TIME(times->critical_path_ns - times->most_useful_ns));
    ADD_FACTOR("transfer", 2, of->transfer, "If the calls themselves took no time, the run would be %s shorter.",
               TIME(times->runtime_ns - times->critical_path_ns));
}

static void explain_threads(const jsi_job *job, const jsi_efficiency *found, factors *all) {
    const jsi_thread_efficiency *threads = found->threads;
    const jsi_pop_times *times = &found->times;
    const jsi_factors *mpi = &found->mpi, *openmp = &found->openmp;
    ADD_FACTOR("parallel", 0, found->all.parallel, "The average of %.0f threads computes for %s of the %s.",
               threads->threads, TIME(times->mean_useful_ns), TIME(times->runtime_ns));
    if (jsi_uses_mpi(job)) {
        ADD_FACTOR("mpi", 1, mpi->parallel, "What is lost between ranks.");
        ADD_FACTOR("mpi_load_balance", 2, mpi->load_balance,
                   "The busiest thread of rank %u computes for %s, and that of the average rank for %s.",
                   found->busiest_rank, TIME(times->most_useful_ns), TIME(threads->rank_longest_ns));
        ADD_FACTOR("mpi_communication", 2, mpi->communication, "That rank spends %s in MPI.",
                   TIME(threads->busiest_rank_mpi_ns));
        ADD_FACTOR("mpi_serialisation", 3, mpi->serialisation, "Ranks that take turns add %s.",
                   TIME(times->critical_path_ns - threads->own_path_ns));
        ADD_FACTOR("mpi_transfer", 3, mpi->transfer, "MPI itself adds %s.",
                   TIME(threads->outside_openmp_ns - times->critical_path_ns));
    }
    ADD_FACTOR("openmp", 1, openmp->parallel, "What is lost between the threads of a rank.");
    ADD_FACTOR("openmp_load_balance", 2, openmp->load_balance,
               "A rank's busiest thread computes for %s, serial code included, and the average for %s.",
               TIME(threads->rank_longest_ns), TIME(times->mean_useful_ns));
    ADD_FACTOR("openmp_communication", 2, openmp->communication,
               "The rest is the busiest thread's time at barriers and locks, and in the runtime.");
    ADD_FACTOR("openmp_serialisation", 3, openmp->serialisation, "Threads that take turns add %s.",
               TIME(threads->own_path_ns - times->most_useful_ns));
    ADD_FACTOR("openmp_transfer", 3, openmp->transfer, "The runtime itself adds %s.",
               TIME(times->runtime_ns - threads->outside_openmp_ns));
}

static factors factors_of(const jsi_efficiency *found) {
    factors all = {0};
    (found->threads ? explain_threads : explain_ranks)(found->job, found, &all);
    return all;
}

static bool lacked_cpus(const jsi_efficiency *found) {
    return found->waiting_for_cpu_ns >= JSI_MIN_TAKEN_SHARE * found->times.runtime_ns;
}

static jsi_lines advice_of(const jsi_efficiency *found) {
    const jsi_job *job = found->job;
    const jsi_factors *mpi = &found->mpi;
    jsi_lines lines = {0};
    if (lacked_cpus(found)) JSI_ADD_LINE(job, lines, "`jsireport anomalies` shows what took the CPUs");
    if (found->openmp.parallel < GOOD_FACTOR)
        JSI_ADD_LINE(job, lines, "`jsireport regions` shows where threads wait, and how much code is serial");
    if (mpi->load_balance < GOOD_FACTOR)
        JSI_ADD_LINE(job, lines, "`jsireport anomalies` shows which ranks have more to do, and in which code");
    if (found->threads && mpi->communication < GOOD_FACTOR)
        JSI_ADD_LINE(job, lines, "`jsireport waits` and `jsireport comm` show where the time in MPI goes");
    if (!found->threads && mpi->serialisation < GOOD_FACTOR)
        JSI_ADD_LINE(job, lines, "`jsireport waits` shows who waits for whom, and the critical path");
    if (!found->threads && mpi->transfer < GOOD_FACTOR)
        JSI_ADD_LINE(job, lines, "`jsireport comm` shows which calls take the time, and what they move");
    if (!isnan(found->all.serialisation) || isnan(found->all.parallel) || job->scope->region) return lines;
    bool has_path = jsi_job_ran_with(job, "--critical-path"),
         is_full = !found->threads && jsi_job_ran_with(job, "--full");
    if (job->scope->ranks.count)
        JSI_ADD_LINE(job, lines, "serialisation and transfer need all ranks: leave out --ranks%s",
                     has_path || is_full ? "" : ", and use a run made with jsirun --critical-path or --full");
    else if (!has_path && (jsi_uses_mpi(job) || found->threads))
        JSI_ADD_LINE(job, lines, "for serialisation and transfer, run with jsirun --critical-path%s",
                     found->threads || is_full ? ""
                                               : ", or with --full if no event is lost and measuring is never stopped");
    return lines;
}

static void describe(json_t *out, const void *result) {
    const jsi_efficiency *found = result;
    factors all = factors_of(found);
    jsi_put_factors(out, found);
    JSI_FIELDS(out, found, times.runtime_ns, times.mean_useful_ns, times.most_useful_ns, times.critical_path_ns,
               waiting_for_cpu_ns);
    JSI_PUT(out, "factors", JSI_ROWS(each, all, JSI_OBJECT(each, name, depth, value, meaning)));
    JSI_PUT(out, "advice", advice_of(found));
}

static jsi_cell name_of(const factor *of) {
    jsi_cell name = jsi_as_text(of->name);
    for (char *gap; (gap = strchr(name.text, '_'));) *gap = ' ';
    return name;
}

static void print_lead(FILE *out, const void *result) {
    const jsi_efficiency *found = result;
    if (isnan(found->all.parallel)) {
        fputs("No summaries show these ranks at these times.\n", out);
        return;
    }
    factors all = factors_of(found);
    const factor *worst = NULL;
    JSI_EACH (each, all) {
        bool is_split = each + 1 < all.items + all.count && each[1].depth > each->depth && !isnan(each[1].value);
        if (!is_split && each->value < (worst ? worst->value : GOOD_FACTOR)) worst = each;
    }
    fprintf(out, "Parallel efficiency is %.2f.", found->all.parallel);
    if (lacked_cpus(found))
        fprintf(
            out,
            " But a rank waited for a CPU for %s of the time, so the factors show a taken core as well as the code.",
            SHARE(found->waiting_for_cpu_ns / found->times.runtime_ns));
    else if (worst)
        fprintf(out, " Most is lost to %s.", name_of(worst).text);
    fputc('\n', out);
}

static void print_details(FILE *out, const void *result) {
    const jsi_efficiency *found = result;
    if (isnan(found->all.parallel)) return;
    factors all = factors_of(found);
    fputs("\nEach factor is the product of those indented under it\n", out);
    JSI_EACH (each, all) {
        int indent = INDENT * (1 + each->depth);
        fprintf(out, "%*s%-*s", indent, "", NAME_WIDTH - indent, name_of(each).text);
        if (each->meaning)
            fprintf(out, "%.2f  %s\n", each->value, each->meaning);
        else
            fputs("   -  Not observed.\n", out);
    }
    jsi_lines advice = advice_of(found);
    jsi_print_bullets(out, "What to try", &advice);
}

static const void *run(jsi_query *query, jsi_error *error) { return jsi_find_efficiency(query->jobs[0], error); }

const jsi_command jsi_efficiency_command = {"efficiency",
                                            "Parallel efficiency, split into load balance, serialisation and transfer.",
                                            run,
                                            describe,
                                            print_lead,
                                            print_details,
                                            .csv_list = "factors",
                                            .takes_region = true};
