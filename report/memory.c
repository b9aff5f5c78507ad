#include "aggregate/memory/allocations.h"
#include "aggregate/memory/resident.h"
#include "report/command.h"
#include "report/text.h"
#include "report/time_axis.h"

#include <math.h>

enum { SHOWN_SITES = 10, SHOWN_CHURN = 5, MAX_CELLS = 60 };
/* The largest rank over the mean; ranks that do the same work differ by less. */
static const double NOTABLE_IMBALANCE = 1.2;

static const jsi_column rank_columns[] = {
    {"rank", "rank", JSI_AS_NUMBER},         {"host", "host", JSI_AS_TEXT},
    {"peak", "peak_rss_bytes", JSI_AS_SIZE}, {"at", "peak_s", JSI_AS_MOMENT},
    {"last", "last_rss_bytes", JSI_AS_SIZE}, {"growth a second", "growth_bytes_per_s", JSI_AS_SIZE},
    {"ended", "ended", JSI_AS_TEXT},
};

static const jsi_column live_columns[] = {
    {"at the end", "live_at_end_bytes", JSI_AS_SIZE},
    {"95% interval", "interval", JSI_AS_SIZE},
    {"at the peak", "live_at_peak_bytes", JSI_AS_SIZE},
    {"function", "function", JSI_AS_FUNCTION},
    {"line", "location", JSI_AS_LOCATION},
    {"through", "through", JSI_AS_FUNCTION},
};

static const jsi_column churn_columns[] = {
    {"allocated", "allocated_bytes", JSI_AS_SIZE},
    {"95% interval", "interval", JSI_AS_SIZE},
    {"blocks", "blocks", JSI_AS_COUNT},
    {"function", "function", JSI_AS_FUNCTION},
    {"line", "location", JSI_AS_LOCATION},
    {"through", "through", JSI_AS_FUNCTION},
};

static void print_findings(FILE *out, const json_t *result) {
    const json_t *largest = json_array_get(json_object_get(result, "largest_ranks"), 0);
    const json_t *fastest = json_object_get(result, "fastest_growing"), *host = json_object_get(result, "fullest_host");
    if (json_is_object(fastest))
        fprintf(out, "Memory grows steadily on %s: on rank %s by %s a second.\n",
                jsi_ranks_phrase(json_object_get(result, "growing_ranks")).text,
                JSI_SHOW(fastest, "rank", JSI_AS_NUMBER), JSI_SHOW(fastest, "growth_bytes_per_s", JSI_AS_SIZE));
    fprintf(out, "The largest rank, %s, peaked at %s resident", JSI_SHOW(largest, "rank", JSI_AS_NUMBER),
            JSI_SHOW(largest, "peak_rss_bytes", JSI_AS_SIZE));
    double imbalance = jsi_number_at(result, "imbalance");
    if (imbalance >= NOTABLE_IMBALANCE) fprintf(out, ", %.1f times the mean", imbalance);
    if (imbalance < NOTABLE_IMBALANCE) fputs(", near the mean", out);
    if (!isnan(imbalance))
        fprintf(out, " of %s. The ranks of the fullest host, %s, held %s",
                JSI_SHOW(result, "mean_peak_rss_bytes", JSI_AS_SIZE), JSI_SHOW(host, "host", JSI_AS_TEXT),
                JSI_SHOW(host, "peak_rss_bytes", JSI_AS_SIZE));
    fputs(".\n", out);
    if (json_is_object(fastest) && strcmp(jsi_text_at(fastest, "ended"), "unknown") == 0)
        fprintf(out, "Rank %s was last seen at %s. If it no longer runs, it may have been killed for lack of memory.\n",
                JSI_SHOW(fastest, "rank", JSI_AS_NUMBER), JSI_SHOW(fastest, "last_rss_bytes", JSI_AS_SIZE));
}

