#include "aggregate/diff.h"

#include "report/command.h"
#include "report/text.h"

#include <math.h>

enum { SHOWN_CHANGES = 10 };

static const jsi_column change_columns[] = {
    {"change", "change_s", JSI_AS_TIME}, {"before", "before_s", JSI_AS_TIME},    {"after", "after_s", JSI_AS_TIME},
    {"what", "name", JSI_AS_FUNCTION},   {"where", "location", JSI_AS_LOCATION},
};

static void print_text(FILE *out, const json_t *result) {
    const json_t *before = json_object_get(result, "before"), *after = json_object_get(result, "after");
    json_t *slower = json_array(), *faster = json_array(), *change;
    size_t i, noisy = 0;
    json_array_foreach (json_object_get(result, "changes"), i, change) {
        const json_t *within_noise = json_object_get(change, "within_noise");
        noisy += json_is_true(within_noise);
        if (!json_is_false(within_noise)) continue;
        if (jsi_number_at(change, "change_s") > 0)
            json_array_append(slower, change);
        else
            json_array_insert(faster, 0, change);
    }
    double ratio = jsi_number_at(after, "wall_s") / jsi_number_at(before, "wall_s");
    fprintf(out, "The wall time went from %s to %s", JSI_SHOW(before, "wall_s", JSI_AS_TIME),
            JSI_SHOW(after, "wall_s", JSI_AS_TIME));
    if (isfinite(ratio)) fprintf(out, " (%s%s)", ratio >= 1 ? "+" : "", jsi_share_label(ratio - 1).text);
    double loss_s = fmax(jsi_number_at(json_array_get(slower, 0), "change_s"), 0);
    bool gained = -jsi_number_at(json_array_get(faster, 0), "change_s") > loss_s;
    const json_t *largest = json_array_get(gained ? faster : slower, 0);
    if (largest)
        fprintf(out, ". The largest change is a %s of %s, in %s.\n", gained ? "gain" : "loss",
                jsi_time_label(fabs(jsi_number_at(largest, "change_s"))).text,
                JSI_SHOW(largest, "name", JSI_AS_FUNCTION));
    else
        fputs(". Nothing that was observed changed by more than the noise.\n", out);
    if (json_array_size(slower)) fputs("\nSlower, in self time summed over ranks\n", out);
    JSI_PRINT_TABLE(out, slower, change_columns, SHOWN_CHANGES);
    if (json_array_size(faster)) fputs("\nFaster, in self time summed over ranks\n", out);
    JSI_PRINT_TABLE(out, faster, change_columns, SHOWN_CHANGES);
    if (noisy)
        fprintf(out, "\nWithin the noise: %zu function%s or call%s.\n", noisy, jsi_plural((double)noisy),
                jsi_plural((double)noisy));
    json_decref(slower);
    json_decref(faster);
}

static json_t *run(jsi_request *request, jsi_error *error) {
    (void)error;
    return jsi_diff(request->jobs[0], request->jobs[1]);
}

const jsi_command jsi_diff_command = {
    .name = "diff",
    .help = "What got slower or faster between two runs, by function and MPI call.",
    .run = run,
    .print_text = print_text,
    .csv_list = "changes",
    .operands = "BEFORE AFTER",
    .least_runs = 2,
    .most_runs = 2,
};
