#include "format/files.h"

#include "format/numbers.h"
#include "format/writer.h"

void jsi_write_file_use(jsi_buffer *out, const jsi_file_use *use) {
    size_t start = jsi_record_begin(out, JSI_RECORD_FILE_USE);
    jsi_put_varint(out, jsi_in_units(use->begin_ns, JSI_US));
    jsi_put_varint(out, jsi_in_units(jsi_minus_or_zero(use->end_ns, use->begin_ns), JSI_US));
    for (size_t i = 0; i < JSI_FILE_SUM_WORDS; i++) jsi_put_varint(out, jsi_file_words(&use->sums)[i]);
    jsi_put_text(out, use->path);
    jsi_put_text(out, use->mount);
    jsi_record_end(out, start);
}

void jsi_read_file_use(jsi_cursor *in, jsi_file_use *use) {
    jsi_get_span(in, &use->begin_ns, &use->end_ns);
    for (size_t i = 0; i < JSI_FILE_SUM_WORDS; i++) jsi_file_words(&use->sums)[i] = jsi_get_at_most(in, JSI_LONGEST_NS);
}

void jsi_fold_numbers(char *path) {
    char *into = path;
    for (const char *at = path; *at;) {
        size_t digits = strspn(at, "0123456789");
        *into++ = (char)(digits ? JSI_ANY_NUMBER : *at);
        at += JSI_MAX(digits, 1);
    }
    *into = '\0';
}
