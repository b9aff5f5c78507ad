/* GraphML: the dependency graph of the run, or one graph for each slice. */
#include "report/export/formats.h"
#include "report/export/xml.h"

#include <inttypes.h>

static const struct {
    const char *id, *owner, *name, *type;
} keys[] = {
    {"start", "graph", "start_s", "double"}, {"rank", "node", "rank", "int"},
    {"name", "node", "name", "string"},      {"function", "node", "function", "string"},
    {"file", "node", "file", "string"},      {"line", "node", "line", "int"},
    {"calls", "node", "count", "long"},      {"time", "node", "time_s", "double"},
    {"kind", "edge", "kind", "string"},      {"count", "edge", "count", "long"},
    {"bytes", "edge", "bytes", "long"},      {"delay", "edge", "time_s", "double"},
};

static void write_text(FILE *out, const char *key, const char *text) {
    fprintf(out, "<data key=\"%s\">", key);
    jsi_print_xml_text(out, text);
    fputs("</data>", out);
}

static void write_count(FILE *out, const char *key, uint64_t count) {
    fprintf(out, "<data key=\"%s\">%" PRIu64 "</data>", key, count);
}

static void write_seconds(FILE *out, const char *key, uint64_t ns) {
    fprintf(out, "<data key=\"%s\">%.9f</data>", key, jsi_seconds((double)ns));
}

static void write_node(FILE *out, uint64_t slice, const jsi_node *node) {
    const jsi_frame *frame = node->region->frame;
    fprintf(out, "\n<node id=\"s%" PRIu64 "n%u\">", slice, node->number);
    write_count(out, "rank", node->rank);
    write_text(out, "name", node->region->name);
    if (frame) write_text(out, "function", frame->function);
    if (frame && frame->file) {
        write_text(out, "file", frame->file);
        write_count(out, "line", (uint64_t)frame->line);
    }
    write_count(out, "calls", node->count);
    write_seconds(out, "time", node->time_ns);
    fputs("</node>", out);
}

static void write_graph(const jsi_slice *graph, FILE *out) {
    uint64_t slice = graph->number;
    fprintf(out, "<graph id=\"s%" PRIu64 "\" edgedefault=\"directed\">", slice);
    write_seconds(out, "start", graph->start_ns);
    JSI_EACH_ROW (jsi_node, node, graph->nodes) write_node(out, slice, node);
    JSI_EACH_ROW (jsi_link, link, graph->links) {
        fprintf(out, "\n<edge source=\"s%" PRIu64 "n%u\" target=\"s%" PRIu64 "n%u\">", slice, link->from, slice,
                link->to);
        write_text(out, "kind", jsi_link_name(link->kind));
        write_count(out, "count", link->count);
        write_count(out, "bytes", link->bytes);
        write_seconds(out, "delay", link->time_ns);
        fputs("</edge>", out);
    }
    fputs("\n</graph>\n", out);
}

bool jsi_export_graphml(jsi_export *export, jsi_error *error) {
    FILE *out = export->out;
    if (out)
        fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<graphml xmlns=\"http://graphml.graphdrawing.org/xmlns\">\n",
              out);
    for (size_t i = 0; out && i < JSI_COUNT(keys); i++)
        fprintf(out, "<key id=\"%s\" for=\"%s\" attr.name=\"%s\" attr.type=\"%s\"/>\n", keys[i].id, keys[i].owner,
                keys[i].name, keys[i].type);
    jsi_slices slices = jsi_slices_new(export->slicing, write_graph, out);
    bool read = jsi_read_timeline(export->job, &export->timeline, jsi_slices_add, &slices, error);
    jsi_slices_finish(&slices);
    export->graphs = slices.written;
    if (out) fputs(slices.written ? "</graphml>\n" : "<graph edgedefault=\"directed\"/>\n</graphml>\n", out);
    return read;
}
