#include "sampler/stacks/asleep.h"

#include "sampler/core/process.h"
#include "sampler/system/usage.h"

bool jsi_find_sleep(int file, jsi_sleep_site *site) {
    char *text = site->text, *last = jsi_reread(file, text, sizeof site->text) ? strrchr(text, ' ') : NULL;
    char *before_last = last ? memrchr(text, ' ', (size_t)(last - text)) : NULL;
    if (!before_last) return false;
    site->number = strtol(text, &text, 10);
    for (size_t i = 0; i < JSI_COUNT(site->arguments); i++) site->arguments[i] = strtoull(text, &text, 16);
    site->sp = strtoull(before_last, NULL, 16);
    return (site->ip = strtoull(last, NULL, 16));
}

bool jsi_copy_sleeping_stack(int file, const jsi_sleep_site *site, jsi_raw_sample *sample) {
    static _Alignas(uintptr_t) uint8_t bytes[JSI_STACK_COPY_BYTES];
    static jsi_python_moment python;
    char again[sizeof site->text];
    sample->python = sample->thread == jsi_self.main_thread ? &python : NULL;
    if (sample->python) jsi_copy_python_moment(true, JSI_MAX_PYTHON_DEPTH, bytes, &python);
    sample->stack = (jsi_thread_moment){.ip = site->ip, .sp = site->sp, .bytes = bytes};
    sample->stack.size = jsi_copy_memory(bytes, site->sp, sizeof bytes);
    return jsi_reread(file, again, sizeof again) && strcmp(site->text, again) == 0;
}
