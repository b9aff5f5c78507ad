#include "report/page/contents.h"

#include "aggregate/comm/comm.h"
#include "aggregate/devices/kernels.h"
#include "aggregate/io/files.h"
#include "aggregate/memory/resident.h"
#include "aggregate/open/health.h"
#include "aggregate/profile/groups.h"
#include "aggregate/profile/named.h"
#include "aggregate/trace/coverage.h"
#include "base/text.h"
#include "report/page/map_fields.h"
#include "report/page/rank_fields.h"
#include "report/page/tree_fields.h"
#include "report/view/warnings.h"

/* Lists come with the worst first, and nobody reads further than this in a page. Numbers are series to be drawn. */
enum { MAX_ROWS = 100, MAX_FINDINGS = 40, MAX_LINES = 5, MAX_NUMBERS = 256, MAX_STORE_ROWS = 10000 };
/* Functions and the call tree's nodes get the room that the ranks' figures leave. */
enum { MANY_RANKS = 32768, MAX_FUNCTIONS = 10000, MAX_FUNCTIONS_OF_MANY = 2500, NODES_PER_FUNCTION = 2 };

static bool has_regions(const jsi_job *job) { return jsi_has_openmp(job) || jsi_find_named_regions(job).count; }

static bool is_stuck_or_cut_short(const jsi_job *job) {
    JSI_EACH (finding, jsi_find_anomalies(job)->anomalies)
        if (finding->cause == JSI_CAUSE_HANG) return true;
    return !jsi_job_is_complete(job);
}

static bool has_devices(const jsi_job *job) {
    return jsi_has_devices(job) || (jsi_account_of(job)->has_cuda && jsi_find_kernels(job, JSI_BRIEF)->devices.count);
}

static const struct {
    const jsi_command *command;
    bool (*applies)(const jsi_job *job); /* null for always */
} sections[] = {
    {&jsi_summary_command, NULL},    {&jsi_anomalies_command, NULL},
    {&jsi_hotspots_command, NULL},   {&jsi_io_command, NULL},
    {&jsi_comm_command, NULL},       {&jsi_waits_command, NULL},
    {&jsi_efficiency_command, NULL}, {&jsi_regions_command, has_regions},
    {&jsi_memory_command, NULL},     {&jsi_kernels_command, has_devices},
    {&jsi_locks_command, NULL},      {&jsi_status_command, is_stuck_or_cut_short},
};

static json_t *lead_of(const jsi_command *command, const void *result) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    jsi_need(out);
    command->print_lead(out, result);
    jsi_need(fclose(out) == 0);
    json_t *lines = json_array();
    char *rest = text;
    for (char *line; (line = strsep(&rest, "\n")) && line[0];) jsi_append(lines, jsi_json_text(line));
    free(text);
    return lines;
}

static jsi_cell ranges_of(const json_t *ranks) {
    jsi_rank_set set = {0};
    for (size_t i = 0; i < json_array_size(ranks); i++)
        jsi_add_rank(&set, (uint32_t)json_integer_value(json_array_get(ranks, i)));
    jsi_cell ranges = jsi_as_ranges(&set);
    jsi_rank_set_free(&set);
    return ranges;
}

static size_t most_rows(const char *key, size_t most_functions) {
    if (strcmp(key, "functions") == 0) return most_functions;
    if (strcmp(key, "hosts") == 0 || strcmp(key, "jobs") == 0) return MAX_STORE_ROWS;
    if (strcmp(key, "lines") == 0) return MAX_LINES;
    return strcmp(key, "anomalies") == 0 ? MAX_FINDINGS : MAX_ROWS;
}

