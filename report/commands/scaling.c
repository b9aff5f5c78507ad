#include "aggregate/profile/scaling.h"

#include "report/command.h"
#include "report/commands/costs.h"

enum { STRONG, WEAK };
enum { SHOWN_LOSSES = 10 };

static const char *kind_of(const jsi_scaling *scaling) { return scaling->weak ? "weak" : "strong"; }

static json_t *loss_fields(const jsi_scaling_loss *loss) {
    json_t *out = jsi_cost_fields(&loss->item);
    JSI_FIELDS(out, loss, lost_ns, share, ideal_ns, time_ns);
    JSI_PUT(out, "times_s", JSI_ROWS(time_ns, loss->times_ns, jsi_json_number(jsi_seconds(round(*time_ns)))));
    jsi_put_significance(out, loss->significance);
    return out;
}

static void describe(json_t *out, const void *result) {
    const jsi_scaling *scaling = result;
    JSI_PUT(out, "kind", kind_of(scaling));
    JSI_FIELDS(out, scaling, kind_guessed);
    JSI_PUT(out, "runs",
            JSI_ROWS(each, scaling->runs,
                     JSI_OBJECT(each, run, rank_count, wall_ns, speedup, efficiency, computation, parallel,
                                load_balance, communication, waiting_for_cpu_ns)));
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
        fprintf(out, "Most is lost in %s.\n", jsi_as_cost(worst).text);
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

static void print_details(FILE *out, const void *result) {
    const jsi_scaling *scaling = result;
    jsi_text_table runs = {.max_rows = SIZE_MAX};
    JSI_EACH (each, scaling->runs)
        JSI_ROW(runs, {"ranks", jsi_as_count(each->rank_count)}, {"wall", jsi_as_time(each->wall_ns)},
                {"speed-up", jsi_as_number(each->speedup)}, {"efficiency", jsi_as_share(each->efficiency)},
                {"computation", jsi_as_share(each->computation)}, {"load balance", jsi_as_share(each->load_balance)},
                {"communication", jsi_as_share(each->communication)}, {"run", jsi_as_text(each->run)});
    fputc('\n', out);
    jsi_print_table(out, &runs);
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
    return result;
}

const jsi_command jsi_scaling_command = {
    "scaling",
    "Speed-up and efficiency over runs of different sizes, and what stops scaling.",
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
