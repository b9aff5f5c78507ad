/* Values as people type them, sets of ranks, and the hash table. */
#include "base/map.h"
#include "base/rank_set.h"
#include "base/text.h"
#include "base/units.h"
#include "dice.h"

static void one_millisecond_has_many_spellings(void **unused) {
    static const char *const same[] = {"1ms",    "1 ms",   "1MS",    "1000us",   "1000µs",
                                       "1000μs", "0.001s", " 1ms\r", "1\u00a0ms"};
    static const char *const wrong[] = {"1", "", "ms", "-1ms", "1 parsec", "1ms1", "nan s", "1e400s", "1..0s"};
    uint64_t ns = 0;
    (void)unused;
    for (size_t i = 0; i < JSI_COUNT(same); i++)
        if (!jsi_parse_time(same[i], &ns, NULL) || ns != 1000000) fail_msg("'%s' is not 1 ms", same[i]);
    for (size_t i = 0; i < JSI_COUNT(wrong); i++)
        if (jsi_parse_time(wrong[i], &ns, NULL)) fail_msg("'%s' was taken for a time", wrong[i]);
    assert_true(jsi_parse_time("2:10", &ns, NULL));
    assert_int_equal(ns, 130000000000);
}

static void sizes_and_shares_need_their_units(void **unused) {
    uint64_t bytes = 0;
    double share = 0;
    (void)unused;
    assert_true(jsi_parse_size("100KB", &bytes, NULL) && bytes == 100000);
    assert_true(jsi_parse_size("64 KiB", &bytes, NULL) && bytes == 65536);
    assert_true(jsi_parse_size("1.5gb", &bytes, NULL) && bytes == 1500000000);
    assert_true(jsi_parse_share("5 %", &share, NULL) && share == 0.05);
    assert_false(jsi_parse_share("0.05", &share, NULL));
    assert_false(jsi_parse_share("101%", &share, NULL));
}

static void a_duration_has_the_unit_that_suits_it(void **unused) {
    (void)unused;
    assert_string_equal(jsi_time_label(0.00234).text, "2.3 ms");
    assert_string_equal(jsi_time_label(119).text, "119 s");
    assert_string_equal(jsi_time_label(1545).text, "25.8 min");
    assert_string_equal(jsi_time_label(9999).text, "2.8 h");
    assert_string_equal(jsi_time_label(100000 * 36.0).text, "1000 h");
}

static void a_list_of_ranks_may_come_in_any_order(void **unused) {
    jsi_rank_set set = {0};
    (void)unused;
    assert_true(jsi_rank_set_parse("8-15, 3,0,12-16,", &set, NULL));
    assert_string_equal(jsi_rank_set_label(&set).text, "0,3,8-16");
    assert_int_equal(jsi_rank_set_size(&set), 11);
    jsi_rank_set_free(&set);
    assert_false(jsi_rank_set_parse("9-3", &set, NULL));
    assert_false(jsi_rank_set_parse("99999999999", &set, NULL));
}

static void a_rank_set_agrees_with_an_array(void **unused) {
    (void)unused;
    for (dice chance = {1, 0}; chance.seed < 200; chance.seed++) {
        jsi_rank_set set = {0};
        bool expected[120] = {false};
        for (int i = 0; i < 12; i++) {
            uint32_t first = (uint32_t)below(&chance, 100), last = first + (uint32_t)below(&chance, 12);
            assert_true(jsi_rank_set_add(&set, first, last));
            while (first <= last) expected[first++] = true;
        }
        for (uint32_t rank = 0; rank < JSI_COUNT(expected); rank++)
            assert_int_equal(jsi_rank_set_has(&set, rank), expected[rank]);
        jsi_rank_set_free(&set);
    }
}

static void the_map_agrees_with_an_array_through_removals(void **unused) {
    dice chance = {2, 0};
    jsi_map map = {0};
    uint64_t expected[300] = {0};
    (void)unused;
    for (int step = 0; step < 50000; step++) {
        uint64_t key = below(&chance, JSI_COUNT(expected));
        assert_int_equal(jsi_map_get(&map, key << 20), expected[key]);
        expected[key] = below(&chance, 3);
        if (expected[key])
            assert_true(jsi_map_put(&map, key << 20, expected[key]));
        else
            jsi_map_remove(&map, key << 20);
    }
    jsi_map_free(&map);
}

static void text_loses_its_control_characters_and_keeps_its_letters(void **unused) {
    char text[] = "größe\x1b[2J\n\xc2\x9b\xff";
    (void)unused;
    jsi_make_printable(text);
    assert_string_equal(text, "größe?[2J????");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_millisecond_has_many_spellings),
        cmocka_unit_test(sizes_and_shares_need_their_units),
        cmocka_unit_test(a_duration_has_the_unit_that_suits_it),
        cmocka_unit_test(a_list_of_ranks_may_come_in_any_order),
        cmocka_unit_test(a_rank_set_agrees_with_an_array),
        cmocka_unit_test(the_map_agrees_with_an_array_through_removals),
        cmocka_unit_test(text_loses_its_control_characters_and_keeps_its_letters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
