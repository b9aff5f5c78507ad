#include "aggregate/waits/efficiency.h"

#include "report/command.h"
#include "report/text.h"

#include <math.h>

enum { NAME_WIDTH = 30, INDENT = 2 };

static jsi_cell name_of(const json_t *factor) {
    jsi_cell name = jsi_cell_of(json_object_get(factor, "name"), JSI_AS_TEXT);
    for (char *gap; (gap = strchr(name.text, '_'));) *gap = ' ';
    return name;
}

/* The lowest of the factors that are not split further. */
static const json_t *worst_factor(const json_t *factors) {
    const json_t *worst = NULL;
    for (size_t i = 1; i < json_array_size(factors); i++) {
        const json_t *factor = json_array_get(factors, i), *next = json_array_get(factors, i + 1);
        bool split =
            jsi_number_at(next, "depth") > jsi_number_at(factor, "depth") && !isnan(jsi_number_at(next, "value"));
        if (!split && jsi_number_at(factor, "value") < (worst ? jsi_number_at(worst, "value") : 1)) worst = factor;
    }
    return worst;
}

static void print_text(FILE *out, const json_t *result) {
    const double notable_loss = 0.05;
    const json_t *factors = json_object_get(result, "factors"), *worst = worst_factor(factors);
    if (isnan(jsi_number_at(result, "parallel"))) {
        fputs("No summaries show these ranks at these times.\n", out);
        return;
    }
    fprintf(out, "Parallel efficiency is %.2f.", jsi_number_at(result, "parallel"));
    if (1 - jsi_number_at(worst, "value") >= notable_loss) fprintf(out, " Most is lost to %s.", name_of(worst).text);
    fputs("\n\nEach factor is the product of those indented under it\n", out);
    for (size_t i = 0; i < json_array_size(factors); i++) {
        const json_t *factor = json_array_get(factors, i);
        int indent = INDENT * (1 + (int)jsi_number_at(factor, "depth"));
        fprintf(out, "%*s%-*s", indent, "", NAME_WIDTH - indent, name_of(factor).text);
        if (jsi_text_at(factor, "meaning"))
            fprintf(out, "%.2f  %s\n", jsi_number_at(factor, "value"), jsi_text_at(factor, "meaning"));
        else
            fputs("   -  Not observed.\n", out);
    }
    jsi_print_bullets(out, "What to try", json_object_get(result, "advice"));
}

static json_t *run(jsi_query *query, jsi_error *error) { return jsi_efficiency(query->jobs[0], error); }

const jsi_command jsi_efficiency_command = {
    .name = "efficiency",
    .help = "Parallel efficiency, split into load balance, serialisation and transfer.",
    .run = run,
    .print_text = print_text,
    .csv_list = "factors",
};
