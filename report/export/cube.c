/* Cube 4: a tar file. anchor.xml has the trees of metrics, calls and the system. For each metric, N.index lists the
 * call paths that have values, by their depth-first numbers, and N.data has a value for each of those on each rank. */
#include "aggregate/cube/cube.h"

#include "base/text.h"
#include "report/export/formats.h"
#include "report/export/xml.h"
#include "report/view/text.h"

#include <inttypes.h>
#include <tar.h>

enum { BLOCK_BYTES = 512, SPARSE_INDEX = 1 };
#define MAX_MEMBER_BYTES ((UINT64_C(1) << 33) - 1)

/* In the order of the file. The names are Score-P's and Scalasca's. */
static const struct {
    int metric, depth;
    const char *name, *title, *unit, *meaning;
} metrics[JSI_CUBE_METRICS] = {
    {JSI_CUBE_TIME, 0, "time", "Time", "sec", "Time in calls as counted, and computing as estimated from samples"},
    {JSI_CUBE_COMPUTING, 1, "comp", "Computation (estimated)", "sec",
     "Each rank's time outside MPI, over all its threads, shared out by the samples of ranks that behave alike"},
    {JSI_CUBE_MPI, 1, "mpi", "MPI", "sec", "Time in calls and in loops that poll"},
    {JSI_CUBE_WAITS + JSI_LATE_SENDER, 2, "mpi_latesender", "Late Sender", "sec",
     "A receive waits for its send to begin"},
    {JSI_CUBE_WAITS + JSI_LATE_RECEIVER, 2, "mpi_latereceiver", "Late Receiver", "sec", "A send waits for its receive"},
    {JSI_CUBE_WAITS + JSI_WAIT_AT_BARRIER, 2, "mpi_barrier_wait", "Wait at Barrier", "sec",
     "A barrier waits for its last rank"},
    {JSI_CUBE_WAITS + JSI_WAIT_AT_NXN, 2, "mpi_wait_nxn", "Wait at N x N", "sec",
     "A collective of all with all waits for its last rank"},
    {JSI_CUBE_WAITS + JSI_LATE_BROADCAST, 2, "mpi_latebroadcast", "Late Broadcast", "sec", "Ranks wait for the root"},
    {JSI_CUBE_WAITS + JSI_EARLY_REDUCE, 2, "mpi_earlyreduce", "Early Reduce", "sec",
     "The root waits for the other ranks"},
    {JSI_CUBE_VISITS, 0, "visits", "Visits", "occ", "MPI calls. Sampled functions have no count"},
    {JSI_CUBE_BYTES, 0, "bytes", "Bytes transferred", "bytes",
     "The size of the send buffers, and what was fetched or read"},
};

typedef struct {
    const jsi_cube *cube;
    JSI_ARRAY(const jsi_call_node *) nodes; /* depth first */
    jsi_map regions;                        /* their numbers from 1, by name */
} layout;

static bool is_time(size_t id) { return strcmp(metrics[id].unit, "sec") == 0; }

static void print_element(FILE *out, const char *tag, const char *text) {
    fprintf(out, "<%s>", tag);
    jsi_print_xml_text(out, text);
    fprintf(out, "</%s>\n", tag);
}

static void print_metrics(FILE *out, const jsi_cube *cube) {
    fputs("<metrics>\n", out);
    for (size_t id = 0; id < JSI_CUBE_METRICS; id++) {
        bool estimated = metrics[id].metric > JSI_CUBE_WAITS && cube->waits_are_estimated;
        fprintf(out,
                "<metric id=\"%zu\" type=\"EXCLUSIVE\">\n<disp_name>%s%s</disp_name>\n<uniq_name>%s</uniq_name>\n"
                "<dtype>%s</dtype>\n<uom>%s</uom>\n<url></url>\n<descr>%s</descr>\n",
                id, metrics[id].title, estimated ? " (estimated)" : "", metrics[id].name,
                is_time(id) ? "DOUBLE" : "UINT64", metrics[id].unit, metrics[id].meaning);
        for (int depth = id + 1 < JSI_CUBE_METRICS ? metrics[id + 1].depth : 0; depth <= metrics[id].depth; depth++)
            fputs("</metric>\n", out);
    }
    fputs("</metrics>\n", out);
}

