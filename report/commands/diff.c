#include "aggregate/profile/diff.h"

#include "report/command.h"
#include "report/commands/costs.h"

enum { SHOWN_CHANGES = 10 };

static json_t *run_fields(const jsi_compared_run *run) {
    return JSI_OBJECT(run, run, rank_count, wall_ns, compute_ns, mpi_ns, waiting_for_cpu_ns);
}

static json_t *change_fields(const jsi_change *change) {
    json_t *out = jsi_cost_fields(&change->item);
    JSI_FIELDS(out, change, before_ns, after_ns, change_ns);
    jsi_put_significance(out, change->significance);
    return out;
}

static void describe(json_t *out, const void *result) {
    const jsi_diff *diff = result;
    JSI_PUT(out, "before", run_fields(&diff->before));
    JSI_PUT(out, "after", run_fields(&diff->after));
    JSI_PUT(out, "changes", JSI_ROWS(change, diff->changes, change_fields(change)));
}

static void print_lead(FILE *out, const void *result) {
    const jsi_diff *diff = result;
    const jsi_change *largest = NULL;
    JSI_EACH (change, diff->changes)
        if (change->significance == JSI_SIGNIFICANT && (!largest || fabs(change->change_ns) > fabs(largest->change_ns)))
            largest = change;
    double change_ns = diff->after.wall_ns - diff->before.wall_ns, share = change_ns / diff->before.wall_ns;
    fprintf(out, "The wall time went from %s to %s", TIME(diff->before.wall_ns), TIME(diff->after.wall_ns));
    if (isfinite(share)) fprintf(out, " (%s%s)", share >= 0 ? "+" : "", SHARE(share));
    if (largest)
        fprintf(out, ". The largest change is a %s of %s, in %s.\n", largest->change_ns < 0 ? "gain" : "loss",
                TIME(fabs(largest->change_ns)), jsi_as_cost(&largest->item).text);
    else
        fputs(". No change can be told from the noise.\n", out);
    if (largest &&
        (diff->after.waiting_for_cpu_ns - diff->before.waiting_for_cpu_ns) / change_ns >= JSI_TAKEN_CORE_SHARE &&
        fabs(share) >= JSI_MIN_TAKEN_SHARE)
        fprintf(out,
                "That need not be the code: a rank waited for a CPU for up to %s before and %s after, which is in the "
                "times below. `jsireport anomalies` says what took it.\n",
                TIME(diff->before.waiting_for_cpu_ns), TIME(diff->after.waiting_for_cpu_ns));
}

static void add_change(jsi_text_table *table, const jsi_change *change) {
    JSI_ROW(*table, {"change", jsi_as_time(change->change_ns)}, {"before", jsi_as_time(change->before_ns)},
            {"after", jsi_as_time(change->after_ns)}, {"what", jsi_as_cost(&change->item)},
            {"where", jsi_as_location(change->item.frame)});
}

static void print_details(FILE *out, const void *result) {
    const jsi_diff *diff = result;
    jsi_text_table slower = {"Slower, in self time summed over ranks", .max_rows = SHOWN_CHANGES},
                   faster = {"Faster, in self time summed over ranks", .max_rows = SHOWN_CHANGES},
                   untold = {JSI_CANNOT_TELL_HEADING, .max_rows = SHOWN_CHANGES};
    size_t noisy = 0;
    for (size_t i = 0; i < diff->changes.count; i++) {
        const jsi_change *change = &diff->changes.items[i],
                         *from_end = &diff->changes.items[diff->changes.count - 1 - i];
        noisy += change->significance == JSI_WITHIN_NOISE;
        if (change->significance == JSI_SIGNIFICANT && change->change_ns > 0) add_change(&slower, change);
        if (from_end->significance == JSI_SIGNIFICANT && from_end->change_ns <= 0) add_change(&faster, from_end);
        if (change->significance == JSI_CANNOT_TELL && !isnan(change->change_ns)) add_change(&untold, change);
    }
    jsi_print_table(out, &slower);
    jsi_print_table(out, &faster);
    jsi_print_table(out, &untold);
    if (noisy) fprintf(out, "\nWithin the noise: %s or call%s.\n", COUNTED(noisy, "function"), PLURAL(noisy));
}

static const void *run(jsi_query *query, jsi_error *error) {
    return (void)error, jsi_find_diff(query->jobs[0], query->jobs[1]);
}

const jsi_command jsi_diff_command = {"diff",
                                      "What got slower or faster between two runs, by function and MPI call.",
                                      run,
                                      describe,
                                      print_lead,
                                      print_details,
                                      .csv_list = "changes",
                                      .takes_region = true,
                                      .operands = "BEFORE AFTER",
                                      .min_runs = 2,
                                      .max_runs = 2};
