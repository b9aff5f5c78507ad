#include "aggregate/memory/allocations.h"
#include "aggregate/memory/resident.h"
#include "report/command.h"

enum { SHOWN_SITES = 10, SHOWN_CHURN = 5 };
/* The largest rank over the mean; ranks that do the same work differ by less. */
static const double NOTABLE_IMBALANCE = 1.2;

typedef struct {
    jsi_resident_sizes sizes;
    jsi_allocations heap;
} memory;

static json_t *rank_fields(const jsi_resident_rank *rank) {
    json_t *out = JSI_OBJECT(rank, rank, host), *steps = json_array();
    JSI_PUT(out, "ended", jsi_ending_name(rank->ended));
    JSI_FIELDS(out, rank, peak_rss_bytes, peak_ns, last_rss_bytes, growth_bytes_per_s);
    for (const float *bytes = rank->rss_bytes; bytes < rank->rss_bytes + rank->step_count; bytes++)
        jsi_append(steps, *bytes > 0 ? json_integer(jsi_whole(*bytes)) : json_null());
    JSI_PUT(out, "rss_bytes", steps);
    return out;
}

static void put_range(json_t *out, const char *name, const jsi_byte_range *range) {
    JSI_PUT(out, jsi_phrase("%s_bytes", name).text, jsi_whole(range->bytes));
    JSI_PUT(out, jsi_phrase("%s_low_bytes", name).text, jsi_whole(range->low_bytes));
    JSI_PUT(out, jsi_phrase("%s_high_bytes", name).text, jsi_whole(range->high_bytes));
}

static json_t *with_amounts(json_t *out, const jsi_heap_amounts *amounts) {
    put_range(out, "allocated", &amounts->allocated);
    put_range(out, "live_at_peak", &amounts->live_at_peak);
    put_range(out, "live_at_end", &amounts->live_at_end);
    return out;
}

static const char *function_of(const jsi_allocation_site *site) {
    return site->frame ? site->frame->function : "(unknown)";
}

static json_t *site_fields(const jsi_allocation_site *site) {
    json_t *out = JSI_OBJECT(site, frame, through);
    JSI_PUT(out, "function", function_of(site));
    JSI_PUT(out, "callers", JSI_ROWS(caller, site->callers, jsi_json_text(*caller)));
    JSI_FIELDS(out, site, blocks);
    return with_amounts(out, &site->amounts);
}

static void describe(json_t *out, const void *result) {
    const jsi_resident_sizes *sizes = &((const memory *)result)->sizes;
    const jsi_allocations *heap = &((const memory *)result)->heap;
    JSI_FIELDS(out, sizes, start_ns, step_ns, peak_rss_bytes, mean_peak_rss_bytes, imbalance, growing_ranks);
    JSI_PUT(out, "fullest_host",
            sizes->fullest_host.host ? JSI_OBJECT(&sizes->fullest_host, host, peak_rss_bytes) : NULL);
    JSI_PUT(out, "fastest_growing", sizes->growing_ranks.count ? rank_fields(&sizes->fastest_growing) : NULL);
    JSI_PUT(out, "per_rank", JSI_ROWS(rank, sizes->per_rank, rank_fields(rank)));
    JSI_PUT(out, "largest_ranks", JSI_ROWS(rank, sizes->largest_ranks, rank_fields(rank)));
    json_t *totals = heap->recorded ? with_amounts(json_object(), &heap->totals) : NULL;
    if (totals) JSI_FIELDS(totals, heap, sample_bytes);
    JSI_PUT(out, "allocations", totals);
    JSI_PUT(out, "sites", JSI_ROWS(site, heap->sites, site_fields(site)));
}

static void print_lead(FILE *out, const void *result) {
    const jsi_resident_sizes *sizes = &((const memory *)result)->sizes;
    const jsi_resident_rank *largest = sizes->largest_ranks.items,
                            *fastest = sizes->growing_ranks.count ? &sizes->fastest_growing : NULL;
    if (!largest) {
        fputs("No resident sizes were recorded for these ranks at these times.\n", out);
        return;
    }
    if (fastest)
        fprintf(out, "Memory grows steadily on %s: on rank %u by %s a second.\n", RANKS(sizes->growing_ranks),
                fastest->rank, SIZE(fastest->growth_bytes_per_s));
    fprintf(out, "The largest rank, %u, peaked at %s resident", largest->rank, SIZE(largest->peak_rss_bytes));
    if (sizes->imbalance >= NOTABLE_IMBALANCE) fprintf(out, ", %.1f times the mean", sizes->imbalance);
    if (sizes->imbalance < NOTABLE_IMBALANCE) fputs(", near the mean", out);
    if (!isnan(sizes->imbalance))
        fprintf(out, " of %s. The ranks of the fullest host, %s, held %s", SIZE(sizes->mean_peak_rss_bytes),
                jsi_as_text(sizes->fullest_host.host).text, SIZE(sizes->fullest_host.peak_rss_bytes));
    fputs(".\n", out);
    if (fastest && fastest->ended == JSI_ENDED_UNKNOWN)
        fprintf(out, "Rank %u was last seen at %s. If it no longer runs, it may have been killed for lack of memory.\n",
                fastest->rank, SIZE(fastest->last_rss_bytes));
}

