/* Which ranks went longest without sending to a peer that they do send to? Record with --full.
 *
 *   cc quiet_links.c $(pkg-config --cflags --libs jsi-read) && ./a.out measurement */
#include <jsi/read.h>
#include <stdio.h>
#include <stdlib.h>

static int print_longest_silence(jsi_read_run *run, int32_t rank, size_t rank_count) {
    int64_t *last_sent_ns = calloc(rank_count, sizeof *last_sent_ns), longest_ns = 0;
    jsi_read_cursor *cursor = jsi_read_begin(run, rank);
    jsi_read_message batch[256], after = {0};
    ptrdiff_t count = -1;
    while (last_sent_ns && (count = jsi_read_messages(cursor, batch, sizeof batch / sizeof *batch)) > 0) {
        for (const jsi_read_message *each = batch; each < batch + count; each++) {
            if (each->direction != JSI_READ_SENT || (size_t)each->peer >= rank_count) continue;
            int64_t last_ns = last_sent_ns[each->peer];
            if (last_ns && each->begin_ns - last_ns > longest_ns) longest_ns = each->begin_ns - last_ns, after = *each;
            last_sent_ns[each->peer] = each->end_ns;
        }
    }
    const jsi_read_frame *call = jsi_read_frame_at(run, after.frame);
    if (longest_ns)
        printf("rank %d sent nothing to rank %d for %.3f s, until %s at line %d\n", rank, after.peer,
               (double)longest_ns / 1e9, call->name, call->line);
    jsi_read_end(cursor);
    free(last_sent_ns);
    return (int)count;
}

int main(int count, char **arguments) {
    jsi_read_run *run = jsi_read_open(count > 1 ? arguments[1] : "measurement");
    size_t rank_count = 0;
    const jsi_read_rank *ranks = run ? jsi_read_ranks(run, &rank_count) : NULL;
    int failed = !run;
    for (size_t i = 0; i < rank_count && !failed; i++)
        failed = print_longest_silence(run, ranks[i].rank, (size_t)ranks[rank_count - 1].rank + 1) < 0;
    fprintf(stderr, "%s\n", failed ? jsi_read_error() : jsi_read_warnings(run));
    jsi_read_close(run);
    return failed;
}
