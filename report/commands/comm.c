#include "aggregate/comm/comm.h"

#include "base/text.h"
#include "report/command.h"

enum { SHOWN_SITES = 10, SHOWN_SIZES = 6, SHOWN_PAIRS = 6 };
/* The picture of the matrix has at most this many cells a side, and is left out where the pairs' table says it all. */
enum { PICTURE_CELLS = 32, MIN_PICTURED_RANKS = 4 };

static jsi_cell words_of(const jsi_comm_advice *advice) {
    const jsi_comm_site *site = advice->site;
    const char *doubt = advice->all_ranks ? "" : ", unless the time is waiting for a rank that this report leaves out";
    switch (advice->problem) {
    case JSI_COMM_POLLING:
        return jsi_phrase("polling takes %s of the time. Find out what is late, or give the loop work to do",
                          SHARE(site->share));
    case JSI_COMM_WAITING:
        return jsi_phrase("about %s of the time is waiting here. `jsireport waits` shows for whom, and `jsireport "
                          "anomalies` whether some ranks are slow",
                          SHARE(site->wait_share));
    case JSI_COMM_TINY_MESSAGES:
        return jsi_phrase(
            "these are many tiny messages, %.0f a second on each rank with %s on average. Pack them into fewer%s",
            site->calls_per_s, SIZE(site->bytes_per_call), doubt);
    case JSI_COMM_SMALL_FILE_ACCESSES:
        return jsi_phrase("file accesses of %s on average take %s of the time. Make fewer and larger ones%s",
                          SIZE(site->bytes_per_call), SHARE(site->bare_share), doubt);
    case JSI_COMM_SMALL_COLLECTIVES:
        return jsi_phrase("%.0f small collectives a second take %s of the time at their quickest. Combine them, or "
                          "make them non-blocking%s",
                          site->calls_per_s, SHARE(site->bare_share), doubt);
    default:
        /* Summaries miss the waiting where every message waits, so they cannot be sure that the bytes are to blame. */
        return jsi_phrase("calls of %s take %s of the time at their quickest. Unless `jsireport waits` shows a late "
                          "peer, send less or overlap it with computing",
                          SIZE(site->bytes_per_call), SHARE(site->share - site->wait_share));
    }
}

/* A site that would read the same as another also gets the callers that differ, or without lines their addresses. */
static jsi_cell site_cell(const jsi_comm_site *site) {
    jsi_cell cell = jsi_as_site(site->site);
    JSI_EACH (fork, site->forks) {
        const jsi_frame *frame = *fork;
        jsi_cell address = jsi_phrase("%s+%#llx", frame->module, (unsigned long long)frame->offset);
        if (frame == site->site.frame || !frame->named)
            cell = jsi_phrase("%s %s %s", cell.text, frame == site->site.frame ? "at" : "from", address.text);
        else
            cell = jsi_phrase("%s from %s (%s)", cell.text, FUNCTION(frame->function),
                              frame->file ? jsi_as_location(frame).text : strrchr(address.text, '+'));
    }
    return cell;
}

static json_t *site_fields(const jsi_comm_site *site) {
    json_t *flags = json_array(), *out = JSI_OBJECT(site, site, caller, shared, rank_count, count, bytes, time_ns,
                                                    wait_ns, share, calls_per_s, longest_rank, longest_ns);
    if (site->long_waits) jsi_append(flags, json_string("long_waits"));
    if (site->high_share) jsi_append(flags, json_string("high_share"));
    if (site->high_volume) jsi_append(flags, json_string("high_volume"));
    if (site->high_rate) jsi_append(flags, json_string("high_rate"));
    JSI_PUT(out, "flags", flags);
    JSI_PUT(out, "label", site_cell(site));
    return out;
}

static json_t *advice_fields(const jsi_comm_advice *advice) {
    json_t *out = JSI_OBJECT(advice->site, site);
    JSI_PUT(out, "text", words_of(advice));
    return out;
}

static json_t *pair_rows(const jsi_pairs *pairs) {
    return JSI_ROWS(pair, *pairs, JSI_OBJECT(pair, src, dst, messages, bytes));
}

static void describe(json_t *out, const void *result) {
    const jsi_comm *comm = result;
    JSI_FIELDS(out, comm, rank_count, calls.mpi_share, matrix_band);
    JSI_PUT(out, "point_to_point", JSI_OBJECT(&comm->point_to_point, pairs, messages, bytes, between_hosts_share));
    JSI_PUT(out, "sites", JSI_ROWS(site, comm->calls.sites, site_fields(site)));
    JSI_PUT(out, "volumes", JSI_ROWS(volume, comm->calls.volumes, JSI_OBJECT(volume, kind, count, bytes, time_ns)));
    JSI_PUT(out, "advice", JSI_ROWS(advice, comm->calls.advice, advice_fields(advice)));
    JSI_PUT(out, "sizes", JSI_ROWS(size, comm->sizes, JSI_OBJECT(size, least_bytes, most_bytes, messages, share)));
    JSI_PUT(out, "matrix", pair_rows(&comm->matrix));
    JSI_PUT(out, "pairs", pair_rows(&comm->pairs));
}

