#include "sampler/system/lines.h"

#include "base/bytes.h"

#include <fcntl.h>
#include <unistd.h>

void jsi_each_line(const char *path, bool (*visit)(char *line, void *context), void *context) {
    const size_t step_bytes = 8192;
    jsi_buffer text = {0};
    int file = open(path, O_RDONLY | O_CLOEXEC);
    bool done = file < 0;
    for (ssize_t got;
         !done && jsi_buffer_room(&text, step_bytes) && (got = read(file, text.items + text.count, step_bytes)) > 0;) {
        char *line = (char *)text.items, *end = line + text.count + got;
        for (char *next; !done && (next = memchr(line, '\n', (size_t)(end - line))); line = next + 1) {
            *next = '\0';
            done = visit(line, context);
        }
        text.count = (size_t)(end - line);
        memmove(text.items, line, text.count);
    }
    if (file >= 0) close(file);
    free(text.items);
}
