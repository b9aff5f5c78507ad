#include "aggregate/profile/scaling.h"

#include "report/command.h"
#include "report/commands/costs.h"
#include "report/commands/factors.h"

enum { STRONG, WEAK };
enum { SHOWN_LOSSES = 10 };
static const double GOOD_EFFICIENCY = 0.98;

static const char *kind_of(const jsi_scaling *scaling) { return scaling->weak ? "weak" : "strong"; }

static json_t *loss_fields(const jsi_scaling_loss *loss) {
    json_t *out = jsi_cost_fields(&loss->item);
    JSI_FIELDS(out, loss, lost_ns, share, ideal_ns, time_ns);
    JSI_PUT(out, "times_s", JSI_ROWS(time_ns, loss->times_ns, jsi_json_number(jsi_seconds(round(*time_ns)))));
    jsi_put_significance(out, loss->significance);
    return out;
}

static json_t *run_fields(const jsi_scaled_run *run) {
    json_t *out =
        JSI_OBJECT(run, run, rank_count, wall_ns, speedup, efficiency, global, computation, waiting_for_cpu_ns);
    jsi_put_factors(out, run->factors);
    return out;
}

static void describe(json_t *out, const void *result) {
    const jsi_scaling *scaling = result;
    JSI_PUT(out, "kind", kind_of(scaling));
    JSI_FIELDS(out, scaling, kind_guessed);
    JSI_PUT(out, "runs", JSI_ROWS(each, scaling->runs, run_fields(each)));
    JSI_PUT(out, "losses", JSI_ROWS(loss, scaling->losses, loss_fields(loss)));
}

static void print_lead(FILE *out, const void *result) {
    const jsi_scaling *scaling = result;
    const jsi_scaled_run *first = scaling->runs.items, *last = first + scaling->runs.count - 1;
    const jsi_cost *worst = NULL;
    JSI_EACH (loss, scaling->losses)
        if (!worst && loss->significance == JSI_SIGNIFICANT) worst = &loss->item;
    fprintf(out, "From %s to %s ranks, the efficiency of %s scaling is %s. ", COUNT(first->rank_count),
            COUNT(last->rank_count), kind_of(scaling), SHARE(last->efficiency));
    if (worst)
        fprintf(out,
                last->efficiency < GOOD_EFFICIENCY ? "Most is lost in %s.\n" : "What %s loses is gained elsewhere.\n",
                jsi_as_cost(worst).text);
    else
        fputs("No loss can be told from the noise.\n", out);
    JSI_EACH (each, scaling->runs)
        if (each->waiting_for_cpu_ns >=
            fmax(JSI_MIN_TAKEN_SHARE, JSI_TAKEN_CORE_SHARE * (1 - each->efficiency)) * each->wall_ns)
            fprintf(out,
                    "That need not be the code: with %s, one waited for a CPU for %s of the time. `jsireport "
                    "anomalies` says what took it.\n",
                    COUNTED(each->rank_count, "rank"), SHARE(each->waiting_for_cpu_ns / each->wall_ns));
}

static void print_losses(FILE *out, const jsi_scaling *scaling, jsi_significance wanted, const char *heading) {
    jsi_text_table table = {heading, .max_rows = SHOWN_LOSSES};
    JSI_EACH (loss, scaling->losses)
        if (loss->significance == wanted)
            JSI_ROW(table, {"lost", jsi_as_time(loss->lost_ns)}, {"share", jsi_as_share(loss->share)},
                    {"ideal", jsi_as_time(loss->ideal_ns)}, {"real", jsi_as_time(loss->time_ns)},
                    {"what", jsi_as_cost(&loss->item)}, {"where", jsi_as_location(loss->item.frame)});
    jsi_print_table(out, &table);
}

enum { NAME_WIDTH = 26, INDENT = 2, FACTOR_WIDTH = 8 };

static void print_name(FILE *out, int depth, const char *name) {
    fprintf(out, "\n%*s%-*s", INDENT * (1 + depth), "", NAME_WIDTH - INDENT * depth, name);
}

static void print_factor(FILE *out, double value) {
    fprintf(out, "%*s", FACTOR_WIDTH, isnan(value) ? "-" : jsi_phrase("%.2f", value).text);
}