static const char *name_of(const layout *in, const jsi_call_node *node) {
    const char *program = jsi_job_attribute(in->cube->job, JSI_KEY_PROGRAM);
    return node->number ? node->function.name : program ? program : "program";
}

static uint64_t region_key(const jsi_call_node *node) {
    return node->number ? jsi_hash_text(node->function.name, 0) : 1;
}

static void print_regions(FILE *out, layout *in, const jsi_call_node *node) {
    JSI_PUSH(in->nodes, node);
    if (!jsi_map_get(&in->regions, region_key(node))) {
        bool is_call = node->function.kind == JSI_CODE_MPI;
        const jsi_frame *frame = node->function.frame;
        fprintf(out, "<region id=\"%zu\" mod=\"", (size_t)in->regions.count);
        jsi_print_xml_text(out, is_call ? "MPI" : !frame ? "" : frame->file ? frame->file : frame->module);
        fputs("\" begin=\"-1\" end=\"-1\">\n", out);
        print_element(out, "name", name_of(in, node));
        print_element(out, "mangled_name", name_of(in, node));
        print_element(out, "paradigm", is_call ? "mpi" : "sampling");
        print_element(out, "role", frame ? "function" : "artificial");
        print_element(out, "url", "");
        print_element(out, "descr", node->number ? "" : "Its own time is computing that no sample speaks for");
        fputs("</region>\n", out);
        jsi_need(jsi_map_put(&in->regions, region_key(node), in->regions.count + 1));
    }
    JSI_EACH (child, node->children) print_regions(out, in, *child);
}

static void print_call_paths(FILE *out, const layout *in, const jsi_call_node *node, size_t *id) {
    const jsi_frame *frame = node->function.frame;
    fprintf(out, "<cnode id=\"%zu\" ", (*id)++);
    if (frame && frame->file) {
        fprintf(out, "line=\"%d\" mod=\"", frame->line);
        jsi_print_xml_text(out, frame->file);
        fputs("\" ", out);
    }
    fprintf(out, "calleeId=\"%" PRIu64 "\">\n", jsi_map_get(&in->regions, region_key(node)) - 1);
    JSI_EACH (child, node->children) print_call_paths(out, in, *child, id);
    fputs("</cnode>\n", out);
}

static void print_system(FILE *out, const jsi_cube *cube) {
    fputs("<system>\n<systemtreenode Id=\"0\">\n<name>machine</name>\n<class>machine</class>\n", out);
    for (size_t i = 0, hosts = 0; i < cube->ranks.count; i++) {
        const jsi_rank *const *rank = &cube->ranks.items[i];
        if (i == 0 || rank[-1]->host != rank[0]->host) {
            fprintf(out, "%s<systemtreenode Id=\"%zu\">\n", i ? "</systemtreenode>\n" : "", ++hosts);
            print_element(out, "name", jsi_host_name(cube->job, *rank));
            print_element(out, "class", "node");
        }
        fprintf(out,
                "<locationgroup Id=\"%zu\">\n<name>MPI Rank %u</name>\n<rank>%u</rank>\n<type>process</type>\n"
                "<location Id=\"%zu\">\n<name>All threads</name>\n<rank>0</rank>\n<type>thread</type>\n</location>\n"
                "</locationgroup>\n",
                i, rank[0]->rank, rank[0]->rank, i);
    }
    fputs("</systemtreenode>\n</systemtreenode>\n<topologies>\n</topologies>\n</system>\n", out);
}

static void begin_member(FILE *out, const char *name, uint64_t size_bytes) {
    enum { MODE = 100, CHECKSUM = 148, TYPE = 156, MAGIC = 257 };
    char header[BLOCK_BYTES] = "";
    unsigned sum = 0;
    jsi_print(header, MODE, "%s", name);
    snprintf(header + MODE, TYPE - MODE + 1, "0000644%c0000000%c0000000%c%011" PRIo64 "%c00000000000%c        ", 0, 0,
             0, size_bytes & MAX_MEMBER_BYTES, 0, 0);
    header[TYPE] = REGTYPE;
    memcpy(header + MAGIC, TMAGIC "\0" TVERSION, TMAGLEN + TVERSLEN);
    for (size_t i = 0; i < sizeof header; i++) sum += (unsigned char)header[i];
    jsi_print(header + CHECKSUM, TYPE - CHECKSUM, "%06o", sum);
    fwrite(header, 1, sizeof header, out);
}

