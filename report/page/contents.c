#include "report/page/contents.h"

#include "aggregate/map/map.h"
#include "aggregate/run/warnings.h"
#include "base/text.h"
#include "report/invocation.h"
#include "report/text.h"

/* Lists come with the worst first, and nobody reads further than this in a page. Numbers are series to be drawn. */
enum { MAX_ROWS = 40, MAX_NUMBERS = 256 };

static const struct {
    const char *command;
    const char *flag; /* without which a run has nothing for the command, or null */
} sections[] = {
    {"summary", NULL},    {"anomalies", NULL},     {"hotspots", NULL}, {"comm", NULL},       {"waits", NULL},
    {"efficiency", NULL}, {"regions", "--openmp"}, {"memory", NULL},   {"kernels", "--gpu"},
};

/* The text's first paragraph, which is its finding. */
static json_t *lead_of(const jsi_command *command, const json_t *result) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    jsi_need(out);
    command->print_text(out, result);
    jsi_need(fclose(out) == 0);
    json_t *lines = json_array();
    char *rest = text;
    for (char *line; (line = strsep(&rest, "\n")) && line[0];) jsi_append(lines, jsi_json_text(line));
    free(text);
    return lines;
}

static void cut_down(json_t *object) {
    json_t *counts = json_object(), *value;
    const char *key;
    json_object_foreach (object, key, value) {
        if (json_is_object(value)) cut_down(value);
        /* The matrix is bounded already, and is no list to read from the top. */
        if (!json_is_array(value) || strcmp(key, "matrix") == 0) continue;
        size_t count = json_array_size(value);
        if (jsi_ends_with(key, "ranks") && json_is_integer(json_array_get(value, 0))) {
            jsi_set(counts, key, jsi_json_text(jsi_cell_of(value, JSI_AS_RANKS).text));
            continue;
        }
        const json_t *first = json_array_get(value, 0);
        size_t most = json_is_object(first) || json_is_string(first) ? MAX_ROWS : MAX_NUMBERS;
        if (count > most) {
            char *count_key = jsi_new_text("%s_count", key), *unlisted_key = jsi_new_text("unlisted_%s", key);
            json_int_t unlisted = json_integer_value(json_object_get(object, unlisted_key));
            jsi_set(counts, count_key, jsi_json_count(count + (uint64_t)unlisted));
            free(unlisted_key);
            free(count_key);
        }
        while (count > most) json_array_remove(value, --count);
        for (size_t i = 0; i < count; i++)
            if (json_is_object(json_array_get(value, i))) cut_down(json_array_get(value, i));
    }
    json_object_update_new(object, counts);
}

json_t *jsi_page_contents(jsi_job *job) {
    json_t *contents = json_object();
    for (size_t i = 0; i < JSI_COUNT(sections); i++) {
        const jsi_command *command = jsi_find_command(sections[i].command);
        if (sections[i].flag && !jsi_job_ran_with(job, sections[i].flag)) continue;
        jsi_error error;
        json_t *result = command->run(&(jsi_query){&job, 1, "text", .extent = JSI_BRIEF}, &error);
        if (!result) {
            jsi_warn(job, "the page lacks %s: %s", command->name, error.text);
            continue;
        }
        jsi_set(result, "lead", lead_of(command, result));
        jsi_set(contents, command->name, result);
    }
    json_t *map = jsi_rank_map(job, json_object_get(json_object_get(contents, "anomalies"), "anomalies"));
    jsi_set(contents, "warnings", jsi_job_warnings(job));
    cut_down(contents);
    jsi_set(contents, "map", map);
    jsi_set(contents, "version", json_string(JSI_VERSION));
    return contents;
}
