#include "base/units.h"

#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    const char *names[6];
    double scale;
} unit;

static const unit time_units[] = {
    {{"ns", "nsec", "nanoseconds"}, 1},
    {{"us", "\u00b5s", "\u03bcs", "usec", "microsecond", "microseconds"}, 1e3},
    {{"ms", "msec", "millisecond", "milliseconds"}, 1e6},
    {{"s", "sec", "secs", "second", "seconds"}, 1e9},
    {{"min", "mins", "minute", "minutes"}, 60e9},
    {{"h", "hr", "hour", "hours"}, 3600e9},
    {{"d", "day", "days"}, 86400e9},
};

static const unit size_units[] = {
    {{"b", "byte", "bytes"}, 1}, {{"kb"}, 1e3},     {{"mb"}, 1e6},     {{"gb"}, 1e9},     {{"tb"}, 1e12},
    {{"kib"}, 0x1p10},           {{"mib"}, 0x1p20}, {{"gib"}, 0x1p30}, {{"tib"}, 0x1p40},
};

/* Keeps every sum of a few quantities inside 64 bits. */
static const double LARGEST = 0x1p60;

/* Sums over the ranks of a large job are longer, and are shown in hours. */
static const double LONGEST_IN_SECONDS = 119.5, LONGEST_IN_MINUTES = 99.95 * 60;

static bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

static size_t read_digits(const char **text, double *value) {
    size_t count = 0;
    for (; is_digit(**text); ++*text, count++) *value = *value * 10 + (**text - '0');
    return count;
}

/* A decimal comma is taken too, except before exactly three digits, where it may as well group thousands. */
static bool read_number(const char **text, double *value, jsi_error *error) {
    const char *at = jsi_skip_space(*text);
    if (*at == '-') return jsi_fail(error, "it is negative");
    at += *at == '+';
    *value = 0;
    size_t whole = read_digits(&at, value), decimals = 0;
    if (*at == '.' || (*at == ',' && whole && is_digit(at[1]))) {
        bool could_group = *at++ == ',' && *value > 0;
        decimals = read_digits(&at, value);
        if (could_group && decimals == 3) return jsi_fail(error, "its comma is ambiguous");
    }
    if (!whole && !decimals) return jsi_fail(error, "it does not start with a number");
    double exponent = 0;
    if ((*at == 'e' || *at == 'E') && (is_digit(at[1]) || ((at[1] == '-' || at[1] == '+') && is_digit(at[2])))) {
        bool negative = at[1] == '-';
        at += is_digit(at[1]) ? 1 : 2;
        read_digits(&at, &exponent);
        if (negative) exponent = -exponent;
    }
    exponent -= (double)decimals;
    /* Nothing here uses libm, which every process of a site would have to load. */
    double power = __builtin_powi(10, (int)JSI_MIN(exponent < 0 ? -exponent : exponent, 999));
    *value = exponent < 0 ? *value / power : *value * power;
    *text = at;
    return *value < LARGEST || jsi_fail(error, "it is too large");
}

static bool round_to_whole(double value, uint64_t *result, jsi_error *error) {
    if (!(value < LARGEST)) return jsi_fail(error, "it is too large");
    *result = (uint64_t)(long long)((long double)value + 0.5L);
    return true;
}

static bool apply_unit(double number, const char *name, const unit *units, size_t count, uint64_t *result,
                       jsi_error *error) {
    if (!*jsi_skip_space(name))
        return number == 0 ? round_to_whole(0, result, error) : jsi_fail(error, "it has no unit");
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < JSI_COUNT(units[i].names) && units[i].names[j]; j++)
            if (jsi_is_word(name, units[i].names[j])) return round_to_whole(number * units[i].scale, result, error);
    return jsi_fail(error, "its unit is not known");
}

