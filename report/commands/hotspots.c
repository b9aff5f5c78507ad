#include "aggregate/profile/hotspots.h"

#include "base/text.h"
#include "report/command.h"
#include "report/commands/profile.h"

enum { SHOWN_FUNCTIONS = 15, SHOWN_GROUPS = 6 };
/* Smaller shares of the time are not worth a line. */
static const double MIN_SHARE = 0.001;
/* A line with less of its function's time is not where it mostly arises. */
static const double MIN_LINE_SHARE = 0.3;

static json_t *function_fields(const jsi_hot_function *function) {
    static const char *const kinds[] = {"program", "runtime", "mpi", "tool"};
    json_t *out = JSI_OBJECT(function, name);
    JSI_PUT(out, "kind", function->frame ? kinds[function->frame->kind] : "call");
    JSI_PUT(out, "module", function->frame ? function->frame->module : NULL);
    JSI_FIELDS(out, function, inlined_into, self_ns, self_low_ns, self_high_ns, total_ns, share, samples);
    JSI_PUT(out, "lines", JSI_ROWS(line, function->lines, JSI_OBJECT(line, frame, self_ns)));
    return out;
}

static void describe(json_t *out, const void *result) {
    const jsi_hotspots *all = result;
    JSI_FIELDS(out, all, time_ns, mpi_ns, observed_ns, unobserved_ns, samples, only_while_slow);
    JSI_PUT(out, "functions", JSI_ROWS(function, all->functions, function_fields(function)));
    JSI_PUT(out, "groups", JSI_ROWS(group, all->groups, JSI_OBJECT(group, ranks, sampled_ranks, observed, compute_ns)));
}

/* `at halo.c:42`, `at halo.c:42, inlined into main`, or for a library `from solve, halo.c:42`. */
static jsi_cell where(const jsi_hot_function *function) {
    if (!function->lines.count) return jsi_as_text(NULL);
    const jsi_frame *line = function->lines.items[0].frame;
    jsi_cell location = jsi_as_location(line);
    if (line->function_key != function->key && function->lines.items[0].self_ns < MIN_LINE_SHARE * function->self_ns)
        return jsi_as_text("from many places");
    if (line->function_key != function->key)
        return jsi_phrase("from %s%s%s", FUNCTION(line->function), line->file ? ", " : "",
                          line->file ? location.text : "");
    if (!line->file) return jsi_phrase("in %s", line->module);
    return function->inlined_into
               ? jsi_phrase("at %s, inlined into %s", location.text, FUNCTION(function->inlined_into))
               : jsi_phrase("at %s", location.text);
}

static jsi_cell interval_of(const jsi_hot_function *function) {
    jsi_cell cell = function->frame ? jsi_phrase("%s to %s", TIME(function->self_low_ns), TIME(function->self_high_ns))
                                    : jsi_as_text("timed");
    cell.is_number = true;
    return cell;
}

static bool misses_much(const jsi_hotspots *all) {
    return all->unobserved_ns / all->time_ns >= JSI_MIN_UNOBSERVED_SHARE;
}

static void print_lead(FILE *out, const void *result) {
    const jsi_hotspots *all = result;
    const jsi_hot_function *top = all->functions.items;
    if (all->samples && top)
        fprintf(out,
                "%s takes the most time: %s of %s, summed over ranks. Communication takes %s in all.\nThe rest is "
                "estimated from "
                "%s.\n",
                FUNCTION(top->name), SHARE(top->share), TIME(all->time_ns), SHARE(all->mpi_ns / all->time_ns),
                COUNTED(all->samples, "sample"));
    else
        fputs("No stack samples show these ranks outside calls at these times.\n", out);
    jsi_print_gaps(out, all->only_while_slow, all->unobserved_ns / all->time_ns);
}

static void print_details(FILE *out, const void *result) {
    const jsi_hotspots *all = result;
    jsi_text_table functions = {"Functions, summed over ranks and threads", .max_rows = SHOWN_FUNCTIONS},
                   groups = {"Groups of ranks that behave alike", .max_rows = SHOWN_GROUPS};
    JSI_EACH (function, all->functions)
        if (function->share >= MIN_SHARE)
            JSI_ROW(functions, {"share", jsi_as_share(function->share)}, {"self", jsi_as_time(function->self_ns)},
                    {"95% interval", interval_of(function)}, {"total", jsi_as_time(function->total_ns)},
                    {"function", jsi_as_function(function->name)}, {"mostly", where(function)});
    jsi_print_table(out, &functions);
    JSI_EACH (group, all->groups)
        if (all->groups.count > 1)
            JSI_ROW(groups, {"outside calls", jsi_as_time(group->compute_ns)}, {"ranks", jsi_as_ranges(&group->ranks)},
                    {"sampled", jsi_as_ranges(&group->sampled_ranks)});
    jsi_print_table(out, &groups);
    jsi_print_how_to_get_names(out, all->nameless);
    JSI_EACH (group, all->groups) {
        if (group->observed || !misses_much(all)) continue;
        fprintf(out, "\nTo see the rest, add rank %u to jsirun's --sample-ranks.\n", group->ranks.items[0].first);
        return;
    }
}

static const void *run(jsi_query *query, jsi_error *error) { return (void)error, jsi_find_hotspots(query->jobs[0]); }

const jsi_command jsi_hotspots_command = {"hotspots",
                                          "The whole job's time by function and source line, with intervals.",
                                          run,
                                          describe,
                                          print_lead,
                                          print_details,
                                          .csv_list = "functions",
                                          .takes_region = true};
