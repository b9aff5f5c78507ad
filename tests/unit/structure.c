/* Loops and branches from sequences of calls. Each letter is a site, and each call takes 1 ms after 1 ms of computing.
 */
#include "aggregate/structure/flow.h"
#include "format/event_writer.h"
#include "reporting.h"

#include <ctype.h>

/* A space ends a window, and calls before a | are not traced. P is a poll, and p the same poll when it fails. */
static void write_calls(const char *folder, uint32_t number, uint32_t count, const char *calls) {
    jsi_hand_rank rank;
    jsi_hand_open(&rank, folder, "a", number, count);
    uint32_t sites[UCHAR_MAX] = {0};
    for (const char *at = calls; *at; at++) {
        char name[] = {(char)toupper(*at), 0};
        if (isalpha(*at) && !sites[toupper(*at)])
            sites[toupper(*at)] =
                jsi_hand_site(&rank, name, name[0] == 'P' ? JSI_CALL_POLL : JSI_CALL_OTHER, JSI_PATH_WHOLE);
    }
    const char *bar = strchr(calls, '|');
    uint64_t now_ns = 0;
    for (const char *at = bar ? bar + 1 : calls; *at; at += *at == ' ') {
        jsi_window_record window = {.begin_ns = now_ns += JSI_S, .chance = 1};
        jsi_events batch = {0};
        for (; *at && *at != ' '; at++, now_ns += 2 * JSI_MS)
            JSI_PUSH(batch.events, (jsi_event){now_ns + JSI_MS, now_ns + 2 * JSI_MS, .site = sites[toupper(*at)],
                                               .failed_poll = *at == 'p'});
        window.end_ns = window.events_end_ns = now_ns;
        jsi_write_window(&rank.detail, &window);
        jsi_write_events(&rank.detail, &batch, number);
        free(batch.events.items);
    }
    assert_true(jsi_hand_close(&rank, JSI_ENDED_FINALIZED, now_ns));
}

static json_t *structure_in(const char *folder) {
    jsi_job *job = open_job(folder, NULL);
    return finish(job, REPORT(structure, job));
}

/* A loop of three iterations is `3(...)`, and a branch taken twice `2[...]`. */
static void spell(FILE *out, const json_t *parent) {
    for (size_t i = 0; i < row_count(parent, "children"); i++) {
        const json_t *node = row_at(parent, "children", i);
        bool is_loop = strcmp(text_at(node, "kind"), "loop") == 0;
        if (text_at(node, "name")) {
            fputs(text_at(node, "name"), out);
            continue;
        }
        fprintf(out, "%g%c", number_at(node, "count"), is_loop ? '(' : '[');
        spell(out, node);
        fputc(is_loop ? ')' : ']', out);
    }
}

static void expect_spelling(const json_t *result, size_t tree, const char *expected) {
    char text[256] = "";
    FILE *out = fmemopen(text, sizeof text - 1, "w");
    spell(out, json_object_get(row_at(result, "trees", tree), "tree"));
    fclose(out);
    assert_string_equal(text, expected);
}

static void expect_tree(const char *folder, const char *calls, const char *expected) {
    write_calls(folder, 0, 1, calls);
    json_t *result = structure_in(folder);
    expect_spelling(result, 0, expected);
    json_decref(result);
    remove(path_in(folder, "a.jsi").text);
}

static void loops_are_found_and_nested(void **folder) {
    expect_tree(*folder, "IF", "IF");
    expect_tree(*folder, "IABABABF", "I3(AB)F");
    expect_tree(*folder, "IABBBCABBCF", "I2(A5(B)C)F");
    expect_tree(*folder, "IAAABABABF", "I3(5(A)B)F");
    expect_tree(*folder, "IABABCDCDCDF", "I2(AB)3(CD)F");
    expect_tree(*folder, "IABBABBABF", "I3(A5(B))F");
}

static void calls_that_some_passes_skip_are_branches(void **folder) {
    expect_tree(*folder, "IAZABCZAZF", "I3(A1[BC]Z)F");
    expect_tree(*folder, "IABZACZABZF", "I3(A2[B]1[C]Z)F");
    expect_tree(*folder, "IABACABF", "I3(A2[B]1[C])F");
}

static void windows_that_open_inside_a_loop_add_to_it(void **folder) {
    expect_tree(*folder, "IABCABCA BCABC CA", "I7(ABC)");
}

