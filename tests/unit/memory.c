/* The accounts of allocations, its records, and what the memory report makes of them. */
#include "reporting.h"

#include "sampler/memory/blocks.h"

#define MB 1000000.0

static void __attribute__((noinline)) builds_mesh(void) { __asm__ volatile("nop"); }

static jsi_heap_site site_in(jsi_heap_blocks *accounts, uint32_t path) {
    jsi_heap_record summary = {0};
    jsi_heap_site found = {0};
    jsi_heap_blocks_summarise(accounts, &summary, false);
    JSI_EACH (site, summary.sites)
        if (site->path == path) found = *site;
    free(summary.sites.items);
    return found;
}

static void the_peak_keeps_what_each_site_held_then(void **state) {
    jsi_heap_blocks accounts = {0};
    (void)state;
    jsi_heap_blocks_add(&accounts, 16, 100, 0, 5, 1);
    jsi_heap_blocks_add(&accounts, 32, 300, 0, 6, 2);
    jsi_heap_blocks_remove(&accounts, 32);
    jsi_heap_blocks_add(&accounts, 48, 200, 0, 5, 3);
    assert_int_equal(accounts.peak_ns, 2);
    assert_int_equal(site_in(&accounts, 5).at_peak.bytes, 100);
    assert_int_equal(site_in(&accounts, 6).at_peak.bytes, 300);
    jsi_heap_blocks_add(&accounts, 64, 101, 0, 5, 4);
    assert_int_equal(site_in(&accounts, 5).at_peak.bytes, 401);
    assert_int_equal(site_in(&accounts, 6).at_peak.bytes, 0);
    jsi_heap_blocks_free(&accounts);
}

static void a_sample_stands_for_its_size_over_its_chance(void **state) {
    jsi_heap_blocks accounts = {0};
    (void)state;
    jsi_heap_blocks_add(&accounts, 16, 1024, 10, 5, 0);
    assert_int_equal(site_in(&accounts, 5).live.bytes, 1619); /* 1024 / (1 - 1/e) */
    jsi_heap_blocks_remove(&accounts, 16);
    assert_true(site_in(&accounts, 5).live.bytes == 0);
    jsi_heap_blocks_free(&accounts);
}

static void one_unmapping_can_cut_several_mappings(void **state) {
    jsi_heap_blocks accounts = {0};
    (void)state;
    for (uint32_t i = 0; i < 3; i++) jsi_heap_blocks_map(&accounts, 1000 + 100 * i, 100, 5 + i, 0);
    assert_true(jsi_heap_blocks_unmap(&accounts, 1030, 190));
    assert_false(jsi_heap_blocks_unmap(&accounts, 1030, 190));
    assert_int_equal(site_in(&accounts, 5).live.bytes, 30);
    assert_int_equal(site_in(&accounts, 6).live.bytes, 0);
    assert_int_equal(site_in(&accounts, 7).live.bytes, 80);
    jsi_heap_blocks_free(&accounts);
}

static void sites_beyond_the_table_still_count(void **state) {
    jsi_heap_blocks accounts = {0};
    const uint32_t paths = 2 * JSI_MAX_HEAP_SITES;
    (void)state;
    for (uint32_t i = 0; i < paths; i++) jsi_heap_blocks_add(&accounts, 16 + i, 1, 0, JSI_FIRST_PATH + i, 0);
    assert_true(accounts.out_of_accounts && accounts.accounts.count <= JSI_MAX_HEAP_SITES);
    assert_int_equal(accounts.live_bytes, paths);
    jsi_heap_blocks_free(&accounts);
}

/* Rank 0 is flat, 1 gains 10 MB a second, 2 jumps once, 3 saws, and 4 is missing. */
static double size_at(uint32_t rank, uint64_t epoch) {
    const double sizes[] = {100, 100 + (double)epoch, epoch < 50 ? 100 : 600, 100 + 5 * (double)(epoch % 7)};
    return sizes[rank] * MB;
}

