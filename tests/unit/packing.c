/* Rows come out of their packed form as they went in. */
#include "aggregate/parallel/packing.h"
#include "dice.h"

#include <string.h>

enum { ROWS = 500, MAX_WORDS = JSI_MAX_ROW_BYTES / sizeof(uint64_t) };

static uint64_t rows[ROWS][MAX_WORDS];

/* Returns the packed size. */
static size_t expect_round_trip(size_t row_bytes) {
    static uint8_t packed[ROWS * JSI_PACKING_ROOM_BYTES];
    jsi_series series;
    size_t size = 0, at = 0;
    jsi_series_start(&series, row_bytes);
    for (size_t i = 0; i < ROWS; i++) size += jsi_pack_row(&series, rows[i], packed + size);
    jsi_series_start(&series, row_bytes);
    for (size_t i = 0; i < ROWS; i++) {
        at += jsi_unpack_row(&series, packed + at);
        assert_memory_equal(series.row, rows[i], row_bytes);
    }
    assert_int_equal(at, size);
    return size;
}

static void words_of_any_size_and_sign_survive_in_rows_of_any_width(void **state) {
    (void)state;
    dice random = {0};
    for (size_t words = 1; words <= MAX_WORDS; words++) {
        for (size_t i = 0; i < ROWS; i++)
            for (size_t word = 0; word < words; word++)
                rows[i][word] = up_to_bits(&random, 63) ^ (below(&random, 4) ? 0 : UINT64_MAX);
        expect_round_trip(words * sizeof(uint64_t));
    }
}

static void a_word_that_changes_evenly_takes_half_a_byte(void **state) {
    (void)state;
    enum { WORDS = 4, ROW_BYTES = WORDS * sizeof(uint64_t), FIRST_ROWS_BYTES = 2 * ROW_BYTES };
    for (uint64_t i = 0; i < ROWS; i++)
        memcpy(rows[i], (uint64_t[WORDS]){UINT64_MAX / 3, i, 1000000007 * i, ~(5 * i)}, ROW_BYTES);
    assert_in_range(expect_round_trip(ROW_BYTES), ROWS * WORDS / 2, ROWS * WORDS / 2 + FIRST_ROWS_BYTES);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(words_of_any_size_and_sign_survive_in_rows_of_any_width),
        cmocka_unit_test(a_word_that_changes_evenly_takes_half_a_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