bool jsi_parse_time(const char *text, uint64_t *ns, jsi_error *error) {
    double number = 0;
    if (!read_number(&text, &number, error)) return false;
    if (*text != ':') return apply_unit(number, text, time_units, JSI_COUNT(time_units), ns, error);
    for (int part = 0; part < 2 && *text == ':'; part++) {
        double next = 0;
        text++;
        if (!read_number(&text, &next, error)) return false;
        if (next >= 60) return jsi_fail(error, "minutes and seconds end at 59");
        number = number * 60 + next;
    }
    if (*jsi_skip_space(text)) return jsi_fail(error, "it is neither M:SS nor H:MM:SS");
    return round_to_whole(number * 1e9, ns, error);
}

bool jsi_parse_share(const char *text, double *share, jsi_error *error) {
    double percent = 0;
    if (!read_number(&text, &percent, error)) return false;
    if (!jsi_is_word(text, "%") && !jsi_is_word(text, "percent")) return jsi_fail(error, "it does not end in %%");
    if (percent > 100) return jsi_fail(error, "it is over 100%%");
    *share = percent / 100;
    return true;
}

bool jsi_parse_size(const char *text, uint64_t *bytes, jsi_error *error) {
    double number = 0;
    return read_number(&text, &number, error) &&
           apply_unit(number, text, size_units, JSI_COUNT(size_units), bytes, error);
}

bool jsi_parse_whole(const char *text, uint64_t *value, jsi_error *error) {
    const char *start = jsi_skip_space(text);
    uint64_t sum = 0;
    for (text = start; is_digit(*text); text++)
        if (__builtin_mul_overflow(sum, 10, &sum) || __builtin_add_overflow(sum, *text - '0', &sum))
            return jsi_fail(error, "it is too large");
    if (text == start || *jsi_skip_space(text)) return jsi_fail(error, "it is not a whole number");
    *value = sum;
    return true;
}

/* Two significant digits, or the whole part where that has more. */
static jsi_label label(double value, const char *suffix) {
    jsi_label result;
    snprintf(result.text, sizeof result.text, "%.*f%s", fabs(value) < 9.95 && value != 0, value, suffix);
    return result;
}

jsi_label jsi_time_label(double seconds) {
    double size = fabs(seconds);
    if (size >= LONGEST_IN_MINUTES) return label(seconds / 3600, " h");
    if (size >= LONGEST_IN_SECONDS) {
        jsi_label minutes;
        snprintf(minutes.text, sizeof minutes.text, "%.1f min", seconds / 60);
        return minutes;
    }
    if (size == 0 || size >= 0.9995) return label(seconds, " s");
    if (size >= 0.9995e-3) return label(seconds * 1e3, " ms");
    return size >= 0.9995e-6 ? label(seconds * 1e6, " us") : label(seconds * 1e9, " ns");
}

jsi_label jsi_moment_label(double seconds) {
    jsi_label result;
    long whole = (long)(jsi_clamp(seconds, 0, 1e12) + 0.5);
    if (whole < 60)
        snprintf(result.text, sizeof result.text, "%.1f s", JSI_MAX(seconds, 0));
    else if (whole < 3600)
        snprintf(result.text, sizeof result.text, "%ld:%02ld", whole / 60, whole % 60);
    else
        snprintf(result.text, sizeof result.text, "%ld:%02ld:%02ld", whole / 3600, whole / 60 % 60, whole % 60);
    return result;
}

jsi_label jsi_size_label(double bytes) {
    static const char *const suffixes[] = {" B", " KB", " MB", " GB", " TB", " PB"};
    size_t step = 0;
    for (; fabs(bytes) >= 999.5 && step + 1 < JSI_COUNT(suffixes); step++) bytes /= 1000;
    if (step) return label(bytes, suffixes[step]);
    jsi_label result;
    snprintf(result.text, sizeof result.text, "%.0f B", bytes);
    return result;
}

jsi_label jsi_share_label(double share) {
    if (share == 0 || fabs(share) >= 0.00995) return label(share * 100, "%");
    jsi_label result;
    snprintf(result.text, sizeof result.text, "%.2f%%", share * 100);
    return result;
}
