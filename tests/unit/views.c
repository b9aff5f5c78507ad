/* The renderers, and jsireport's command line. */
#include "report/cli/invocation.h"
#include "report/view/csv.h"
#include "report/view/json.h"
#include "report/view/text.h"
#include "reporting.h"

static void expect_view(void (*view)(FILE *, json_t *), const char *json, const char *expected) {
    char text[1024] = "";
    json_t *value = json_loads(json, 0, NULL);
    assert_non_null(value);
    FILE *out = fmemopen(text, sizeof text - 1, "w");
    view(out, value);
    fclose(out);
    json_decref(value);
    assert_string_equal(text, expected);
}

static void as_csv(FILE *out, json_t *rows) { jsi_print_csv(out, rows); }

static void as_table(FILE *out, json_t *unused) {
    jsi_rank_set several = {(jsi_rank_range[]){{0, 2}, {7, 7}}, .count = 2},
                 one = {&(jsi_rank_range){3, 3}, .count = 1};
    jsi_text_table table = {.max_rows = 2};
    for (int i = 0; i < 4; i++)
        JSI_ROW(table, {"ranks", jsi_as_ranges(i ? &one : &several)}, {"nothing", jsi_as_text(NULL)},
                {"calls", jsi_as_count(i ? JSI_UNKNOWN : 1234567)},
                {"in", jsi_as_function(i ? "\x1b[0m" : "a::operator()(int (*)()) const")});
    jsi_print_table(out, &table);
    (void)unused;
}

static void fields_are_named_after_members_and_shown_by_type(void **state) {
    (void)state;
    struct {
        struct {
            double wall_ns;
        } times;
        uint64_t end_ns, count;
        int64_t unknown;
        double share;
        bool flag;
        jsi_site_name site;
    } row = {
        {1.5e9}, 2 * JSI_MS, 7, JSI_UNKNOWN, NAN, true, {"MPI_Send", &(jsi_frame){"solve", .file = "a.c", .line = 3}}};
    json_t *all = json_object();
    JSI_PUT(all, "row", JSI_OBJECT(&row, times.wall_ns, end_ns, count, unknown, share, flag, site));
    expect_json(all, "row",
                "{\"wall_s\":1.5,\"end_s\":0.002,\"count\":7,\"unknown\":null,\"share\":null,\"flag\":true,\"call\":"
                "\"MPI_Send\",\"function\":\"solve\",\"location\":{\"file\":\"a.c\",\"line\":3}}");
    json_decref(all);
}

static void csv_flattens_objects_and_leaves_null_empty(void **state) {
    (void)state;
    expect_view(as_csv,
                "[{\"a\": -1.5, \"at\": null, \"r\": [1, 2]}, {\"at\": {\"file\": \"x,\\\"y\\\"\", \"line\": 3}}]",
                "a,at.file,at.line,r\n-1.5,,,1 2\n,\"x,\"\"y\"\"\",3,\n");
}

static void csv_text_is_never_a_formula(void **state) {
    (void)state;
    expect_view(as_csv, "[{\"=k\": \"=1+1\", \"b\": \" @x\", \"c\": [\"-h\"]}]",
                "\"'=k\",b,c\n\"'=1+1\",\"' @x\",\"'-h\"\n");
}

static void json_has_a_line_for_each_row(void **state) {
    (void)state;
    expect_view(jsi_print_json, "{\"n\": [1, 2], \"rows\": [{\"a\": 0.1}, {\"a\": null}]}",
                "{\n  \"n\": [1, 2],\n  \"rows\": [\n    {\"a\": 0.1},\n    {\"a\": null}\n  ]\n}\n");
}

static void a_table_aligns_shortens_and_counts_the_rest(void **state) {
    (void)state;
    expect_view(as_table, "[]",
                "  ranks      calls  in\n"
                "  0-2,7  1,234,567  a::operator()\n"
                "  3              -  ?[0m\n"
                "  ... and 2 more\n");
}

#define WORDS(...) ((char *[]){__VA_ARGS__, NULL})

static void options_are_read_as_people_type_them(void **state) {
    (void)state;
    jsi_invocation call;
    assert_true(jsi_read_invocation(
        WORDS("Summary", "--format", " JSON\r", "--RANKS=3, 1-2,", "--from", "1500 MS", "--until=2:10", "--", "-m"),
        &call, NULL));
    assert_string_equal(call.query.format, "json");
    assert_string_equal(jsi_rank_set_label(&call.scope.ranks).text, "1-3");
    assert_int_equal(call.scope.from_ns, 1500 * JSI_MS);
    assert_int_equal(call.scope.until_ns, 130 * JSI_S);
    assert_string_equal(call.measurements.items[0], "-m");
    jsi_invocation_free(&call);
}

static void expect_refusal(char **words, const char *message) {
    jsi_invocation call;
    jsi_error error;
    assert_false(jsi_read_invocation(words, &call, &error));
    if (!strstr(error.text, message)) fail_msg("the message is: %s", error.text);
    jsi_invocation_free(&call);
}

static void wrong_usage_is_refused_by_name(void **state) {
    (void)state;
    expect_refusal(WORDS("sumary", "m"), "Did you mean summary?");
    expect_refusal(WORDS("hot", "m"), "Did you mean hotspots?");
    expect_refusal(WORDS("top", "m"), "there is no command 'top'. Example");
    expect_refusal(WORDS("summary", "--rank=1", "m"), "Did you mean --ranks?");
    expect_refusal(WORDS("summary", "--json", "m"), "Did you mean --format=json?");
    expect_refusal(WORDS("summary", "--ranks", "0,1", "3", "m"), "2 folders: '3', 'm'");
    expect_refusal(WORDS("summary", "--from=5", "m"), "--from cannot be '5'");
    expect_refusal(WORDS("summary", "--ranks=9-3", "m"), "--ranks cannot be");
    expect_refusal(WORDS("summary", "--from=5s", "--until=2s", "m"), "later than --from");
    expect_refusal(WORDS("summary", "--format=xml", "m"), "text, json, csv");
    expect_refusal(WORDS("summary", "--threads=0", "m"), "--threads");
    expect_refusal(WORDS("summary", "m", "--until"), "--until needs a value");
    expect_refusal(WORDS("summary"), "takes MEASUREMENT");
    expect_refusal(WORDS("diff", "m"), "takes BEFORE AFTER");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(csv_flattens_objects_and_leaves_null_empty),
        cmocka_unit_test(csv_text_is_never_a_formula),
        cmocka_unit_test(fields_are_named_after_members_and_shown_by_type),
        cmocka_unit_test(json_has_a_line_for_each_row),
        cmocka_unit_test(a_table_aligns_shortens_and_counts_the_rest),
        cmocka_unit_test(options_are_read_as_people_type_them),
        cmocka_unit_test(wrong_usage_is_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
