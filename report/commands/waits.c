#include "aggregate/waits/waits.h"

#include "base/text.h"
#include "report/command.h"

enum { SHOWN_SITES = 8, SHOWN_WAITS = 8, SHOWN_CULPRITS = 5, SHOWN_FUNCTIONS = 8 };
/* Among this few hosts the ranks say it all, and among this few culprits the waits do. */
enum { MAX_UNLISTED = 2 };
/* Less waiting than this share of the ranks' time is no finding, and a row under the second is not worth a line. */
static const double NOTABLE_SHARE = 0.01, MIN_ROW_SHARE = 0.005;

#define EACH_SHOWN(row, array)                                                                                         \
    JSI_EACH (row, array)                                                                                              \
        if ((row)->time_ns >= MIN_ROW_SHARE * (array).items->time_ns)

static const struct {
    const char *words, *advice;
} patterns[JSI_PATTERNS] = {
    [JSI_LATE_SENDER] = {"a late sender",
                         "send earlier, give the sender less work, or compute between MPI_Irecv and its wait"},
    [JSI_LATE_RECEIVER] = {"a late receiver",
                           "post the receive earlier with MPI_Irecv, or compute between MPI_Isend and its wait"},
    [JSI_WAIT_AT_BARRIER] = {"a wait at a barrier",
                             "even out the work before the barrier, or remove it if nothing needs it"},
    [JSI_WAIT_AT_NXN] = {"a wait at a collective", "even out the work before the collective, or make it non-blocking"},
    [JSI_LATE_BROADCAST] = {"a late broadcast", "take work off the root, or let it broadcast before doing that work"},
    [JSI_EARLY_REDUCE] = {"an early reduction",
                          "even out the work before the reduction, or let the root use MPI_Ireduce"},
};

static const char *basis_of(bool estimated) { return estimated ? "estimated" : "traced"; }
static const char *late_host(const jsi_waits *all, const jsi_wait_sum *sum) {
    return sum->late_rank >= 0 ? jsi_host_of(all->job, (uint32_t)sum->late_rank) : NULL;
}
static const char *function_of(const jsi_path_row *row) { return row->in_mpi ? "(MPI)" : jsi_function_of(row->frame); }

static json_t *wait_fields(const jsi_named_wait *wait) {
    json_t *out = json_object();
    JSI_PUT(out, "pattern", jsi_pattern_name(wait->pattern));
    JSI_FIELDS(out, wait, rank, caused_by, time_ns);
    JSI_PUT(out, "basis", basis_of(wait->estimated));
    JSI_FIELDS(out, wait, site, traced_ns);
    JSI_PUT(out, "late_call", wait->late_call.call ? JSI_OBJECT(wait, late_call) : NULL);
    JSI_PUT(out, "late_code", wait->late_code.known ? JSI_OBJECT(&wait->late_code, frame, share, in_mpi_share) : NULL);
    return out;
}

static json_t *sum_fields(const jsi_waits *all, const jsi_wait_sum *sum, jsi_wait_grouping by) {
    json_t *out = json_object();
    if (by == JSI_BY_SITE) JSI_PUT(out, "site", jsi_site_named(all->job, sum->site));
    if (by == JSI_BY_SITE || by == JSI_BY_PATTERN) JSI_PUT(out, "pattern", jsi_pattern_name(sum->pattern));
    if (by == JSI_BY_CULPRIT) JSI_PUT(out, "rank", sum->late_rank);
    if (by == JSI_BY_CULPRIT_HOST) {
        JSI_PUT(out, "host", late_host(all, sum));
        JSI_PUT(out, "late_ranks", late_host(all, sum) ? sum->late_ranks.text : NULL);
    }
    JSI_FIELDS(out, sum, time_ns, share);
    JSI_PUT(out, "basis", basis_of(sum->estimated));
    JSI_PUT(out, "waiting_ranks", sum->waiting_ranks.text);
    return out;
}

static json_t *path_fields(const jsi_waits *all, const jsi_path_row *row, bool with_code) {
    json_t *out = with_code ? JSI_OBJECT(row, frame) : json_object();
    if (with_code) JSI_PUT(out, "function", function_of(row));
    JSI_FIELDS(out, row, rank, time_ns, share);
    JSI_PUT(out, "basis", basis_of(all->estimated));
    return out;
}

