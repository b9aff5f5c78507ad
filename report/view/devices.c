#include "report/view/devices.h"

enum { MAX_TELLING_WORDS = 4, MAX_COMPARED = 200 };

#define WORD_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_#"

static size_t times_in(const char *text, const char *word, size_t length) {
    size_t count = 0;
    for (size_t own; *text; text += JSI_MAX(own, 1))
        count += (own = strspn(text, WORD_LETTERS)) == length && memcmp(text, word, length) == 0;
    return count;
}

jsi_cell jsi_as_kernel(const jsi_device_works *all, const jsi_device_work *kernel) {
    jsi_cell name = jsi_as_function(kernel->name), words = jsi_as_text("");
    JSI_ARRAY(const char *) namesakes = {0};
    JSI_EACH (other, *all)
        if (other != kernel && other < all->items + MAX_COMPARED &&
            strcmp(jsi_as_function(other->name).text, name.text) == 0)
            JSI_PUSH(namesakes, other->name);
    size_t told = 0, length;
    for (const char *word = kernel->name; *word && told < MAX_TELLING_WORDS; word += JSI_MAX(length, 1)) {
        length = strspn(word, WORD_LETTERS);
        size_t before = namesakes.count, own = length ? times_in(kernel->name, word, length) : 0;
        JSI_KEEP_IF(other, namesakes, !length || times_in(*other, word, length) >= own);
        if (namesakes.count < before)
            words = jsi_phrase("%s%s%.*s", words.text, told++ ? ", " : "", (int)JSI_MIN(length, 40), word);
    }
    free(namesakes.items);
    return told ? jsi_phrase("%s with %s", name.text, words.text) : name;
}

static const struct {
    uint32_t bit;
    const char *name, *words;
} reasons[] = {{JSI_TOO_HOT, "too_hot", "its heat"},
               {JSI_POWER_BRAKE, "power_brake", "a power brake from the host"},
               {JSI_HARDWARE_SLOWDOWN, "hardware_slowdown", "a slowdown in hardware"},
               {JSI_POWER_CAP, "power_cap", "its power limit"},
               {JSI_CLOCK_SETTING, "clock_setting", "a setting of its clocks"}};

jsi_lines jsi_throttle_names(const jsi_job *job, uint32_t bits) {
    jsi_lines names = {0};
    for (size_t i = 0; i < JSI_COUNT(reasons); i++)
        if (bits & reasons[i].bit) JSI_APPEND(job, names, reasons[i].name);
    return names;
}

jsi_cell jsi_as_throttling(uint32_t bits) {
    jsi_cell words = jsi_as_text(NULL);
    for (size_t i = 0; i < JSI_COUNT(reasons); i++)
        if (bits & reasons[i].bit)
            words = words.is_missing ? jsi_as_text(reasons[i].words)
                                     : jsi_phrase("%s and %s", words.text, reasons[i].words);
    return words;
}
