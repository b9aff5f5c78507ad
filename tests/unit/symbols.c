/* Names and lines, from this very program. */
#include "aggregate/run/engine.h"
#include "reporting.h"

#include <sys/stat.h>
#include <unistd.h>

static volatile int landmark;
static void *volatile return_address;

static __attribute__((noinline)) void note_caller(void) { return_address = __builtin_return_address(0); }

enum { INNER_LINE = __LINE__ + 2 };
JSI_INLINE void inner(void) {
    note_caller();
    landmark = 1;
}

enum { OUTER_LINE = __LINE__ + 3 };
static __attribute__((noinline)) void outer(void) {
    landmark = 2;
    inner();
}

static void mangled(void) __asm__("_ZN5shape4areaEi");
static void mangled(void) { landmark = 3; }

static void note_path(jsi_stream *stream, jsi_table *out, const void *context) {
    (void)context;
    *(uint64_t *)jsi_table_append(out) = jsi_stream_path_key(stream, jsi_stream_site(stream, 1).path);
}

/* The key of the path of the only site, which must be the same on all ranks. */
static uint64_t path_of(jsi_job *job) {
    jsi_table keys = JSI_LIST(uint64_t);
    jsi_run_pass(job, &(jsi_pass){.map = note_path}, &keys, 1);
    uint64_t key = *(uint64_t *)keys.items;
    JSI_EACH_ROW (uint64_t, each, keys) assert_int_equal(*each, key);
    jsi_table_free(&keys);
    return key;
}

static void end_with_site(jsi_hand_rank *rank, uint32_t path) {
    jsi_hand_site(rank, "MPI_Send", JSI_CALL_SEND, path);
    assert_true(jsi_hand_close(rank, JSI_ENDED_FINALIZED, JSI_S));
}

static jsi_job *job_at(const char *folder, void (*outermost)(void), void (*innermost)(void)) {
    jsi_hand_rank rank;
    jsi_hand_open(&rank, folder, "a", 0, 1);
    uint32_t path = jsi_hand_frame(&rank, JSI_PATH_WHOLE, outermost);
    end_with_site(&rank, innermost ? jsi_hand_frame(&rank, path, innermost) : path);
    return open_job(folder, NULL);
}

static void an_inlined_function_is_a_frame_with_its_own_line(void **folder) {
    outer();
    jsi_job *job = job_at(*folder, (void (*)(void))((uintptr_t)return_address - 1), NULL);
    jsi_stack stack;
    jsi_stack_of(job, path_of(job), &stack);
    assert_int_equal(stack.count, 2);
    assert_string_equal(stack.frames[0]->function, "inner");
    assert_string_equal(stack.frames[1]->function, "outer");
    assert_int_equal(stack.frames[0]->line, INNER_LINE);
    assert_int_equal(stack.frames[1]->line, OUTER_LINE);
    assert_true(stack.frames[0]->inlined && !stack.frames[1]->inlined && !stack.partial);
    assert_true(jsi_ends_with(stack.frames[1]->file, "symbols.c"));
    jsi_job_close(job);
}

static void names_are_demangled_and_the_c_library_is_not_the_program(void **folder) {
    jsi_job *job = job_at(*folder, mangled, (void (*)(void))getppid);
    uint64_t path = path_of(job);
    assert_int_equal(jsi_innermost_frame(job, path)->kind, JSI_CODE_RUNTIME);
    assert_string_equal(jsi_innermost_frame(job, path)->function, "getppid");
    assert_string_equal(jsi_program_frame(job, path)->function, "shape::area(int)");
    jsi_job_close(job);
}

typedef struct {
    char build_id[160];
    uint64_t offset;
} own_code;

static own_code find_outer(const char *folder) {
    jsi_job *job = job_at(path_in(folder, "probe").text, outer, NULL);
    const jsi_known_path *path = jsi_catalog_path(job->catalog, path_of(job));
    own_code code = {.offset = path->offset};
    jsi_print(code.build_id, sizeof code.build_id, "%s",
              jsi_job_text(job, jsi_catalog_module(job->catalog, path->module)->build_id));
    jsi_job_close(job);
    return code;
}

static void write_module(const char *folder, uint32_t number, uint32_t count, const char *path, const own_code *code) {
    jsi_hand_rank rank;
    jsi_hand_open(&rank, folder, "a", number, count);
    jsi_write_module(&rank.names, &(jsi_module){number + 1, false, 0x1000 * (uint64_t)number, path, code->build_id});
    jsi_write_path(&rank.names, &(jsi_path){JSI_FIRST_PATH + number, JSI_PATH_WHOLE, number + 1, code->offset});
    end_with_site(&rank, JSI_FIRST_PATH + number);
}

static void expect_name(const char *folder, const char *binaries, const char *name, const char *warning) {
    const jsi_scope scope = {.binaries = binaries};
    jsi_job *job = open_job(folder, &scope);
    assert_string_equal(jsi_innermost_frame(job, path_of(job))->function, name);
    json_t *result = finish(job, json_object());
    assert_true(warning ? warns_of(result, warning) : row_count(result, "warnings") == 0);
    json_decref(result);
}

static void a_rebuilt_program_gives_a_warning_and_no_names(void **folder) {
    own_code code = find_outer(*folder);
    code.build_id[0] = code.build_id[0] == '0' ? '1' : '0';
    write_module(*folder, 0, 1, "/proc/self/exe", &code);
    expect_name(*folder, NULL, "[exe]", "has changed since the run");
}

static void a_moved_program_is_found_by_its_build_id_on_all_ranks(void **folder) {
    own_code code = find_outer(*folder);
    write_module(*folder, 0, 2, path_in(*folder, "gone/exe").text, &code);
    write_module(*folder, 1, 2, path_in(*folder, "also gone/exe").text, &code);
    expect_name(*folder, NULL, "[exe]", "is not here");
    expect_name(*folder, "/absent:/proc/self", "outer", NULL);
}

static void a_pipe_named_as_a_program_is_not_opened(void **folder) {
    own_code code = find_outer(*folder);
    assert_int_equal(mkfifo(path_in(*folder, "pipe").text, 0600), 0);
    write_module(*folder, 0, 1, path_in(*folder, "pipe").text, &code);
    expect_name(*folder, NULL, "[pipe]", "is not here");
}

static void a_path_deeper_than_any_real_one_is_cut(void **folder) {
    jsi_hand_rank rank;
    jsi_hand_open(&rank, *folder, "a", 0, 1);
    uint32_t path = JSI_PATH_WHOLE;
    for (uint32_t id = JSI_FIRST_PATH; id < 50000; path = id++)
        jsi_write_path(&rank.names, &(jsi_path){id, path, 0, id});
    end_with_site(&rank, path);
    jsi_job *job = open_job(*folder, NULL);
    jsi_stack stack;
    jsi_stack_of(job, path_of(job), &stack);
    assert_true(stack.partial && stack.count <= JSI_MAX_DEPTH);
    jsi_job_close(job);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(an_inlined_function_is_a_frame_with_its_own_line),
        IN_FOLDER(names_are_demangled_and_the_c_library_is_not_the_program),
        IN_FOLDER(a_rebuilt_program_gives_a_warning_and_no_names),
        IN_FOLDER(a_moved_program_is_found_by_its_build_id_on_all_ranks),
        IN_FOLDER(a_pipe_named_as_a_program_is_not_opened),
        IN_FOLDER(a_path_deeper_than_any_real_one_is_cut),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