static void print_courses(FILE *out, const json_t *result) {
    const json_t *ranks = json_object_get(result, "largest_ranks"), *rank;
    double peak = jsi_number_at(result, "peak_rss_bytes"), start_s = jsi_number_at(result, "start_s");
    size_t i, width = 0;
    fprintf(out, "\nResident size over time, in tenths of %s\n", jsi_size_label(peak).text);
    json_array_foreach (ranks, i, rank) {
        const json_t *sizes = json_object_get(rank, "rss_bytes");
        char cells[MAX_CELLS + 1] = "";
        for (width = 0; width < JSI_MIN(json_array_size(sizes), MAX_CELLS); width++) {
            double bytes = json_number_value(json_array_get(sizes, width));
            cells[width] = (char)(bytes > 0 ? '0' + (int)fmin(10 * bytes / peak, 9) : ' ');
        }
        fprintf(out, JSI_MAP_ROW "\n", JSI_SHOW(rank, "rank", JSI_AS_NUMBER), cells);
    }
    jsi_print_time_axis(out, width, start_s, start_s + (double)width * jsi_number_at(result, "step_s"));
    fputs("\nThe largest ranks\n", out);
    JSI_PRINT_TABLE(out, ranks, rank_columns, SIZE_MAX);
}

/* Copies of the sites, with the interval between two of their keys as text. */
static json_t *with_intervals(const json_t *sites, const char *low, const char *high) {
    json_t *rows = json_array(), *site;
    size_t i;
    json_array_foreach (sites, i, site) {
        json_t *row = json_copy(site);
        if (jsi_number_at(site, low) < jsi_number_at(site, high))
            jsi_set(row, "interval",
                    jsi_json_printf("%s to %s", JSI_SHOW(site, low, JSI_AS_SIZE), JSI_SHOW(site, high, JSI_AS_SIZE)));
        jsi_append(rows, row);
    }
    return rows;
}

static void print_sites(FILE *out, const json_t *sites, const json_t *totals) {
    json_t *live = with_intervals(sites, "live_at_end_low_bytes", "live_at_end_high_bytes");
    json_t *churn = with_intervals(sites, "allocated_low_bytes", "allocated_high_bytes");
    jsi_sort_worst_first(churn, "allocated_bytes");
    fprintf(out, "\nLive allocations, summed over ranks: %s at their peaks and %s at the end\n",
            JSI_SHOW(totals, "live_at_peak_bytes", JSI_AS_SIZE), JSI_SHOW(totals, "live_at_end_bytes", JSI_AS_SIZE));
    JSI_PRINT_TABLE(out, live, live_columns, SHOWN_SITES);
    fprintf(out, "\nAll allocations, freed or not: %s\n", JSI_SHOW(totals, "allocated_bytes", JSI_AS_SIZE));
    JSI_PRINT_TABLE(out, churn, churn_columns, SHOWN_CHURN);
    if (jsi_number_at(totals, "sample_bytes") > 1)
        fprintf(out,
                "\nEstimated from a sample in each %s or less. Sites below that may be missing; --full is exact.\n",
                JSI_SHOW(totals, "sample_bytes", JSI_AS_SIZE));
    json_decref(live);
    json_decref(churn);
}

static void print_text(FILE *out, const json_t *result) {
    const json_t *sites = json_object_get(result, "sites"), *totals = json_object_get(result, "allocations");
    if (json_array_size(json_object_get(result, "largest_ranks"))) {
        print_findings(out, result);
        print_courses(out, result);
    } else {
        fputs("No resident sizes were recorded for these ranks at these times.\n", out);
    }
    if (json_array_size(sites))
        print_sites(out, sites, totals);
    else if (json_is_object(totals))
        fputs("\nNo allocation was sampled.\n", out);
    else
        fputs("\nTo see which code holds the memory, run with `jsirun --memory`.\n", out);
}

static json_t *run(jsi_query *query, jsi_error *error) {
    json_t *result = json_object();
    (void)error;
    jsi_add_resident_sizes(query->jobs[0], query->extent, result);
    jsi_add_allocations(query->jobs[0], result);
    return result;
}

const jsi_command jsi_memory_command = {
    .name = "memory",
    .help = "Resident size over time, its growth, and with jsirun --memory the code that allocates.",
    .run = run,
    .print_text = print_text,
    .csv_list = "per_rank",
};
