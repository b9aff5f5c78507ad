#include "report/view/text.h"

#include "base/text.h"
#include "base/units.h"

#include <math.h>
#include <time.h>

/* Keeps a table with one long name on an ordinary terminal. */
enum { WIDEST_FUNCTION = 60 };

static size_t width_of(const char *text) {
    size_t width = 0;
    for (; *text; text++) width += (*text & 0xc0) != 0x80;
    return width;
}

/* Cuts between characters. */
static jsi_cell shortened(const char *text, size_t length, size_t most) {
    jsi_cell cell = {.is_missing = false};
    bool cut = length > most;
    if (cut) length = most - strlen("...");
    while (cut && length && (text[length] & 0xc0) == 0x80) length--;
    jsi_print(cell.text, sizeof cell.text, "%.*s%s", (int)length, text, cut ? "..." : "");
    jsi_make_printable(cell.text);
    return cell;
}

static const jsi_cell missing = {"-", .is_missing = true};

jsi_cell jsi_as_text(const char *text) {
    return text ? shortened(text, strlen(text), sizeof missing.text - 1) : missing;
}

jsi_cell jsi_phrase(const char *format, ...) {
    char text[2 * sizeof missing.text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return jsi_as_text(text);
}

/* Takes a C++ name's result type and the arguments of its templates out. */
static void drop_types(char *name) {
    static const char anonymous[] = "(anonymous namespace)::", operator_word[] = "operator";
    char *into = name;
    int depth = 0;
    for (const char *at = name; *at; at++) {
        if (jsi_starts_with(at, anonymous)) {
            at += strlen(anonymous) - 1;
        } else if (!depth && jsi_starts_with(at, operator_word)) {
            size_t length = strlen(operator_word) + strspn(at + strlen(operator_word), "<>=- ");
            into = (char *)memmove(into, at, length) + length;
            at += length - 1;
        } else if (!depth && *at == ' ') {
            if (!jsi_starts_with(at, " const")) into = name;
        } else {
            depth -= depth && strchr(">)", *at);
            if (!depth) *into++ = *at;
            depth += !!strchr("<(", *at);
        }
    }
    *into = '\0';
}

jsi_cell jsi_as_function(const char *name) {
    if (!name) return missing;
    size_t length = strlen(name);
    const char *at = strrchr(name, ')');
    if (at && at != name && (!at[1] || strcmp(at, ") const") == 0)) {
        for (int depth = 1; depth && at > name;) {
            at--;
            depth += (*at == ')') - (*at == '(');
        }
        if (at > name) length = (size_t)(at - name);
    }
    char *plain = jsi_new_text("%.*s", (int)length, name);
    if (name[length] == '(' && length > WIDEST_FUNCTION) drop_types(plain);
    /* What tells a function from its neighbours comes last. */
    const char *tail = plain;
    for (const char *next; strlen(tail) > WIDEST_FUNCTION && (next = strstr(tail + 2, "::"));) tail = next;
    jsi_cell cell = jsi_phrase("%s%s", tail == plain ? "" : "..", shortened(tail, strlen(tail), WIDEST_FUNCTION).text);
    free(plain);
    return cell;
}

jsi_cell jsi_as_location(const jsi_frame *frame) {
    return frame && frame->file ? jsi_phrase("%.100s:%d", jsi_base_name(frame->file), frame->line) : missing;
}

jsi_cell jsi_as_place(const jsi_frame *frame) {
    if (!frame) return jsi_as_text("");
    return frame->file ? jsi_phrase(" in %s (%s)", FUNCTION(frame->function), jsi_as_location(frame).text)
                       : jsi_phrase(" in %s", FUNCTION(frame->function));
}

jsi_cell jsi_as_site(jsi_site_name site) {
    return site.call ? jsi_phrase("%s%s", site.call, PLACE(site.frame)) : missing;
}
jsi_cell jsi_as_ranges(const jsi_rank_set *set) {
    return jsi_as_text(set->count ? jsi_rank_set_label(set).text : "none");
}

jsi_cell jsi_as_ranks(const jsi_rank_set *ranks) {
    return ranks->count ? jsi_phrase("rank%s %s", PLURAL(jsi_rank_set_size(ranks)), jsi_as_ranges(ranks).text)
                        : jsi_as_text("no rank");
}

static jsi_cell number(bool is_known, const char *text) {
    jsi_cell cell = jsi_as_text(is_known ? text : NULL);
    cell.is_number = true;
    return cell;
}

static double finite_or_0(double value) { return isfinite(value) ? value : 0; }

jsi_cell jsi_as_time(double ns) {
    return number(isfinite(ns), jsi_time_label(jsi_seconds(round(finite_or_0(ns)))).text);
}
jsi_cell jsi_as_moment(double ns) { return number(isfinite(ns), jsi_moment_label(jsi_seconds(finite_or_0(ns))).text); }
jsi_cell jsi_as_core_time(double ns) {
    double hours = jsi_seconds(ns) / 3600, amount = hours < 0.1 ? jsi_seconds(ns) : hours;
    jsi_cell cell = jsi_phrase("%s core-%s", amount < 10 ? jsi_phrase("%.1f", amount).text : COUNT(round(amount)),
                               hours < 0.1 ? "seconds" : "hours");
    cell.is_number = true;
    return cell;
}

jsi_cell jsi_as_date(double unix_ns) {
    jsi_cell cell = {.is_missing = false};
    struct tm local;
    if (isnan(unix_ns) || !localtime_r(&(time_t){(time_t)jsi_seconds(unix_ns)}, &local)) return missing;
    strftime(cell.text, sizeof cell.text, "%Y-%m-%d %H:%M", &local);
    return cell;
}

jsi_cell jsi_as_share(double share) { return number(isfinite(share), jsi_share_label(finite_or_0(share)).text); }
jsi_cell jsi_as_size(double bytes) {
    return number(isfinite(bytes) && bytes >= 0, jsi_size_label(finite_or_0(bytes)).text);
}

jsi_cell jsi_as_count(double count) {
    char digits[32], grouped[48] = "";
    jsi_print(digits, sizeof digits, "%.0f", count);
    for (size_t i = 0, used = 0, length = strlen(digits); i < length; i++) {
        if (i && (length - i) % 3 == 0) grouped[used++] = ',';
        grouped[used++] = digits[i];
    }
    return number(isfinite(count) && count >= 0, grouped);
}

jsi_cell jsi_as_number(double value) {
    return number(isfinite(value) && value >= 0,
                  jsi_phrase(value == floor(value) || value >= 100 ? "%.0f" : "%.3g", value).text);
}

/* Padding is held back until something follows it. */
static void print_line(FILE *out, const jsi_column *row, const size_t *widths, size_t count, bool titles) {
    size_t owed = 0;
    for (size_t i = 0; i < count; i++) {
        if (!widths[i]) continue;
        const char *text = titles ? row[i].title : row[i].cell.text;
        size_t padding = widths[i] - width_of(text);
        owed += 2 + (row[i].cell.is_number ? padding : 0);
        if (text[0]) {
            fprintf(out, "%*s%s", (int)owed, "", text);
            owed = 0;
        }
        owed += row[i].cell.is_number ? 0 : padding;
    }
    fputc('\n', out);
}

void jsi_print_table(FILE *out, jsi_text_table *table) {
    size_t shown = JSI_MIN(table->rows, table->max_rows);
    if (!shown) return;
    size_t count = table->cells.count / shown, *widths = JSI_NEW(size_t, count);
    JSI_EACH (each, table->cells) {
        size_t *width = &widths[(size_t)(each - table->cells.items) % count], own = width_of(each->cell.text),
               title = width_of(each->title);
        if (!each->cell.is_missing) *width = JSI_MAX(*width, JSI_MAX(own, title));
    }
    if (table->heading) fprintf(out, "\n%s\n", table->heading);
    print_line(out, table->cells.items, widths, count, true);
    for (size_t i = 0; i < shown; i++) print_line(out, table->cells.items + i * count, widths, count, false);
    if (shown < table->rows) fprintf(out, "  ... and %s more\n", COUNT(table->rows - shown));
    free(widths);
    free(table->cells.items);
}

const char *jsi_sentence(const jsi_job *job, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = jsi_keep(job, jsi_new_text_from(format, arguments));
    va_end(arguments);
    jsi_make_printable(text);
    return text;
}

const char *jsi_trimmed(const jsi_job *job, const char *text) {
    text = jsi_skip_space(text);
    size_t length = strlen(text);
    while (length && !*jsi_skip_space(text + length - 1)) length--;
    return jsi_sentence(job, "%.*s", (int)length, text);
}

void jsi_print_bullets(FILE *out, const char *heading, const jsi_lines *lines) {
    if (lines->count) fprintf(out, "\n%s\n", heading);
    JSI_EACH (line, *lines) fprintf(out, "  - %s\n", *line);
}

void jsi_print_time_axis(FILE *out, size_t width, double start_ns, double end_ns) {
    size_t room = jsi_minus_or_zero(width + 1, strlen(MOMENT(start_ns)));
    fprintf(out, "  %13s %s %*s\n", "", MOMENT(start_ns), (int)room, MOMENT(end_ns));
}