static void describe(json_t *out, const void *result) {
    static const char *const lists[JSI_WAIT_GROUPINGS] = {"patterns", "sites", "culprits", "culprit_hosts"};
    const jsi_waits *all = result;
    JSI_PUT(out, "basis", basis_of(all->estimated));
    JSI_PUT(out, "host_count", all->job->hosts.count);
    JSI_FIELDS(out, all, sums.wait_ns, wait_share, sums.unlisted_waits);
    JSI_PUT(out, "waits", JSI_ROWS(wait, all->waits, wait_fields(wait)));
    for (jsi_wait_grouping by = 0; by < JSI_WAIT_GROUPINGS; by++)
        JSI_PUT(out, lists[by], JSI_ROWS(sum, all->sums.by[by], sum_fields(all, sum, by)));
    JSI_PUT(out, "critical_path", JSI_ROWS(row, all->critical_path, path_fields(all, row, true)));
    JSI_PUT(out, "critical_ranks", JSI_ROWS(row, all->critical_ranks, path_fields(all, row, false)));
    JSI_PUT(out, "matching",
            JSI_OBJECT(&all->matching, messages, unmatched_sends, unmatched_receives, collectives,
                       unmatched_collectives, early_receives));
}

static void print_worst_wait(FILE *out, const jsi_named_wait *wait) {
    fprintf(out, "The worst is %s: rank %u waits %s", patterns[wait->pattern].words, wait->rank, TIME(wait->time_ns));
    if (wait->caused_by >= 0) fprintf(out, " for rank %d", wait->caused_by);
    fprintf(out, " in %s.\n", SITE(wait->site));
    if (!wait->late_call.call) return;
    fprintf(out, "Rank %d comes late to %s.", wait->caused_by, SITE(wait->late_call));
    if (wait->late_code.in_mpi_share > wait->late_code.share)
        fprintf(out, " Meanwhile it is itself in calls for %s of the time.", SHARE(wait->late_code.in_mpi_share));
    else if (wait->late_code.frame)
        fprintf(out, " Meanwhile it spends %s of the time%s.", SHARE(wait->late_code.share),
                PLACE(wait->late_code.frame));
    fputc('\n', out);
}

static void print_lead(FILE *out, const void *result) {
    const jsi_waits *all = result;
    const jsi_wait_sum *host = all->sums.by[JSI_BY_CULPRIT_HOST].items, *site = all->sums.by[JSI_BY_SITE].items;
    if (!all->waits.count) {
        fputs("No rank was seen to wait for another.\n", out);
        return;
    }
    fprintf(out, "Ranks wait for each other for %s of their time (%s).\n", SHARE(all->wait_share),
            basis_of(all->estimated));
    if (all->wait_share < NOTABLE_SHARE) return;
    if (all->job->hosts.count > MAX_UNLISTED && late_host(all, host) && 2 * host->time_ns >= all->sums.wait_ns)
        fprintf(out, "Ranks on %s cause %s of it.\n", late_host(all, host), SHARE(host->time_ns / all->sums.wait_ns));
    /* Among thousands of ranks, one rank's longest wait says less than the costliest site. */
    if (all->sums.unlisted_waits)
        fprintf(out, "The worst is %s, in %s, with %s of the time.\n", patterns[site->pattern].words,
                SITE(jsi_site_named(all->job, site->site)), SHARE(site->share));
    else
        print_worst_wait(out, all->waits.items);
}

