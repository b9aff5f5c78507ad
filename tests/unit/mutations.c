/* Every report survives records that were changed behind a sound checksum. It matters most under the sanitizers. */
#include "aggregate/run/engine.h"
#include "format/event_writer.h"
#include "report/command.h"
#include "report/listing/listing.h"
#include "report/view/csv.h"
#include "report/view/json.h"
#include "reporting.h"

enum { TRIALS = 300, CHANGES = 3 };

#define COMMAND_ADDRESS(name) &jsi_##name##_command,
static const jsi_command *const commands[] = {JSI_COMMANDS(COMMAND_ADDRESS) NULL};

/* Replaces the job's last rank by one that has events and waits in a call. */
static void write_traced_rank(const char *folder, uint32_t number, uint32_t count) {
    remove(path_in(folder, "node1.jsi").text);
    jsi_hand_rank rank;
    jsi_hand_open(&rank, folder, "node1", number, count);
    uint32_t site = jsi_hand_site(&rank, "MPI_Send", JSI_CALL_SEND, JSI_PATH_WHOLE);
    jsi_hand_site(&rank, "MPI_Recv", JSI_CALL_RECEIVE, JSI_PATH_WHOLE);
    jsi_events batch = {0};
    for (uint32_t i = 0; i < 20; i++) {
        JSI_PUSH(batch.events, (jsi_event){2 * JSI_MS * i, (2 * i + 1) * JSI_MS, site + i % 2, 0, false, i, 1});
        JSI_PUSH(batch.messages, (jsi_message){i % 2 ? JSI_RECEIVED : JSI_SENT, 0, 1, i / 2 + 1, 1, 64});
    }
    jsi_write_window(&rank.detail, &(jsi_window_record){0, JSI_S, JSI_S, .chance = 1});
    jsi_write_events(&rank.detail, &batch, number);
    jsi_write_state(&rank.summary, &(jsi_state){12 * JSI_S, .in_call = true, .site = site, .for_ns = 11 * JSI_S,
                                                .idle_ns = 11 * JSI_S, .awaited_count = 1, .awaited = {{1, 5}}});
    assert_true(jsi_hand_close(&rank, JSI_ENDED_UNKNOWN, 12 * JSI_S));
    free(batch.events.items);
    free(batch.messages.items);
}

static void mutate(jsi_chunk_header *header, jsi_buffer *payload, uint64_t seed) {
    for (uint64_t i = 0; i < CHANGES; i++) {
        uint64_t dice = jsi_hash_pair(seed, i);
        if (dice % 32 == 0)
            header->time_ns = jsi_hash_pair(dice, 0) % JSI_LONGEST_NS >> dice / 32 % 48;
        else if (dice % 32 == 1)
            header->origin_unix_ns = jsi_hash_pair(dice, 0) >> (2 + dice / 32 % 8);
        else
            payload->items[(dice >> 16) % payload->count] = (uint8_t)(dice >> 8);
    }
}

/* Changes about every third chunk. */
static void write_mutant(const char *path, const jsi_buffer *original, uint64_t seed) {
    jsi_codec codec = {0};
    jsi_buffer payload = {0}, mutant = {0};
    jsi_chunk_header header;
    for (size_t at = 0; at < original->count; at += JSI_CHUNK_HEADER_BYTES + header.stored_bytes) {
        assert_true(jsi_chunk_read_header(original->items + at, &header));
        assert_true(jsi_chunk_unpack(&codec, &header, original->items + at + JSI_CHUNK_HEADER_BYTES, &payload));
        if (jsi_hash_pair(seed, at) % 3 == 0) mutate(&header, &payload, jsi_hash_pair(at, seed));
        assert_true(jsi_chunk_pack(&codec, header, &payload, &mutant));
    }
    write_file(path, mutant.items, mutant.count);
    jsi_codec_free(&codec);
    free(payload.items);
    free(mutant.items);
}

static void list_rank(jsi_stream *stream, jsi_table *out, const void *file) {
    (void)out;
    jsi_list_rank((FILE *)file, stream, false);
}

static void show_everything(FILE *out, jsi_job *job) {
    for (const jsi_command *const *command = commands; *command; command++) {
        if ((*command)->formats) continue;
        if ((*command)->takes_store || (*command)->is_for_running_jobs) continue;
        jsi_query query = {(jsi_job *[]){job, job}, JSI_MAX((*command)->min_runs, 1), "json", .extent = JSI_WHOLE};
        const void *found = (*command)->run(&query, NULL);
        if (!found) continue;
        json_t *result = json_object();
        JSI_PUT(result, "warnings", jsi_warning_lines(job));
        (*command)->describe(result, found);
        (*command)->print_lead(out, found);
        (*command)->print_details(out, found);
        jsi_print_json(out, result);
        jsi_print_csv(out, json_object_get(result, (*command)->csv_list));
        json_decref(result);
    }
    jsi_run_pass(job, &(jsi_pass){.map = list_rank, .context = out, .one_thread = true}, NULL, 0);
}

static void changed_records_crash_nothing_and_print_no_control_characters(void **folder) {
    jsi_synthetic_job job = jsi_synthetic_default(4, 12);
    job.ranks_per_host = 3;
    job.options[JSI_OPTION_RANKS] = (jsi_given){"0", "--sample-ranks"};
    job.options[JSI_OPTION_PERIOD] = (jsi_given){"50ms", "--period"};
    job.faults[job.fault_count++] = (jsi_fault){JSI_PLANT_HANG, 1, 1, 1, 12, .strength = 0};
    write_job(&job, *folder, NULL);
    write_traced_rank(*folder, 3, 4);
    const path_name paths[] = {path_in(*folder, "node0.jsi"), path_in(*folder, "node1.jsi")};
    jsi_buffer originals[] = {read_file(paths[0].text), read_file(paths[1].text)};
    for (uint64_t trial = 0; trial < TRIALS; trial++) {
        for (size_t i = 0; i < JSI_COUNT(paths); i++) write_mutant(paths[i].text, &originals[i], 2 * trial + i);
        char *text = NULL;
        size_t size = 0;
        FILE *out = open_memstream(&text, &size);
        jsi_job *opened = open_job(*folder, NULL);
        show_everything(out, opened);
        jsi_job_close(opened);
        fclose(out);
        for (size_t i = 0; i < size; i++)
            if ((uint8_t)text[i] < ' ' && text[i] != '\n')
                fail_msg("trial %d printed the byte %d", (int)trial, text[i]);
        free(text);
    }
    for (size_t i = 0; i < JSI_COUNT(paths); i++) free(originals[i].items);
}

int main(void) {
    const struct CMUnitTest tests[] = {IN_FOLDER(changed_records_crash_nothing_and_print_no_control_characters)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
