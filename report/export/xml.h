#pragma once

#include <stdio.h>

/* A printable text, for an element or an attribute. */
static inline void jsi_print_xml_text(FILE *out, const char *text) {
    for (; *text; text++) {
        const char *entity = *text == '<'   ? "lt"
                             : *text == '>' ? "gt"
                             : *text == '&' ? "amp"
                             : *text == '"' ? "quot"
                                            : NULL;
        if (entity)
            fprintf(out, "&%s;", entity);
        else
            fputc(*text, out);
    }
}