static void fill_block(FILE *out, uint64_t size_bytes) {
    for (; size_bytes % BLOCK_BYTES; size_bytes++) fputc(0, out);
}

static void write_member(FILE *out, const char *name, const void *bytes, size_t size) {
    begin_member(out, name, size);
    fwrite(bytes, 1, size, out);
    fill_block(out, size);
}

static void write_anchor(FILE *tar, layout *in) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    jsi_need(out);
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\n<cube version=\"4.4\">\n"
          "<attr key=\"Creator\" value=\"JSI " JSI_VERSION "\"/>\n<attr key=\"CUBE_CT_AGGR\" value=\"SUM\"/>\n"
          "<doc>\n<mirrors>\n</mirrors>\n</doc>\n",
          out);
    print_metrics(out, in->cube);
    fputs("<program>\n", out);
    print_regions(out, in, &in->cube->tree->root);
    print_call_paths(out, in, &in->cube->tree->root, &(size_t){0});
    fputs("</program>\n", out);
    print_system(out, in->cube);
    fputs("</cube>\n", out);
    jsi_need(fclose(out) == 0);
    write_member(tar, "anchor.xml", text, size);
    free(text);
}

static void write_values(FILE *out, const layout *in, size_t id, const jsi_call_node *node) {
    double *values = JSI_NEW(double, in->cube->ranks.count);
    jsi_cube_values(in->cube, metrics[id].metric, node, values);
    for (size_t i = 0; i < in->cube->ranks.count; i++)
        fwrite_unlocked(is_time(id) ? (void *)&(double){jsi_seconds(values[i])} : &(int64_t){jsi_whole(values[i])},
                        sizeof *values, 1, out);
    free(values);
}

/* The root always has a row, since readers differ on a metric with none. */
static bool write_metric(FILE *out, const layout *in, size_t id, jsi_error *error) {
    static const char index_mark[] = "CUBEX.INDEX", data_mark[] = "CUBEX.DATA";
    JSI_ARRAY(uint32_t) rows = {0};
    for (uint32_t i = 0; i < in->nodes.count; i++)
        if (i == 0 || jsi_cube_has_values(in->cube, metrics[id].metric, in->nodes.items[i])) JSI_PUSH(rows, i);
    uint64_t data_bytes = strlen(data_mark) + rows.count * in->cube->ranks.count * sizeof(double);
    bool fits = data_bytes <= MAX_MEMBER_BYTES;
    jsi_buffer index = {0};
    jsi_put_bytes(&index, index_mark, strlen(index_mark));
    jsi_put_fixed(&index, 1, sizeof(uint32_t)); /* shows the order of bytes */
    jsi_put_fixed(&index, 0, sizeof(uint16_t)); /* the version */
    jsi_put_fixed(&index, SPARSE_INDEX, 1);
    jsi_put_fixed(&index, rows.count, sizeof(uint32_t));
    jsi_put_bytes(&index, rows.items, rows.count * sizeof *rows.items);
    jsi_need(!index.failed);
    if (fits) {
        write_member(out, jsi_phrase("%zu.index", id).text, index.items, index.count);
        begin_member(out, jsi_phrase("%zu.data", id).text, data_bytes);
        fputs(data_mark, out);
        JSI_EACH (row, rows) write_values(out, in, id, in->nodes.items[*row]);
        fill_block(out, data_bytes);
    }
    free(index.items);
    free(rows.items);
    return fits || jsi_fail(error, "one metric would take more than 8 GiB in a Cube file. Narrow it with --ranks");
}

bool jsi_export_cube(jsi_export *export, jsi_error *error) {
    layout in = {.cube = jsi_find_cube(export->job, error)};
    bool sound = in.cube;
    if (!sound || !export->out) return sound;
    write_anchor(export->out, &in);
    for (size_t id = 0; sound && id < JSI_CUBE_METRICS; id++) sound = write_metric(export->out, &in, id, error);
    for (int i = 0; i < 2 * BLOCK_BYTES; i++) fputc(0, export->out);
    export->call_paths = in.nodes.count;
    free(in.nodes.items);
    jsi_map_free(&in.regions);
    return sound;
}
