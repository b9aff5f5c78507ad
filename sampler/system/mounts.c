#include "sampler/system/mounts.h"

#include "base/text.h"
#include "sampler/system/lines.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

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

typedef struct {
    bool (*visit)(const jsi_mount *mount, void *context);
    void *context;
} visitor;

static bool visit_line(char *line, void *argument) {
    const visitor *asked = argument;
    jsi_mount mount;
    return parse_mount(line, &mount) && asked->visit(&mount, asked->context);
}

void jsi_each_mount(bool (*visit)(const jsi_mount *mount, void *context), void *context) {
    jsi_each_line("/proc/self/mountinfo", visit_line, &(visitor){visit, context});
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
