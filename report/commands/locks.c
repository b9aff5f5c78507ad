#include "aggregate/locks/locks.h"

#include "report/command.h"

enum { SHOWN_ROWS = 10 };

static const char *const kinds[] = {"mutex", "condition", "join", "rwlock", "barrier", "other"};

static json_t *row_fields(const jsi_lock_row *row) {
    json_t *out = json_object();
    JSI_PUT(out, "kind", kinds[row->kind]);
    JSI_FIELDS(out, row, frame, time_ns, share);
    if (row->threads) JSI_FIELDS(out, row, threads);
    if (!row->threads) JSI_FIELDS(out, row, rank, thread);
    return out;
}

static void describe(json_t *out, const void *result) {
    const jsi_lock_waits *all = result;
    JSI_FIELDS(out, all, traced_ranks);
    JSI_PUT(out, "basis", "estimated");
    JSI_PUT(out, "sites", JSI_ROWS(row, all->sites, row_fields(row)));
    JSI_PUT(out, "threads", JSI_ROWS(row, all->threads, row_fields(row)));
}

static void print_lead(FILE *out, const void *result) {
    static const char *const words[] = {"for a mutex",  "on a condition variable",
                                        "in a join",    "for a read-write lock",
                                        "at a barrier", "on a semaphore or a futex"};
    const jsi_lock_waits *all = result;
    const jsi_lock_row *top = all->sites.items;
    if (!all->traced_ranks.count)
        fputs("Nothing shows whether these ranks' threads waited. That needs a rank that jsirun sampled by the clock "
              "(--sample-ranks).\n",
              out);
    else if (!top)
        fprintf(out, "No sample of %s shows a thread of the program's asleep on a lock.\n", RANKS(all->traced_ranks));
    else
        fprintf(out, "The longest wait is %s%s: %s, for about %s of the run%s.\n", words[top->kind], PLACE(top->frame),
                COUNTED(top->threads, "thread"), SHARE(top->share), top->threads > 1 ? " each" : "");
}

static void print_details(FILE *out, const void *result) {
    const jsi_lock_waits *all = result;
    jsi_cell heading = jsi_phrase("By call site, estimated from samples of %s", RANKS(all->traced_ranks));
    jsi_text_table sites = {heading.text, .max_rows = SHOWN_ROWS}, threads = {"By thread", .max_rows = SHOWN_ROWS};
    JSI_EACH (row, all->sites)
        JSI_ROW(sites, {"time", jsi_as_time(row->time_ns)}, {"threads", jsi_as_count((double)row->threads)},
                {"each", jsi_as_share(row->share)}, {"kind", jsi_as_text(kinds[row->kind])},
                {"function", jsi_as_function(row->frame->function)}, {"at", jsi_as_location(row->frame)});
    JSI_EACH (row, all->threads)
        JSI_ROW(threads, {"time", jsi_as_time(row->time_ns)}, {"share", jsi_as_share(row->share)},
                {"rank", jsi_as_number(row->rank)}, {"thread", jsi_as_number(row->thread)},
                {"kind", jsi_as_text(kinds[row->kind])}, {"function", jsi_as_function(row->frame->function)},
                {"at", jsi_as_location(row->frame)});
    jsi_print_table(out, &sites);
    jsi_print_table(out, &threads);
}

static const void *run(jsi_query *query, jsi_error *error) { return (void)error, jsi_find_lock_waits(query->jobs[0]); }

const jsi_command jsi_locks_command = {
    "locks",
    "Threads' waits for mutexes, condition variables and joins, by call site and thread.",
    run,
    describe,
    print_lead,
    print_details,
    .csv_list = "sites"};
