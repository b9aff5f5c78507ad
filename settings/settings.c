#include "settings/settings.h"

#include "base/text.h"
#include "base/units.h"

#include <string.h>

/* Below this the kernel throttles sampling, and the job does little but take interrupts. */
#define SHORTEST_PERIOD_NS (50 * JSI_US)
#define LONGEST_PERIOD_NS (10 * JSI_S)
/* The helper thread opens and closes windows, and cannot keep to shorter ones. */
#define SHORTEST_WINDOW_NS JSI_MS
#define SHORTEST_INTERVAL_NS (10 * JSI_MS)
/* Room for a rank's names, its two tails and its last summary. */
#define MIN_SIZE_BYTES 32000

static const char *const policy_names[] = {"stride", "random", "rotate", "similar"};

/* Copies up to `end` without the white space around it. */
static bool copy_trimmed(const char *text, const char *end, char *into, size_t size, jsi_error *error) {
    text = JSI_MIN(jsi_skip_space(text), end);
    while (end > text && strchr(" \t\r\n", end[-1])) end--;
    return jsi_print(into, size, "%.*s", (int)(end - text), text) || jsi_fail(error, "it is too long");
}

static bool parse_out(const char *text, jsi_settings *settings, jsi_error *error) {
    const size_t room_for_names = 400;
    /* Spaces may be part of a name; a line end from a Windows job script is not. */
    size_t length = strlen(text);
    while (length && strchr("\r\n", text[length - 1])) length--;
    if (!length) return jsi_fail(error, "it is empty");
    return jsi_print(settings->out, sizeof settings->out - room_for_names, "%.*s", (int)length, text) ||
           jsi_fail(error, "it is too long");
}

static bool parse_ranks(const char *text, jsi_settings *settings, jsi_error *error) {
    settings->rank_share = jsi_is_word(text, "all");
    if (jsi_is_word(text, "all") || jsi_is_word(text, "none")) return true;
    if (strchr(text, '%')) return jsi_parse_share(text, &settings->rank_share, error);
    if (jsi_starts_with(jsi_skip_space(text), "0,0"))
        return jsi_fail(error, "it could be a list or a share without %%");
    return jsi_rank_set_parse(text, &settings->listed_ranks, error);
}

static bool parse_select(const char *text, jsi_settings *settings, jsi_error *error) {
    for (size_t i = 0; i < JSI_COUNT(policy_names); i++) {
        if (!jsi_is_word(text, policy_names[i])) continue;
        settings->policy = (jsi_policy)i;
        return true;
    }
    return jsi_fail(error, "it is not one of stride, random, rotate and similar");
}

static bool parse_seed(const char *text, jsi_settings *settings, jsi_error *error) {
    return jsi_parse_whole(text, &settings->seed, error);
}

static bool parse_period(const char *text, jsi_settings *settings, jsi_error *error) {
    if (!jsi_parse_time(text, &settings->period_ns, error)) return false;
    return (settings->period_ns >= SHORTEST_PERIOD_NS && settings->period_ns <= LONGEST_PERIOD_NS) ||
           jsi_fail(error, "it is not between 50us and 10s");
}

static bool parse_window(const char *text, jsi_settings *settings, jsi_error *error) {
    settings->window_ns = settings->interval_ns = JSI_S;
    if (jsi_is_word(text, "all")) return true;
    const char *slash = strchr(text, '/');
    char on[64];
    if (!slash) return jsi_fail(error, "it is neither ON/EVERY nor all");
    if (!copy_trimmed(text, slash, on, sizeof on, error) || !jsi_parse_time(on, &settings->window_ns, error) ||
        !jsi_parse_time(slash + 1, &settings->interval_ns, error))
        return false;
    if (settings->window_ns > settings->interval_ns) return jsi_fail(error, "the window is longer than its interval");
    return (settings->window_ns >= SHORTEST_WINDOW_NS && settings->interval_ns >= SHORTEST_INTERVAL_NS) ||
           jsi_fail(error, "a window is at least 1ms, and its interval at least 10ms");
}

static bool parse_budget(const char *text, jsi_settings *settings, jsi_error *error) {
    settings->budget = 0;
    if (jsi_is_word(text, "off") || jsi_is_word(text, "none")) return true;
    if (!jsi_parse_share(text, &settings->budget, error)) return false;
    return settings->budget > 0 || jsi_fail(error, "it is zero; `off` lifts the limit");
}

