#include "report/view/output.h"

#include "aggregate/run/folder.h"
#include "base/text.h"
#include "format/chunk.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

/* By its contents, whatever link leads to it; and by its name, since a reader would take it for a damaged one. */
static bool belongs_to_measurement(const char *path) {
    char start[sizeof JSI_CHUNK_MAGIC - 1];
    struct stat about;
    int file = stat(path, &about) == 0 && S_ISREG(about.st_mode) ? jsi_open_regular(path, NULL) : -1;
    bool has_chunks = file >= 0 && read(file, start, sizeof start) == sizeof start &&
                      memcmp(start, JSI_CHUNK_MAGIC, sizeof start) == 0;
    if (file >= 0) close(file);
    return has_chunks || jsi_ends_with(path, JSI_LOG_SUFFIX) || jsi_is_tail_file(path);
}

FILE *jsi_open_output(const char *path, jsi_error *error) {
    if (belongs_to_measurement(path)) {
        jsi_fail(error, "%s is a measurement's own file, or named like one. Choose another name for -o", path);
        return NULL;
    }
    FILE *out = fopen(path, "we");
    if (!out) jsi_fail(error, "cannot write %s: %s", path, strerror(errno));
    return out;
}

bool jsi_close_output(FILE *out, const char *path, jsi_error *error) {
    bool failed = ferror(out);
    return (fclose(out) == 0 && !failed) || jsi_fail(error, "cannot write %s: %s", path, strerror(errno));
}