static void print_tables(FILE *out, const jsi_waits *all) {
    bool unlisted = all->sums.unlisted_waits;
    jsi_text_table tables[] = {
        {"Waiting by call site, summed over ranks", .max_rows = SHOWN_SITES},
        {unlisted ? "Who waits longest for whom" : "Who waits for whom", .max_rows = SHOWN_WAITS},
        {"Hosts that are waited for", .max_rows = SHOWN_CULPRITS},
        {"Who is waited for", .max_rows = SHOWN_CULPRITS},
        {all->estimated ? "The busiest rank at each time, as an estimate of the critical path (jsirun --full traces it)"
                        : "The critical path",
         .max_rows = SHOWN_FUNCTIONS}};
    EACH_SHOWN (sum, all->sums.by[JSI_BY_SITE])
        JSI_ROW(tables[0], {"share", jsi_as_share(sum->share)}, {"time", jsi_as_time(sum->time_ns)},
                {"pattern", jsi_as_text(jsi_pattern_name(sum->pattern))},
                {"ranks", jsi_as_text(sum->waiting_ranks.text)},
                {"site", jsi_as_site(jsi_site_named(all->job, sum->site))});
    /* Where the result lists only the longest, the table's count of the rest would be too low. */
    EACH_SHOWN (wait, all->waits)
        if (!unlisted || tables[1].rows < SHOWN_WAITS)
            JSI_ROW(tables[1], {"time", jsi_as_time(wait->time_ns)}, {"basis", jsi_as_text(basis_of(wait->estimated))},
                    {"rank", jsi_as_number(wait->rank)}, {"for", jsi_as_number(wait->caused_by)},
                    {"in", jsi_as_site(wait->site)},
                    {"late in", jsi_as_function(jsi_function_of(wait->late_code.frame))});
    EACH_SHOWN (sum, all->sums.by[JSI_BY_CULPRIT_HOST])
        if (all->job->hosts.count > MAX_UNLISTED)
            JSI_ROW(tables[2], {"share", jsi_as_share(sum->share)}, {"time", jsi_as_time(sum->time_ns)},
                    {"host", jsi_as_text(late_host(all, sum))},
                    {"its late ranks", jsi_as_text(late_host(all, sum) ? sum->late_ranks.text : NULL)});
    EACH_SHOWN (sum, all->sums.by[JSI_BY_CULPRIT])
        if (all->sums.by[JSI_BY_CULPRIT].count > MAX_UNLISTED)
            JSI_ROW(tables[3], {"share", jsi_as_share(sum->share)}, {"time", jsi_as_time(sum->time_ns)},
                    {"rank", jsi_as_number(sum->late_rank)},
                    {"ranks that wait for it", jsi_as_text(sum->waiting_ranks.text)});
    EACH_SHOWN (row, all->critical_path)
        JSI_ROW(tables[4], {"share", jsi_as_share(row->share)}, {"time", jsi_as_time(row->time_ns)},
                {"rank", jsi_as_number(row->rank)},
                {"function", jsi_as_function(row->in_mpi        ? "(calls)"
                                             : function_of(row) ? function_of(row)
                                                                : "(not observed)")},
                {"at", jsi_as_location(row->frame)});
    for (size_t i = 0; i < JSI_COUNT(tables); i++) jsi_print_table(out, &tables[i]);
}

static void print_details(FILE *out, const void *result) {
    const jsi_waits *all = result;
    const jsi_match_counts *counts = &all->matching;
    const jsi_named_wait *worst = all->waits.items;
    print_tables(out, all);
    fprintf(out,
            "\nMessages matched: %s. Collectives: %s. Traced without their other ends: %s sends, %s receives, %s "
            "collectives.\n",
            COUNT(counts->messages), COUNT(counts->collectives), COUNT(counts->unmatched_sends),
            COUNT(counts->unmatched_receives), COUNT(counts->unmatched_collectives));
    if (!worst || all->wait_share < NOTABLE_SHARE) return;
    fprintf(out, "\nWhat to try\n  - %s\n",
            patterns[all->sums.unlisted_waits ? all->sums.by[JSI_BY_SITE].items->pattern : worst->pattern].advice);
    if (!all->estimated || jsi_job_ran_with(all->job, "--full")) return;
    if (worst->caused_by < 0)
        fputs("  - to see which ranks are late, run with jsirun --full\n", out);
    else if (!worst->late_code.known)
        fprintf(out,
                "  - to see what the late rank does meanwhile, try `jsireport hotspots --ranks=%d`, or run with jsirun "
                "--full\n",
                worst->caused_by);
}

static const void *run(jsi_query *query, jsi_error *error) {
    return jsi_find_waits(query->jobs[0], query->extent, NULL, error);
}

const jsi_command jsi_waits_command = {
    "waits",
    "Who waits for whom, at which call and because of which code, and the critical path.",
    run,
    describe,
    print_lead,
    print_details,
    .csv_list = "waits"};
