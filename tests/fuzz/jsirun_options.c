/* Fuzzes jsirun's command line and what is derived from it. The input is the words, separated by line ends. */
#include "launch/arguments.h"
#include "sampler/system/perf_event.h"
#include "selector/ranks.h"
#include "selector/windows.h"
#include "words.h"

static void use_settings(const jsi_settings *settings) {
    const uint32_t rank_count = 37;
    const uint64_t start_ns = UINT64_C(1700000000) * JSI_S;
    uint32_t selected = 0;
    for (uint32_t rank = 0; rank < rank_count; rank++) selected += jsi_rank_is_selected(settings, rank, rank_count, 5);
    jsi_window window = jsi_window_at(settings, start_ns, start_ns + 7 * JSI_S);
    if (selected != jsi_selected_count(settings, rank_count) || window.close_ns <= start_ns + 7 * JSI_S ||
        window.open_ns >= window.close_ns)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *words[FUZZ_WORDS + 1], *text = fuzz_split(data, size, words);
    jsi_arguments arguments;
    jsi_settings settings;
    jsi_error error;
    if (jsi_arguments_parse(words, &arguments, &error) && jsi_settings_parse(arguments.given, &settings, &error)) {
        use_settings(&settings);
        jsi_settings_free(&settings);
    }
    jsi_perf_event event;
    const char *looked_up = words[0];
    if (looked_up && looked_up[0] == '!') jsi_perf_event_read(&looked_up, &event);
    free(text);
    return 0;
}
