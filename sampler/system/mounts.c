#include "sampler/system/mounts.h"

#include "base/bytes.h"
#include "base/text.h"

#include <fcntl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* Some optional fields, and then a lone hyphen, follow the first six. */
static bool parse_mount(char *line, jsi_mount *mount) {
    char *rest = strstr(line, " - "), *fields[5];
    if (!rest) return false;
    *rest = '\0';
    rest += strlen(" - ");
    for (size_t i = 0; i < JSI_COUNT(fields); i++)
        if (!(fields[i] = strsep(&line, " "))) return false;
    char *minor_text;
    unsigned major_number = (unsigned)strtoul(fields[2], &minor_text, 10);
    *mount = (jsi_mount){makedev(major_number, (unsigned)strtoul(minor_text + (*minor_text == ':'), NULL, 10)),
                         fields[3], fields[4], strsep(&rest, " "), ""};
    if (strsep(&rest, " ") && rest) mount->options = rest;
    return true;
}

void jsi_each_mount(bool (*visit)(const jsi_mount *mount, void *context), void *context) {
    const size_t step_bytes = 8192;
    jsi_buffer text = {0};
    int file = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC);
    for (ssize_t got; file >= 0 && jsi_buffer_room(&text, step_bytes) &&
                      (got = read(file, text.items + text.count, step_bytes)) > 0;)
        text.count += (size_t)got;
    if (file >= 0) close(file);
    jsi_put_bytes(&text, "", 1);
    jsi_mount mount;
    for (char *rest = text.failed ? NULL : (char *)text.items, *line; (line = strsep(&rest, "\n"));)
        if (parse_mount(line, &mount) && visit(&mount, context)) break;
    free(text.items);
}

typedef struct {
    uint64_t device;
    const char *path;
    char *into;
    size_t size, best_score;
} search;

/* Overlays and subvolumes give their files other devices than their own, so the longest match of the path counts too.
 */
static bool score_mount(const jsi_mount *mount, void *argument) {
    search *wanted = argument;
    size_t length = strlen(mount->place);
    bool holds_path = jsi_starts_with(wanted->path, mount->place) && (length == 1 || wanted->path[length] == '/');
    size_t score = holds_path ? 1 + length : mount->device == wanted->device;
    if (!score || score < wanted->best_score) return false;
    wanted->best_score = score;
    jsi_print(wanted->into, wanted->size, "%s (%s)", mount->place, mount->type);
    return false;
}

void jsi_describe_mount(uint64_t device, const char *path, char *into, size_t size) {
    jsi_print(into, size, "(unknown)");
    jsi_each_mount(score_mount, &(search){device, path, into, size, 0});
}
