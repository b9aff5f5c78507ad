#include "aggregate/io/files.h"
#include "report/command.h"

enum { SHOWN_FILES = 12 };

static json_t *file_fields(const jsi_file *file) {
    const jsi_file_sums *sums = &file->sums;
    json_t *out = JSI_OBJECT(file, path, mount, ranks), *sizes = json_array();
    JSI_PUT(out, "reads", sums->counts[JSI_FILE_READ]);
    JSI_PUT(out, "writes", sums->counts[JSI_FILE_WRITE]);
    JSI_PUT(out, "bytes_read", sums->bytes[JSI_FILE_READ]);
    JSI_PUT(out, "bytes_written", sums->bytes[JSI_FILE_WRITE]);
    JSI_FIELDS(out, file, time_ns);
    JSI_PUT(out, "read_ns", sums->times_ns[JSI_FILE_READ]);
    JSI_PUT(out, "write_ns", sums->times_ns[JSI_FILE_WRITE]);
    JSI_PUT(out, "opens", sums->counts[JSI_FILE_OPEN]);
    JSI_PUT(out, "open_ns", sums->times_ns[JSI_FILE_OPEN]);
    JSI_PUT(out, "stats", sums->counts[JSI_FILE_STAT]);
    JSI_PUT(out, "stat_ns", sums->times_ns[JSI_FILE_STAT]);
    JSI_PUT(out, "syncs", sums->counts[JSI_FILE_SYNC]);
    JSI_PUT(out, "sync_ns", sums->times_ns[JSI_FILE_SYNC]);
    for (size_t i = 0; i < JSI_FILE_SIZE_CLASSES; i++) jsi_append(sizes, json_integer((json_int_t)sums->sizes[i]));
    JSI_PUT(out, "sizes", sizes);
    return out;
}

static void describe(json_t *out, const void *result) {
    const jsi_io *io = result;
    JSI_FIELDS(out, io, recorded, time_ns, share);
    JSI_PUT(out, "files", JSI_ROWS(file, io->files, file_fields(file)));
}

static void print_lead(FILE *out, const void *result) {
    const jsi_io *io = result;
    const jsi_file *top = io->files.items;
    if (top)
        fprintf(out, "Files take %s of the time. The costliest, with %s summed over ranks, is %s%s%s.\n",
                SHARE(io->share), TIME(top->time_ns), jsi_as_text(top->path).text, top->mount ? " on " : "",
                top->mount ? top->mount : "");
    else
        fputs(io->recorded ? "These ranks used no file at these times.\n"
                           : "Calls on files were not recorded in this run.\n",
              out);
}

/* What a file has none of is left out, and so is a column that no file has. */
static double if_any(uint64_t count, uint64_t amount) { return count ? (double)amount : NAN; }

static void print_details(FILE *out, const void *result) {
    jsi_text_table table = {"Files, summed over ranks", .max_rows = SHOWN_FILES};
    JSI_EACH (file, ((const jsi_io *)result)->files) {
        const uint64_t *counts = file->sums.counts, *bytes = file->sums.bytes, *times_ns = file->sums.times_ns;
        uint64_t reads = counts[JSI_FILE_READ], writes = counts[JSI_FILE_WRITE];
        JSI_ROW(
            table, {"time", jsi_as_time(file->time_ns)}, {"reads", jsi_as_count(if_any(reads, reads))},
            {"read", jsi_as_size(if_any(reads, bytes[JSI_FILE_READ]))},
            {"writes", jsi_as_count(if_any(writes, writes))},
            {"written", jsi_as_size(if_any(writes, bytes[JSI_FILE_WRITE]))},
            {"each", jsi_as_size((double)(bytes[JSI_FILE_READ] + bytes[JSI_FILE_WRITE]) / (double)(reads + writes))},
            {"in open", jsi_as_time(if_any(counts[JSI_FILE_OPEN], times_ns[JSI_FILE_OPEN]))},
            {"in stat", jsi_as_time(if_any(counts[JSI_FILE_STAT], times_ns[JSI_FILE_STAT]))},
            {"in sync", jsi_as_time(if_any(counts[JSI_FILE_SYNC], times_ns[JSI_FILE_SYNC]))},
            {"ranks", jsi_as_ranges(&file->ranks)}, {"file", jsi_as_text(file->path)});
    }
    jsi_print_table(out, &table);
}

static const void *run(jsi_query *query, jsi_error *error) { return (void)error, jsi_find_io(query->jobs[0]); }

const jsi_command jsi_io_command = {"io",
                                    "Each file's ranks, calls, bytes and time, through POSIX, stdio and MPI-IO.",
                                    run,
                                    describe,
                                    print_lead,
                                    print_details,
                                    .csv_list = "files"};