static void cut_down(json_t *object, size_t most_functions) {
    json_t *counts = json_object(), *value;
    const char *key;
    json_object_foreach (object, key, value) {
        if (json_is_object(value)) cut_down(value, most_functions);
        /* The matrix is bounded already, and is no list to read from the top. */
        if (!json_is_array(value) || strcmp(key, "matrix") == 0) continue;
        size_t count = json_array_size(value);
        if (jsi_ends_with(key, "ranks") && json_is_integer(json_array_get(value, 0))) {
            JSI_PUT(counts, key, ranges_of(value));
            continue;
        }
        const json_t *first = json_array_get(value, 0);
        size_t most = json_is_object(first)   ? most_rows(key, most_functions)
                      : json_is_string(first) ? MAX_ROWS
                                              : MAX_NUMBERS;
        if (count > most) {
            json_int_t unlisted = json_integer_value(json_object_get(object, jsi_phrase("unlisted_%s", key).text));
            JSI_PUT(counts, jsi_phrase("%s_count", key).text, count + (uint64_t)unlisted);
        }
        while (count > most) json_array_remove(value, --count);
        for (size_t i = 0; i < count; i++)
            if (json_is_object(json_array_get(value, i))) cut_down(json_array_get(value, i), most_functions);
    }
    json_object_update_new(object, counts);
}

static bool add_section(json_t *contents, const jsi_command *command, jsi_query *query, jsi_error *error) {
    const void *result = command->run(query, error);
    if (!result) return false;
    json_t *section = json_object();
    command->describe(section, result);
    JSI_PUT(section, "lead", lead_of(command, result));
    JSI_PUT(contents, command->name, section);
    return true;
}

json_t *jsi_page_of_commands(const jsi_command *const *commands, jsi_query *query, jsi_error *error) {
    json_t *contents = json_object();
    for (; *commands; commands++)
        if (!add_section(contents, *commands, query, error)) return json_decref(contents), NULL;
    JSI_PUT(contents, "warnings", jsi_query_warnings(query->memory, query->jobs, query->job_count));
    cut_down(contents, 0);
    return contents;
}

json_t *jsi_page_of_run(jsi_job *job) {
    static void (*const requests[])(const jsi_job *) = {jsi_request_groups,        jsi_request_io,
                                                        jsi_request_traffic,       jsi_request_coverage,
                                                        jsi_request_named_regions, jsi_request_resident_sizes,
                                                        jsi_request_speeds};
    for (size_t i = 0; i < JSI_COUNT(requests); i++) requests[i](job);
    json_t *contents = json_object();
    for (size_t i = 0; i < JSI_COUNT(sections); i++) {
        const jsi_command *command = sections[i].command;
        if (sections[i].applies && !sections[i].applies(job)) continue;
        jsi_error error;
        if (!add_section(contents, command, &(jsi_query){&job, 1, "text", .extent = JSI_BRIEF}, &error))
            JSI_WARN(job, TEXT, .text = jsi_sentence(job, "the page lacks %s: %s", command->name, error.text));
    }
    const jsi_rank_map *map = jsi_find_rank_map(job, &jsi_find_anomalies(job)->anomalies);
    const jsi_call_tree *tree = jsi_find_call_tree(job, (jsi_tree_shape){.order = JSI_BY_TOTAL});
    size_t most_functions = job->ranks.count > MANY_RANKS ? MAX_FUNCTIONS_OF_MANY : MAX_FUNCTIONS;
    JSI_PUT(contents, "warnings", jsi_warning_lines(job));
    json_object_del(json_object_get(contents, "summary"), "hosts"); /* the ranks' figures give them */
    cut_down(contents, most_functions);
    json_t *tree_section = json_object();
    jsi_describe_tree(tree_section, tree, NODES_PER_FUNCTION * most_functions);
    JSI_PUT(tree_section, "lead", lead_of(&jsi_calltree_command, tree));
    JSI_PUT(contents, "calltree", tree_section);
    JSI_PUT(contents, "map", map ? jsi_map_fields(map) : NULL);
    JSI_PUT(contents, "ranks", jsi_rank_fields(job, map));
    return contents;
}
