#include "aggregate/store/row.h"

#include "base/text.h"

#include <math.h>

enum { LAYOUT = 1, SPEED_UNITS = 1000, MAX_SPEED = 100 };

static void put_text(jsi_buffer *out, const char *text) { jsi_put_block(out, text, text ? strlen(text) + 1 : 0); }
static void put_time(jsi_buffer *out, double ns) { jsi_put_varint(out, (uint64_t)fmin(fmax(ns, 0), JSI_LONGEST_NS)); }

void jsi_write_row(jsi_buffer *out, const jsi_job_row *row, const jsi_row_host *hosts) {
    const uint64_t numbers[] = {LAYOUT,          row->state,         row->rank_count, row->host_count,
                                row->core_count, row->start_unix_ns, row->work};
    const double times_ns[] = {
        row->wall_ns,    row->lost_ns,        row->time.running_ns,         row->time.mpi_ns,
        row->time.io_ns, row->time.asleep_ns, row->time.waiting_for_cpu_ns, row->time.waiting_for_device_ns};
    const char *texts[] = {row->job_id, row->partition, row->program, row->verdict, row->headline};
    for (size_t i = 0; i < JSI_COUNT(numbers); i++) jsi_put_varint(out, numbers[i]);
    for (size_t i = 0; i < JSI_COUNT(times_ns); i++) put_time(out, times_ns[i]);
    for (size_t i = 0; i < JSI_COUNT(texts); i++) put_text(out, texts[i]);
    for (const jsi_row_host *host = hosts; host < hosts + row->host_count; host++) {
        put_text(out, host->name);
        jsi_put_varint(out, host->first_rank);
        jsi_put_varint(out, host->cause);
        put_time(out, host->lost_ns);
        jsi_put_varint(out, (uint64_t)(fmin(host->core_speed, MAX_SPEED) * SPEED_UNITS + 0.5));
    }
}

static const char *get_text(jsi_cursor *in) {
    jsi_cursor text = jsi_get_block(in);
    if (!jsi_cursor_left(&text)) return NULL;
    if (text.end[-1]) return jsi_cursor_fail(in), NULL;
    jsi_make_printable((char *)text.at);
    return (const char *)text.at;
}

static double get_time(jsi_cursor *in) { return (double)jsi_get_at_most(in, JSI_LONGEST_NS); }

bool jsi_next_row_host(jsi_cursor *hosts, jsi_row_host *host) {
    if (!jsi_cursor_left(hosts)) return false;
    host->name = get_text(hosts);
    host->first_rank = jsi_get_u32(hosts);
    host->cause = (jsi_host_cause)jsi_get_at_most(hosts, JSI_HOST_CAUSES - 1);
    host->lost_ns = get_time(hosts);
    host->core_speed = (double)jsi_get_u32(hosts) / SPEED_UNITS;
    return host->name && !hosts->failed;
}

jsi_job_row jsi_read_row(uint8_t *bytes, size_t size) {
    jsi_cursor in = jsi_cursor_over(bytes, size);
    jsi_job_row row = {0};
    if (jsi_get_varint(&in) != LAYOUT) return row;
    row.state = (jsi_row_state)jsi_get_at_most(&in, JSI_ROW_STATES - 1);
    row.rank_count = (uint32_t)jsi_get_at_most(&in, JSI_MAX_RANKS);
    row.host_count = (uint32_t)jsi_get_at_most(&in, JSI_MAX_RANKS);
    row.core_count = jsi_get_u32(&in);
    row.start_unix_ns = jsi_get_at_most(&in, JSI_LATEST_UNIX_NS);
    row.work = jsi_get_varint(&in);
    double *times_ns[] = {
        &row.wall_ns,    &row.lost_ns,        &row.time.running_ns,         &row.time.mpi_ns,
        &row.time.io_ns, &row.time.asleep_ns, &row.time.waiting_for_cpu_ns, &row.time.waiting_for_device_ns};
    const char **texts[] = {&row.job_id, &row.partition, &row.program, &row.verdict, &row.headline};
    for (size_t i = 0; i < JSI_COUNT(times_ns); i++) *times_ns[i] = get_time(&in);
    for (size_t i = 0; i < JSI_COUNT(texts); i++) *texts[i] = get_text(&in);
    row.hosts = in;
    return in.failed || !row.program || !row.verdict || !row.headline ? (jsi_job_row){0} : row;
}
