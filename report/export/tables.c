/* CSV: a row for each span, sample and end of a message, or with --slice for each node and edge of each graph. */
#include "report/export/formats.h"
#include "report/view/csv.h"

#include <inttypes.h>

static void write_seconds(FILE *out, uint64_t ns) {
    fprintf(out, "%" PRIu64 ".%09" PRIu64 ",", ns / JSI_S, ns % JSI_S);
}

static void write_text(FILE *out, const char *text) {
    if (text) jsi_print_csv_text(out, text);
    fputc(',', out);
}

/* name,function,file,line, */
static void write_region(FILE *out, const jsi_region *region) {
    const jsi_frame *frame = region->frame;
    write_text(out, region->name);
    write_text(out, frame ? frame->function : NULL);
    write_text(out, frame ? frame->file : NULL);
    if (frame && frame->file) fprintf(out, "%d", frame->line);
    fputc(',', out);
}

static const char *kind_of(const jsi_item *item) {
    switch (item->kind) {
    case JSI_ITEM_SEND: return "send";
    case JSI_ITEM_RECEIVE: return "receive";
    case JSI_ITEM_SAMPLE: return "sample";
    case JSI_ITEM_LEAVE:
        return item->track_kind == JSI_TRACK_CALLS ? "call" : item->track_kind == JSI_TRACK_GAPS ? "gap" : "span";
    default: return NULL;
    }
}

static void write_entry(const jsi_entry *entry, void *out) {
    const jsi_item *item = &entry->item;
    if (!kind_of(item)) return;
    fprintf(out, "%s,%u,", kind_of(item), item->rank);
    write_text(out, entry->track->title);
    write_seconds(out, item->kind == JSI_ITEM_LEAVE ? entry->begin_ns : entry->time_ns);
    write_seconds(out, entry->time_ns);
    write_region(out, entry->region);
    if (item->kind == JSI_ITEM_SEND || item->kind == JSI_ITEM_RECEIVE)
        fprintf(out, "%d,%d,%u,%" PRIu64 ",m%016" PRIx64 "\n", item->peer, item->tag, item->communicator, item->bytes,
                item->id);
    else
        fputs(",,,,\n", out);
}

static void begin_graph_row(FILE *out, const jsi_slice *graph, const char *kind) {
    fprintf(out, "%" PRIu64 ",", graph->number);
    write_seconds(out, graph->start_ns);
    write_text(out, kind);
}

static void write_graph(const jsi_slice *graph, FILE *out) {
    JSI_EACH_ROW (jsi_node, node, graph->nodes) {
        begin_graph_row(out, graph, "node");
        fprintf(out, "%u,,,%u,", node->number, node->rank);
        write_region(out, node->region);
        write_seconds(out, node->time_ns);
        fprintf(out, "%" PRIu64 ",\n", node->count);
    }
    JSI_EACH_ROW (jsi_link, link, graph->links) {
        begin_graph_row(out, graph, "edge");
        fprintf(out, ",%u,%u,,%s,,,,", link->from, link->to, jsi_link_name(link->kind));
        write_seconds(out, link->time_ns);
        fprintf(out, "%" PRIu64 ",%" PRIu64 "\n", link->count, link->bytes);
    }
}

bool jsi_export_csv(jsi_export *export, jsi_error *error) {
    if (export->out)
        fputs(export->slicing.length_ns
                  ? "slice,start_s,kind,node,source,target,rank,name,function,file,line,time_s,count,bytes\n"
                  : "kind,rank,track,begin_s,end_s,name,function,file,line,peer,tag,communicator,bytes,message\n",
              export->out);
    if (!export->slicing.length_ns)
        return jsi_read_timeline(export->job, &export->timeline, write_entry, export->out, error);
    jsi_slices slices = jsi_slices_new(export->slicing, write_graph, export->out);
    bool read = jsi_read_timeline(export->job, &export->timeline, jsi_slices_add, &slices, error);
    jsi_slices_finish(&slices);
    export->graphs = slices.written;
    return read;
}
