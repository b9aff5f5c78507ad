#include "aggregate/profile/scaling.h"

#include "report/command.h"
#include "report/text.h"

enum { STRONG, WEAK };
enum { SHOWN_LOSSES = 10 };

static const jsi_column run_columns[] = {
    {"ranks", "rank_count", JSI_AS_COUNT},
    {"wall", "wall_s", JSI_AS_TIME},
    {"speed-up", "speedup", JSI_AS_NUMBER},
    {"efficiency", "efficiency", JSI_AS_SHARE},
    {"computation", "computation", JSI_AS_SHARE},
    {"load balance", "load_balance", JSI_AS_SHARE},
    {"communication", "communication", JSI_AS_SHARE},
    {"run", "run", JSI_AS_TEXT},
};

static const jsi_column loss_columns[] = {
    {"lost", "lost_s", JSI_AS_TIME}, {"share", "share", JSI_AS_SHARE},  {"ideal", "ideal_s", JSI_AS_TIME},
    {"real", "time_s", JSI_AS_TIME}, {"what", "name", JSI_AS_FUNCTION}, {"where", "location", JSI_AS_LOCATION},
};

static void print_text(FILE *out, const json_t *result) {
    const json_t *runs = json_object_get(result, "runs");
    const json_t *first = json_array_get(runs, 0), *last = json_array_get(runs, json_array_size(runs) - 1);
    json_t *losses = json_array(), *untold = json_array(), *loss;
    size_t i;
    json_array_foreach (json_object_get(result, "losses"), i, loss) {
        const json_t *within_noise = json_object_get(loss, "within_noise");
        if (!json_is_true(within_noise)) json_array_append(json_is_false(within_noise) ? losses : untold, loss);
    }
    fprintf(out, "From %s to %s ranks, the efficiency of %s scaling is %s. ",
            JSI_SHOW(first, "rank_count", JSI_AS_COUNT), JSI_SHOW(last, "rank_count", JSI_AS_COUNT),
            jsi_text_at(result, "kind"), JSI_SHOW(last, "efficiency", JSI_AS_SHARE));
    if (json_array_size(losses))
        fprintf(out, "Most is lost in %s.\n\n", JSI_SHOW(json_array_get(losses, 0), "name", JSI_AS_FUNCTION));
    else
        fputs("No loss can be told from the noise.\n\n", out);
    JSI_PRINT_TABLE(out, runs, run_columns, SIZE_MAX);
    if (json_array_size(losses)) fputs("\nWhat stops scaling, in the time of a mean rank of the largest run\n", out);
    JSI_PRINT_TABLE(out, losses, loss_columns, SHOWN_LOSSES);
    if (json_array_size(untold))
        fputs("\nPerhaps only moved to or from ranks without samples; jsirun --sample-ranks=all would tell\n", out);
    JSI_PRINT_TABLE(out, untold, loss_columns, SHOWN_LOSSES);
    json_decref(losses);
    json_decref(untold);
    if (json_is_true(json_object_get(result, "kind_guessed")))
        fprintf(out, "\nThe ranks' computing times suggest %s scaling. Give --strong or --weak to be sure.\n",
                jsi_text_at(result, "kind"));
}

static json_t *run(jsi_query *query, jsi_error *error) {
    bool strong = query->values[STRONG].on, weak = query->values[WEAK].on;
    jsi_scaling_kind kind = strong ? JSI_SCALING_STRONG : weak ? JSI_SCALING_WEAK : JSI_SCALING_GUESSED;
    json_t *result = NULL;
    if (strong && weak)
        jsi_fail(error, "give --strong or --weak, not both");
    else
        result = jsi_scaling(query->jobs, query->job_count, kind, error);
    if (!result) query->exit_status = JSI_EXIT_USAGE;
    return result;
}

const jsi_command jsi_scaling_command = {
    .name = "scaling",
    .help = "Speed-up and efficiency over runs of different sizes, and what stops scaling.",
    .run = run,
    .print_text = print_text,
    .csv_list = "losses",
    .options = {[STRONG] = {"--strong", JSI_TAKES_NOTHING, .help = "The runs solve the same problem."},
                [WEAK] = {"--weak", JSI_TAKES_NOTHING, .help = "The problem grows with the ranks."}},
    .operands = "MEASUREMENT MEASUREMENT...",
    .least_runs = 2,
    .most_runs = SIZE_MAX,
};
