#include "aggregate/profile/diff.h"

#include "report/command.h"
#include "report/text.h"

#include <math.h>

enum { SHOWN_CHANGES = 10 };

static const jsi_column change_columns[] = {
    {"change", "change_s", JSI_AS_TIME}, {"before", "before_s", JSI_AS_TIME},    {"after", "after_s", JSI_AS_TIME},
    {"what", "name", JSI_AS_FUNCTION},   {"where", "location", JSI_AS_LOCATION},
};

/* The changes by their verdict. */
typedef struct {
    json_t *slower, *faster, *untold;
    size_t noisy;
} verdicts;

static verdicts sort_changes(const json_t *changes) {
    verdicts all = {json_array(), json_array(), json_array(), 0};
    json_t *change;
    size_t i;
    json_array_foreach (changes, i, change) {
        const json_t *within_noise = json_object_get(change, "within_noise");
        double change_s = jsi_number_at(change, "change_s");
        if (json_is_true(within_noise))
            all.noisy++;
        else if (json_is_false(within_noise) && change_s > 0)
            json_array_append(all.slower, change);
        else if (json_is_false(within_noise))
            json_array_insert(all.faster, 0, change);
        else if (!isnan(change_s))
            json_array_append(all.untold, change);
    }
    return all;
}

static void print_finding(FILE *out, const json_t *result, const verdicts *all) {
    const json_t *before = json_object_get(result, "before"), *after = json_object_get(result, "after");
    double ratio = jsi_number_at(after, "wall_s") / jsi_number_at(before, "wall_s");
    fprintf(out, "The wall time went from %s to %s", JSI_SHOW(before, "wall_s", JSI_AS_TIME),
            JSI_SHOW(after, "wall_s", JSI_AS_TIME));
    if (isfinite(ratio)) fprintf(out, " (%s%s)", ratio >= 1 ? "+" : "", jsi_share_label(ratio - 1).text);
    double loss_s = fmax(jsi_number_at(json_array_get(all->slower, 0), "change_s"), 0);
    bool gained = -jsi_number_at(json_array_get(all->faster, 0), "change_s") > loss_s;
    const json_t *largest = json_array_get(gained ? all->faster : all->slower, 0);
    if (largest)
        fprintf(out, ". The largest change is a %s of %s, in %s.\n", gained ? "gain" : "loss",
                jsi_time_label(fabs(jsi_number_at(largest, "change_s"))).text,
                JSI_SHOW(largest, "name", JSI_AS_FUNCTION));
    else
        fputs(". No change can be told from the noise.\n", out);
}

static void print_changes(FILE *out, const char *title, const json_t *changes) {
    if (json_array_size(changes)) fprintf(out, "\n%s\n", title);
    JSI_PRINT_TABLE(out, changes, change_columns, SHOWN_CHANGES);
}

static void print_text(FILE *out, const json_t *result) {
    verdicts all = sort_changes(json_object_get(result, "changes"));
    print_finding(out, result, &all);
    print_changes(out, "Slower, in self time summed over ranks", all.slower);
    print_changes(out, "Faster, in self time summed over ranks", all.faster);
    print_changes(out, "Perhaps only moved to or from ranks without samples; jsirun --sample-ranks=all would tell",
                  all.untold);
    if (all.noisy)
        fprintf(out, "\nWithin the noise: %zu function%s or call%s.\n", all.noisy, jsi_plural((double)all.noisy),
                jsi_plural((double)all.noisy));
    json_decref(all.slower);
    json_decref(all.faster);
    json_decref(all.untold);
}

static json_t *run(jsi_query *query, jsi_error *error) {
    (void)error;
    return jsi_diff(query->jobs[0], query->jobs[1]);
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