static void print_sites(FILE *out, const jsi_comm_sites *all) {
    jsi_text_table sites = {"Call sites, summed over ranks", .max_rows = SHOWN_SITES},
                   volumes = {"Data moved", .max_rows = SIZE_MAX};
    JSI_EACH (site, all->sites)
        JSI_ROW(sites, {"share", jsi_as_share(site->share)}, {"time", jsi_as_time(site->time_ns)},
                {"waiting", jsi_as_time(site->wait_ns)}, {"calls", jsi_as_count(site->count)},
                {"bytes", jsi_as_size(site->bytes)}, {"site", site_cell(site)});
    jsi_print_table(out, &sites);
    fputs("Waiting is roughly taken as all time beyond the quickest call's; `jsireport waits` measures it.\n", out);
    if (all->sites.count && jsi_starts_with(all->sites.items[0].site.call, "MPI_"))
        fputs("Bytes are those that the calls were given, also for MPI_PROC_NULL, to which no message goes.\n", out);
    JSI_EACH (volume, all->volumes)
        JSI_ROW(volumes, {"kind", jsi_as_text(volume->kind)}, {"calls", jsi_as_count(volume->count)},
                {"bytes", jsi_as_size(volume->bytes)}, {"time", jsi_as_time(volume->time_ns)});
    jsi_print_table(out, &volumes);
}

static void print_matrix(FILE *out, const jsi_comm *comm) {
    static const char shades[] = ":+*#";
    size_t ranks = comm->rank_count, band = comm->matrix_band;
    if (ranks < MIN_PICTURED_RANKS) return;
    band *= (ranks + band * PICTURE_CELLS - 1) / (band * PICTURE_CELLS);
    double bytes[PICTURE_CELLS][PICTURE_CELLS] = {{0}}, most = 0;
    JSI_EACH (cell, comm->matrix)
        most = fmax(most, bytes[cell->src / band][(size_t)cell->dst / band] += fmax((double)cell->bytes, 1));
    fprintf(
        out,
        "\nBytes from each row to each column, %s a cell (# is up to %s; * + : are each a tenth of the one before)\n",
        COUNTED(band, "rank"), SIZE(most));
    for (size_t row = 0; row * band < ranks; row++) {
        fprintf(out, "  %8zu ", row * band);
        for (size_t column = 0; column * band < ranks; column++) {
            double sum = bytes[row][column];
            fprintf(out, " %c", sum > 0 ? shades[3 - (int)fmin(log10(most / sum), 3)] : '.');
        }
        fputc('\n', out);
    }
}

static void print_messages(FILE *out, const jsi_comm *comm) {
    jsi_text_table sizes = {"Sizes of point-to-point messages", .max_rows = SHOWN_SIZES},
                   pairs = {.max_rows = SHOWN_PAIRS};
    JSI_EACH (size, comm->sizes)
        JSI_ROW(sizes, {"from", jsi_as_size(size->least_bytes)}, {"to", jsi_as_size(size->most_bytes)},
                {"messages", jsi_as_count(size->messages)}, {"share", jsi_as_share(size->share)});
    jsi_print_table(out, &sizes);
    fprintf(out, "\nThe heaviest of %s of ranks", COUNTED(comm->point_to_point.pairs, "pair"));
    if (comm->point_to_point.between_hosts_share > 0)
        fprintf(out, " (%s of all bytes go between hosts)", SHARE(comm->point_to_point.between_hosts_share));
    fputc('\n', out);
    JSI_EACH (pair, comm->pairs)
        if (pairs.rows < SHOWN_PAIRS)
            JSI_ROW(pairs, {"from", jsi_as_number(pair->src)}, {"to", jsi_as_number(pair->dst)},
                    {"messages", jsi_as_count(pair->messages)}, {"bytes", jsi_as_size(pair->bytes)});
    jsi_print_table(out, &pairs);
    print_matrix(out, comm);
}

static void print_lead(FILE *out, const void *result) {
    const jsi_comm_sites *all = &((const jsi_comm *)result)->calls;
    const jsi_comm_site *top = all->sites.items;
    if (!top) fputs("No call was recorded for these ranks at these times.", out);
    if (top) fprintf(out, "Communication takes %s of the time.", SHARE(all->mpi_share));
    if (top && top->time_ns > 0)
        fprintf(out, " The costliest site, with %s, is %s.", SHARE(top->share), SITE(top->site));
    fputc('\n', out);
}

static void print_details(FILE *out, const void *result) {
    const jsi_comm *comm = result;
    if (comm->calls.sites.count) print_sites(out, &comm->calls);
    if (comm->point_to_point.pairs) print_messages(out, comm);
    if (comm->calls.advice.count) fputs("\nWhat to try\n", out);
    JSI_EACH (advice, comm->calls.advice)
        fprintf(out, "  - %s: %s.\n", site_cell(advice->site).text, words_of(advice).text);
}

static const void *run(jsi_query *query, jsi_error *error) {
    return (void)error, jsi_find_comm(query->jobs[0], query->extent);
}

const jsi_command jsi_comm_command = {
    "comm",
    "Communication: the cost of each call site, message sizes, and who sends to whom.",
    run,
    describe,
    print_lead,
    print_details,
    .csv_list = "pairs",
    .takes_region = true};