static void only_steady_growth_is_growth(void **folder) {
    for (uint32_t number = 0; number < 4; number++) {
        jsi_hand_rank rank;
        jsi_hand_open(&rank, *folder, "node", number, 5);
        for (uint64_t i = 0; i < 100; i++) {
            jsi_epoch epoch = {.begin_ns = i * JSI_EPOCH_NS, .end_ns = (i + 1) * JSI_EPOCH_NS};
            epoch.metrics[JSI_RESIDENT_BYTES] = (uint64_t)size_at(number, i);
            jsi_write_epoch(&rank.summary, &epoch);
        }
        assert_true(jsi_hand_close(&rank, JSI_ENDED_UNKNOWN, 10 * JSI_S));
    }
    jsi_job *job = open_job(*folder, NULL);
    json_t *result = finish(job, REPORT(memory, job));
    expect_json(result, "growing_ranks", "[1]");
    expect_near(row_at(result, "per_rank", 1), "growth_bytes_per_s", 10 * MB, MB / 2);
    expect_near(row_at(result, "per_rank", 2), "peak_rss_bytes", 600 * MB, 4096);
    expect_json(row_at(result, "per_rank", 4), "peak_rss_bytes", "null");
    expect_near(result, "imbalance", 600 / ((100 + 199 + 600 + 130) / 4.0), 0.01);
    json_decref(result);
}

static void live_memory_reaches_back_before_the_scope(void **folder) {
    jsi_hand_rank rank;
    jsi_hand_open(&rank, *folder, "node", 0, 1);
    jsi_write_attribute(&rank.names, "--memory", "on");
    jsi_heap_site site = {jsi_hand_frame(&rank, JSI_PATH_WHOLE, builds_mesh), .allocated.bytes = 500,
                          .live.bytes = 400};
    jsi_write_heap(&rank.summary, &(jsi_heap_record){0, JSI_S, .sites = {&site, 1, 1}});
    site.live.bytes = 900;
    jsi_write_heap(&rank.summary, &(jsi_heap_record){8 * JSI_S, 9 * JSI_S, .sites = {&site, 1, 1}});
    write_epoch(&rank, 0, 10 * JSI_S, NULL, 0);
    assert_true(jsi_hand_close(&rank, JSI_ENDED_FINALIZED, 10 * JSI_S));
    jsi_scope scope = {.from_ns = 2 * JSI_S, .until_ns = 5 * JSI_S};
    jsi_job *job = open_job(*folder, &scope);
    json_t *result = finish(job, REPORT(memory, job));
    expect_json(row_at(result, "sites", 0), "function", "\"builds_mesh\"");
    expect_json(row_at(result, "sites", 0), "allocated_bytes", "0");
    expect_json(row_at(result, "sites", 0), "live_at_end_bytes", "400");
    json_decref(result);
}

static void a_record_cut_anywhere_is_refused(void **state) {
    jsi_heap_site site = {7, true, 3, {1e9, 1e6}, {5e8, 0}, {6e8, 0}};
    jsi_buffer bytes = {0};
    jsi_heap_record read = {0};
    (void)state;
    jsi_write_heap(&bytes, &(jsi_heap_record){0, JSI_S, .sites = {&site, 1, 1}});
    const size_t type_and_length = 2;
    for (size_t size = 0; size <= bytes.count - type_and_length; size++) {
        jsi_cursor in = jsi_cursor_over(bytes.items + type_and_length, size);
        jsi_read_heap(&in, &read);
        assert_int_equal(in.failed, size < bytes.count - type_and_length);
    }
    assert_int_equal(read.sites.count, 1);
    JSI_EACH (whole, read.sites) assert_true(whole->mapped && whole->allocated.variance == 1e6);
    free(bytes.items);
    free(read.sites.items);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_peak_keeps_what_each_site_held_then),
        cmocka_unit_test(a_sample_stands_for_its_size_over_its_chance),
        cmocka_unit_test(one_unmapping_can_cut_several_mappings),
        cmocka_unit_test(sites_beyond_the_table_still_count),
        cmocka_unit_test(a_record_cut_anywhere_is_refused),
        IN_FOLDER(only_steady_growth_is_growth),
        IN_FOLDER(live_memory_reaches_back_before_the_scope),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