static bool parse_events(const char *text, jsi_settings *settings, jsi_error *error) {
    return jsi_is_word(text, "none") ||
           copy_trimmed(text, text + strlen(text), settings->events, sizeof settings->events, error);
}

static bool parse_trigger(const char *text, jsi_settings *settings, jsi_error *error) {
    if (jsi_is_word(text, "clock")) return true;
    const char *at = strrchr(text, '@');
    if (!at) return jsi_fail(error, "it is not EVENT@COUNT");
    if (!copy_trimmed(text, at, settings->trigger, sizeof settings->trigger, error) ||
        !jsi_parse_whole(at + 1, &settings->trigger_count, error))
        return false;
    return (settings->trigger[0] && settings->trigger_count > 0 && settings->trigger_count <= INT64_MAX) ||
           jsi_fail(error, "it needs an event and a count above zero");
}

static bool parse_max_size(const char *text, jsi_settings *settings, jsi_error *error) {
    return jsi_parse_size(text, &settings->max_size_bytes, error) &&
           (settings->max_size_bytes >= MIN_SIZE_BYTES || jsi_fail(error, "it is under 32KB"));
}

#define SWITCH(member) .switch_offset = offsetof(jsi_settings, member)

const jsi_option jsi_options[JSI_OPTION_COUNT] = {
    [JSI_OPTION_OUT] = {"--out", "JSI_MEASUREMENT_DIR", "DIR", "measurement", NULL, "measurement",
                        "Where to write (also -o). Each run gets a sub-folder.", .parse = parse_out,
                        .needs_jsirun = true},
    [JSI_OPTION_RANKS] = {"--sample-ranks", "JSI_SAMPLE_RANKS", "SET", "5%", "all", "5%",
                          "Ranks traced in detail: a share, a list such as 0,3,8-15, all or none.",
                          .parse = parse_ranks},
    [JSI_OPTION_SELECT] = {"--select", "JSI_SAMPLE_SELECT", "POLICY", "stride", NULL, "rotate",
                           "How a share is drawn: stride, random, rotate or similar.", .parse = parse_select},
    [JSI_OPTION_SEED] = {"--seed", "JSI_SAMPLE_SEED", "N", "1", NULL, "42",
                         "The same seed gives the same ranks and windows.", .parse = parse_seed},
    [JSI_OPTION_PERIOD] = {"--period", "JSI_SAMPLE_PERIOD", "TIME", "1ms", NULL, "1ms",
                           "CPU time between stack samples inside a window.", .parse = parse_period},
    [JSI_OPTION_WINDOW] = {"--window", "JSI_SAMPLE_WINDOW", "ON/EVERY", "100ms/1s", "all", "100ms/1s",
                           "When selected ranks trace, or all. The first interval is traced whole.",
                           .parse = parse_window},
    [JSI_OPTION_PROMOTE] = {"--promote", "JSI_SAMPLE_PROMOTE", NULL, "on", NULL, "off",
                            "A rank that turns slow, or is always last, traces itself for a while.", SWITCH(promote)},
    [JSI_OPTION_BUDGET] = {"--budget", "JSI_SAMPLE_BUDGET", "SHARE", "1%", "off", "1%",
                           "The most that timing, samples and events may cost a rank over any 10 s, or off.",
                           .parse = parse_budget},
    [JSI_OPTION_FULL] = {"--full", "JSI_SAMPLE_FULL", NULL, "off", NULL, "on",
                         "Every rank, all the time, no budget: the reference trace.", SWITCH(full)},
    [JSI_OPTION_BACKTRACE] = {"--backtrace", "JSI_SAMPLE_BACKTRACE", NULL, "off", NULL, "on",
                              "Unwind at every traced call, not once per call site.", SWITCH(backtrace)},
    [JSI_OPTION_EVENTS] = {"--events", "JSI_SAMPLE_EVENTS", "LIST", "none", NULL, "PAPI_TOT_INS,perf::PAGE-FAULTS",
                           "PAPI events, read each epoch on every rank, and per edge inside windows.",
                           .parse = parse_events, .needs_jsirun = true},
    [JSI_OPTION_TRIGGER] = {"--trigger", "JSI_SAMPLE_TRIGGER", "EVENT@COUNT", "clock", NULL, "perf::PAGE-FAULTS@100",
                            "Sample each time a PAPI event has counted so far.", .parse = parse_trigger,
                            .needs_jsirun = true},
    [JSI_OPTION_MEMORY] = {"--memory", "JSI_SAMPLE_MEMORY", NULL, "off", NULL, "on",
                           "Sample allocations with their stacks, on every rank.", SWITCH(memory),
                           .needs_jsirun = true},
    [JSI_OPTION_START_STOPPED] = {"--start-stopped", "JSI_SAMPLE_START_STOPPED", NULL, "off", NULL, "on",
                                  "Measure only from MPI_Pcontrol(1) or omp_control_tool start.",
                                  SWITCH(start_stopped)},
    [JSI_OPTION_CRITICAL_PATH] = {"--critical-path", "JSI_SAMPLE_CRITICAL_PATH", NULL, "off", NULL, "on",
                                  "Follow the critical path on the fly, over the whole run.", SWITCH(critical_path),
                                  .needs_jsirun = true},
    [JSI_OPTION_OPENMP] = {"--openmp", "JSI_SAMPLE_OPENMP", NULL, "off", NULL, "on",
                           "Record OpenMP constructs, thread by thread.", SWITCH(openmp), .needs_jsirun = true},
    [JSI_OPTION_REPORT] = {"--report", "JSI_SAMPLE_REPORT", NULL, "off", NULL, "on",
                           "Around a launcher, or alone: print the summary to stderr when the program has ended.",
                           SWITCH(report), .needs_jsirun = true},
    [JSI_OPTION_KEEP_SYMBOLS] = {"--keep-symbols", "JSI_SAMPLE_KEEP_SYMBOLS", NULL, "on", NULL, "off",
                                 "Keep the names and lines of your own programs beside the run, against a rebuild.",
                                 SWITCH(keep_symbols)},
    [JSI_OPTION_KEEP_ARGUMENTS] = {"--keep-arguments", "JSI_SAMPLE_KEEP_ARGUMENTS", NULL, "on", NULL, "off",
                                   "Store the program's arguments, with passwords and their like masked.",
                                   SWITCH(keep_arguments)},
    [JSI_OPTION_GPU] = {"--gpu", "JSI_SAMPLE_GPU", NULL, "off", NULL, "on",
                        "Record kernels, transfers and waits for OpenCL and CUDA devices.", SWITCH(gpu),
                        .needs_jsirun = true},
    [JSI_OPTION_MAX_SIZE] = {"--max-size", "JSI_SAMPLE_MAX_SIZE", "SIZE", "1GB", NULL, "100MB",
                             "Per rank. Near it detail stops, and summaries grow coarser to fit.",
                             .parse = parse_max_size},
};