/* `part` is the offset of a jsi_factors in a jsi_efficiency. */
static void print_factors(FILE *out, const jsi_scaling *scaling, const char *name, int depth, size_t part,
                          size_t rows) {
    const char *const names[] = {name, "load balance", "communication", "serialisation", "transfer"};
    for (size_t row = 0; row < rows; row++) {
        print_name(out, depth + (int)(row + 1) / 2, names[row]);
        JSI_EACH (each, scaling->runs) {
            const jsi_factors *of = (const jsi_factors *)((const char *)each->factors + part);
            print_factor(out, (double[]){of->parallel, of->load_balance, of->communication, of->serialisation,
                                         of->transfer}[row]);
        }
    }
}

static void print_pop_table(FILE *out, const jsi_scaling *scaling) {
    enum { ALL_ROWS = sizeof(jsi_factors) / sizeof(double) };
    bool has_threads = false, lacks_path = false;
    fputs("\nEach factor is the product of those indented under it", out);
    print_name(out, 0, "ranks");
    JSI_EACH (each, scaling->runs) {
        fprintf(out, "%*u", FACTOR_WIDTH, each->rank_count);
        has_threads |= each->factors->threads != NULL;
        lacks_path |= isnan(each->factors->all.serialisation);
    }
    print_name(out, 0, "global");
    JSI_EACH (each, scaling->runs) print_factor(out, each->global);
    print_factors(out, scaling, "parallel", 1, offsetof(jsi_efficiency, all), has_threads ? 1 : ALL_ROWS);
    if (has_threads) print_factors(out, scaling, "MPI", 2, offsetof(jsi_efficiency, mpi), ALL_ROWS);
    if (has_threads) print_factors(out, scaling, "OpenMP", 2, offsetof(jsi_efficiency, openmp), ALL_ROWS);
    print_name(out, 1, "computation scaling");
    JSI_EACH (each, scaling->runs) print_factor(out, each->computation);
    fputs(lacks_path ? "\n  Serialisation and transfer need runs made with jsirun --critical-path.\n" : "\n", out);
}

static void print_details(FILE *out, const void *result) {
    const jsi_scaling *scaling = result;
    jsi_text_table runs = {.max_rows = SIZE_MAX};
    JSI_EACH (each, scaling->runs)
        JSI_ROW(runs, {"ranks", jsi_as_count(each->rank_count)}, {"wall", jsi_as_time(each->wall_ns)},
                {"speed-up", jsi_as_number(each->speedup)}, {"efficiency", jsi_as_share(each->efficiency)},
                {"run", jsi_as_text(each->run)});
    fputc('\n', out);
    jsi_print_table(out, &runs);
    print_pop_table(out, scaling);
    print_losses(out, scaling, JSI_SIGNIFICANT, "What stops scaling, in the time of a mean rank of the largest run");
    print_losses(out, scaling, JSI_CANNOT_TELL, JSI_CANNOT_TELL_HEADING);
    if (scaling->kind_guessed)
        fprintf(out, "\nThe ranks' computing times suggest %s scaling. Give --strong or --weak to be sure.\n",
                kind_of(scaling));
}

static const void *run(jsi_query *query, jsi_error *error) {
    bool strong = query->values[STRONG].on, weak = query->values[WEAK].on;
    jsi_scaling_kind kind = strong ? JSI_SCALING_STRONG : weak ? JSI_SCALING_WEAK : JSI_SCALING_GUESSED;
    const jsi_scaling *result = NULL;
    if (strong && weak)
        jsi_fail(error, "give --strong or --weak, not both");
    else
        result = jsi_find_scaling(query->jobs, query->job_count, kind, error);
    if (!result) query->exit_status = JSI_EXIT_USAGE;
    const char *first = jsi_job_attribute(query->jobs[0], JSI_KEY_PROGRAM);
    for (size_t i = 1; first && i < query->job_count; i++) {
        const char *own = jsi_job_attribute(query->jobs[i], JSI_KEY_PROGRAM);
        if (own && strcmp(own, first) != 0)
            JSI_WARN(
                query->jobs[i], TEXT,
                .text = jsi_sentence(query->jobs[i], "its program is %s, and that of the smallest run %s", own, first));
    }
    return result;
}

const jsi_command jsi_scaling_command = {
    "scaling",
    "Speed-up and the POP factors over runs of different sizes, and what stops scaling.",
    run,
    describe,
    print_lead,
    print_details,
    .csv_list = "losses",
    .takes_region = true,
    .options = {[STRONG] = {"--strong", JSI_TAKES_NOTHING, .help = "The runs solve the same problem."},
                [WEAK] = {"--weak", JSI_TAKES_NOTHING, .help = "The problem grows with the ranks."}},
    .operands = "MEASUREMENT MEASUREMENT...",
    .min_runs = 2,
    .max_runs = SIZE_MAX};