static void print_ranks(FILE *out, const jsi_resident_sizes *sizes) {
    jsi_text_table table = {"The largest ranks", .max_rows = SIZE_MAX};
    size_t width = sizes->largest_ranks.items[0].step_count;
    fprintf(out, "\nResident size over time, in tenths of %s\n", SIZE(sizes->peak_rss_bytes));
    JSI_EACH (rank, sizes->largest_ranks) {
        char cells[JSI_MAX_RESIDENT_STEPS + 1] = "";
        for (size_t i = 0; i < width; i++)
            cells[i] = (char)(rank->rss_bytes[i] > 0
                                  ? '0' + (int)fmin(10.0 * rank->rss_bytes[i] / (double)sizes->peak_rss_bytes, 9)
                                  : ' ');
        fprintf(out, JSI_MAP_ROW "\n", jsi_as_number(rank->rank).text, cells);
        JSI_ROW(table, {"rank", jsi_as_number(rank->rank)}, {"host", jsi_as_text(rank->host)},
                {"peak", jsi_as_size(rank->peak_rss_bytes)}, {"at", jsi_as_moment(rank->peak_ns)},
                {"last", jsi_as_size(rank->last_rss_bytes)}, {"growth a second", jsi_as_size(rank->growth_bytes_per_s)},
                {"ended", jsi_as_text(jsi_ending_name(rank->ended))});
    }
    jsi_print_time_axis(out, width, sizes->start_ns, sizes->start_ns + (double)width * sizes->step_ns);
    jsi_print_table(out, &table);
}

static jsi_cell interval_of(const jsi_byte_range *range) {
    jsi_cell cell = round(range->low_bytes) < round(range->high_bytes)
                        ? jsi_phrase("%s to %s", SIZE(range->low_bytes), SIZE(range->high_bytes))
                        : jsi_as_text(NULL);
    cell.is_number = true;
    return cell;
}

static void print_sites(FILE *out, const jsi_allocations *heap) {
    jsi_text_table live = {.max_rows = SHOWN_SITES}, churn = {.max_rows = SHOWN_CHURN};
    JSI_ARRAY(jsi_allocation_site) by_churn = {0};
    JSI_EACH (site, heap->sites) {
        JSI_PUSH(by_churn, *site);
        JSI_ROW(live, {"at the end", jsi_as_size(site->amounts.live_at_end.bytes)},
                {"95% interval", interval_of(&site->amounts.live_at_end)},
                {"at the peak", jsi_as_size(site->amounts.live_at_peak.bytes)},
                {"function", jsi_as_function(function_of(site))}, {"line", jsi_as_location(site->frame)},
                {"through", jsi_as_function(site->through)});
    }
    JSI_SORT_WORST_FIRST(by_churn, amounts.allocated.bytes);
    JSI_EACH (site, by_churn)
        JSI_ROW(churn, {"allocated", jsi_as_size(site->amounts.allocated.bytes)},
                {"95% interval", interval_of(&site->amounts.allocated)}, {"blocks", jsi_as_count(site->blocks)},
                {"function", jsi_as_function(function_of(site))}, {"line", jsi_as_location(site->frame)},
                {"through", jsi_as_function(site->through)});
    free(by_churn.items);
    fprintf(out, "\nLive allocations, summed over ranks: %s at their peaks and %s at the end\n",
            SIZE(heap->totals.live_at_peak.bytes), SIZE(heap->totals.live_at_end.bytes));
    jsi_print_table(out, &live);
    fprintf(out, "\nAll allocations, freed or not: %s\n", SIZE(heap->totals.allocated.bytes));
    jsi_print_table(out, &churn);
    if (heap->sample_bytes > 1)
        fprintf(out,
                "\nEstimated from a sample in each %s or less. Sites below that may be missing; --full is exact.\n",
                SIZE(heap->sample_bytes));
}

static void print_details(FILE *out, const void *result) {
    const memory *all = result;
    if (all->sizes.largest_ranks.count) print_ranks(out, &all->sizes);
    if (all->heap.sites.count)
        print_sites(out, &all->heap);
    else
        fputs(all->heap.recorded ? "\nNo allocation was sampled.\n"
                                 : "\nTo see which code holds the memory, run with `jsirun --memory`.\n",
              out);
}

static const void *run(jsi_query *query, jsi_error *error) {
    memory *all = JSI_RESULT(query->jobs[0], memory);
    all->sizes = jsi_find_resident_sizes(query->jobs[0], query->extent);
    all->heap = jsi_find_allocations(query->jobs[0]);
    return (void)error, all;
}

const jsi_command jsi_memory_command = {
    "memory",
    "Resident size over time, its growth, and with jsirun --memory the code that allocates.",
    run,
    describe,
    print_lead,
    print_details,
    .csv_list = "per_rank"};