static void sums_and_squares_are_per_pass(void **folder) {
    write_calls(*folder, 0, 1, "IABBBCABCF");
    json_t *result = structure_in(*folder);
    const json_t *loop = row_at(json_object_get(row_at(result, "trees", 0), "tree"), "children", 1);
    expect_near(loop, "time_s", 0.008, 1e-12);
    expect_near(loop, "compute_s", 0.008, 1e-12);
    expect_near(loop, "time_sq_s2", 0.005 * 0.005 + 0.003 * 0.003, 1e-15);
    expect_near(row_at(loop, "children", 0), "time_sq_s2", 2 * 0.001 * 0.001, 1e-15);
    json_decref(result);
}

static void ranks_with_the_same_tree_are_shown_once(void **folder) {
    write_calls(*folder, 0, 4, "IRRRF");
    write_calls(*folder, 1, 4, "ISSF");
    write_calls(*folder, 2, 4, "");
    write_calls(*folder, 3, 4, "ISSSSF");
    json_t *result = structure_in(*folder);
    assert_int_equal(row_count(result, "trees"), 2);
    expect_json(row_at(result, "trees", 0), "ranks", "[1,3]");
    expect_spelling(result, 0, "I3(S)F");
    expect_spelling(result, 1, "I3(R)F");
    json_decref(result);
}

static void ranks_whose_windows_open_at_other_points_of_a_loop_share_its_tree(void **folder) {
    write_calls(*folder, 0, 3, "ZAAMZAAMZAAM");
    write_calls(*folder, 1, 3, "ZAA|MZAAMZAAM");
    write_calls(*folder, 2, 3, "ZAAMZ|AAMZAAMZA");
    json_t *result = structure_in(*folder);
    expect_json(row_at(result, "trees", 0), "ranks", "[0,1,2]");
    expect_spelling(result, 0, "3(Z5(A)M)");
    json_decref(result);
}

static void the_order_of_branches_does_not_depend_on_where_a_window_opens(void **folder) {
    expect_tree(*folder, "ABZACZABZACZ", "4(A2[B]2[C]Z)");
    expect_tree(*folder, "ABZA|CZABZACZABZ", "4(A2[B]2[C]Z)");
}

static void random_calls_give_a_bounded_tree_that_counts_them_all(void **state) {
    (void)state;
    for (uint64_t sites = 1; sites < 400; sites += 1 + sites / 4) {
        const uint64_t calls = 3000;
        jsi_flow flow = jsi_flow_new();
        for (uint64_t i = 0; i < calls; i++) jsi_flow_learn(&flow, jsi_hash_pair(sites, i) % sites, (uint32_t)i);
        jsi_flow_build(&flow);
        for (uint64_t i = 0; i < calls; i++) jsi_flow_measure(&flow, jsi_hash_pair(sites, i) % sites, 0, 1);
        uint64_t counted = 0;
        JSI_EACH (node, flow.nodes) {
            assert_true(node->count > 0 && node->depth <= JSI_DEEPEST_NODE);
            counted += node->kind == JSI_NODE_CALL ? node->count : 0;
        }
        assert_int_equal(counted, calls);
        assert_in_range(flow.nodes.count, 1, 4 * sites + JSI_DEEPEST_NODE);
        jsi_flow_free(&flow);
    }
}

static void a_loop_of_polls_is_time_in_mpi_and_not_computing(void **folder) {
    write_calls(*folder, 0, 1, "ApPB");
    json_t *result = structure_in(*folder);
    const json_t *root = json_object_get(row_at(result, "trees", 0), "tree");
    expect_near(root, "time_s", 0.005, 1e-9);    /* four calls, and the gap between the polls */
    expect_near(root, "compute_s", 0.002, 1e-9); /* before the first poll and after the last */
    json_decref(result);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(a_loop_of_polls_is_time_in_mpi_and_not_computing),
        IN_FOLDER(loops_are_found_and_nested),
        IN_FOLDER(calls_that_some_passes_skip_are_branches),
        IN_FOLDER(windows_that_open_inside_a_loop_add_to_it),
        IN_FOLDER(sums_and_squares_are_per_pass),
        IN_FOLDER(ranks_with_the_same_tree_are_shown_once),
        IN_FOLDER(ranks_whose_windows_open_at_other_points_of_a_loop_share_its_tree),
        IN_FOLDER(the_order_of_branches_does_not_depend_on_where_a_window_opens),
        cmocka_unit_test(random_calls_give_a_bounded_tree_that_counts_them_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
