#include "report/page/map_fields.h"

#include "report/command.h"

enum { MAX_NAME_BYTES = 200 };

static void add_stack(json_t *stacks, uint64_t frame, double weight_ns) {
    jsi_append(stacks, json_integer((json_int_t)frame));
    jsi_append(stacks, jsi_json_number(round(weight_ns / JSI_US)));
}

static json_t *graph_fields(const jsi_flame_graph *graph) {
    json_t *out = JSI_OBJECT(graph, samples, row, step), *stacks = json_array();
    JSI_EACH (stack, graph->stacks) add_stack(stacks, stack->frame, stack->weight_ns);
    if (graph->rare_ns > 0) add_stack(stacks, JSI_RARE_STACKS_FRAME, graph->rare_ns);
    JSI_PUT(out, "stacks", stacks);
    return out;
}

static json_t *function_fields(const jsi_shown_function *function) {
    json_t *out = json_object();
    JSI_PUT(out, "name", jsi_phrase("%.*s", MAX_NAME_BYTES, function->name));
    JSI_PUT(out, "kind",
            function->kind == JSI_CODE_PROGRAM ? "program"
            : function->kind == JSI_CODE_MPI   ? "mpi"
                                               : "runtime");
    return out;
}

static json_t *flame_fields(const jsi_flames *flames) {
    json_t *out = JSI_OBJECT(flames, bands_per_row);
    JSI_PUT(out, "functions", JSI_ROWS(function, flames->tree.functions, function_fields(function)));
    JSI_PUT(out, "frames", JSI_ROWS(frame, flames->tree.frames, json_pack("[i, i]", frame->parent, frame->function)));
    JSI_PUT(out, "baseline", graph_fields(&flames->baseline));
    JSI_PUT(out, "findings", JSI_ROWS(graph, flames->findings, graph_fields(graph)));
    JSI_PUT(out, "cells", JSI_ROWS(graph, flames->cells, graph_fields(graph)));
    return out;
}

static json_t *traced_fields(const jsi_traced_band *band) {
    json_t *out = JSI_OBJECT(band, band, promoted);
    JSI_PUT(out, "slots", JSI_ROWS(slot, band->slots, json_integer(*slot)));
    return out;
}

static json_t *numbers_of(const jsi_rank_set *set) {
    json_t *numbers = json_array();
    JSI_EACH_RANK (number, *set) jsi_append(numbers, json_integer(number));
    return numbers;
}

json_t *jsi_map_fields(const jsi_rank_map *map) {
    json_t *out = JSI_OBJECT(map, end_ns), *windows = JSI_OBJECT(&map->windows, slot_ns);
    jsi_variance_command.describe(out, map->speeds);
    JSI_PUT(out, "finding_bands", JSI_ROWS(bands, map->finding_bands, numbers_of(bands)));
    JSI_PUT(windows, "bands", JSI_ROWS(band, map->windows.bands, traced_fields(band)));
    JSI_PUT(out, "windows", windows);
    JSI_PUT(out, "flames", flame_fields(&map->flames));
    return out;
}