void jsi_given_from_variables(jsi_given given[JSI_OPTION_COUNT]) {
    for (size_t i = 0; i < JSI_OPTION_COUNT; i++) {
        const char *text = getenv(jsi_options[i].variable);
        if (!given[i].text && text && *jsi_skip_space(text)) given[i] = (jsi_given){text, jsi_options[i].variable};
    }
}

const char *jsi_option_text(const jsi_given given[JSI_OPTION_COUNT], jsi_option_id option, bool full) {
    if (given[option].text) return given[option].text;
    return full && jsi_options[option].under_full ? jsi_options[option].under_full : jsi_options[option].fallback;
}

static bool parse_one(const jsi_given all[JSI_OPTION_COUNT], jsi_option_id id, jsi_settings *settings,
                      jsi_error *error) {
    const jsi_option *option = &jsi_options[id];
    jsi_given given = all[id];
    jsi_error why;
    const char *text = jsi_option_text(all, id, settings->full);
    if (option->parse ? option->parse(text, settings, &why)
                      : jsi_parse_switch(text, (bool *)((char *)settings + option->switch_offset), &why))
        return true;
    const char *name = strcmp(given.name, option->variable) == 0 ? option->variable : option->flag;
    jsi_fail(error, "%s cannot be '%.100s': %s. Example: %s=%s", given.name, given.text, why.text, name,
             option->example);
    if (error) jsi_make_printable(error->text);
    return false;
}

bool jsi_settings_parse(const jsi_given given[JSI_OPTION_COUNT], jsi_settings *settings, jsi_error *error) {
    *settings = (jsi_settings){0};
    bool sound = parse_one(given, JSI_OPTION_FULL, settings, error);
    for (size_t i = 0; sound && i < JSI_OPTION_COUNT; i++) sound = parse_one(given, (jsi_option_id)i, settings, error);
    if (!sound) jsi_settings_free(settings);
    return sound;
}

void jsi_settings_free(jsi_settings *settings) { jsi_rank_set_free(&settings->listed_ranks); }
