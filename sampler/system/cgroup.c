#include "sampler/system/cgroup.h"

#include "base/rank_set.h"
#include "base/text.h"
#include "sampler/system/mounts.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const char *controller;
    char group[PATH_MAX], folder[PATH_MAX];
    bool is_first_version;
    size_t mount_length;
} search;

static bool lists(const char *list, size_t length, const char *word) {
    for (const char *at = list; at < list + length; at += strcspn(at, ",:") + 1)
        if (strcspn(at, ",:") == strlen(word) && jsi_starts_with(at, word)) return true;
    return false;
}

static bool find_folder(const jsi_mount *mount, void *argument) {
    search *wanted = argument;
    if (strcmp(mount->type, wanted->is_first_version ? "cgroup" : "cgroup2") != 0 ||
        (wanted->is_first_version && !lists(mount->options, strlen(mount->options), wanted->controller)))
        return false;
    size_t hidden =
        strcmp(mount->root, "/") != 0 && jsi_starts_with(wanted->group, mount->root) ? strlen(mount->root) : 0;
    wanted->mount_length = strlen(mount->place);
    return jsi_print(wanted->folder, sizeof wanted->folder, "%s%s", mount->place, wanted->group + hidden);
}

/* Each line is a number, the controllers and the group, with colons between. The second version's has no controllers.
 */
static void find_group(search *wanted) {
    char text[4096], *rest = text;
    jsi_read_small_file("/proc/self/cgroup", text, sizeof text);
    for (char *line, *controllers, *group; !wanted->is_first_version && (line = strsep(&rest, "\n"));) {
        if (!(controllers = strchr(line, ':')) || !(group = strchr(++controllers, ':'))) continue;
        wanted->is_first_version = lists(controllers, (size_t)(group - controllers), wanted->controller);
        if (wanted->is_first_version || group == controllers)
            jsi_print(wanted->group, sizeof wanted->group, "%s", group + 1);
    }
    jsi_each_mount(find_folder, wanted);
}

/* False at the top. */
static bool go_up(search *at) {
    char *slash = strrchr(at->folder, '/');
    if (!slash || (size_t)(slash - at->folder) < at->mount_length) return false;
    *slash = '\0';
    return true;
}

static char *read_setting(const search *at, const char *name, char *text, size_t size) {
    char path[PATH_MAX];
    jsi_print(path, sizeof path, "%s/%s", at->folder, name);
    jsi_read_small_file(path, text, size);
    return text;
}

/* `max` and -1 stand for none. */
static double quota_of(const search *at) {
    char text[64], *period_text;
    long quota = strtol(read_setting(at, at->is_first_version ? "cpu.cfs_quota_us" : "cpu.max", text, sizeof text),
                        &period_text, 10);
    if (quota > 0 && at->is_first_version) period_text = read_setting(at, "cpu.cfs_period_us", text, sizeof text);
    long period = strtol(period_text, NULL, 10);
    return quota > 0 && period > 0 ? (double)quota / (double)period : 0;
}

static void find_quota(jsi_cgroup *cgroup) {
    char path[PATH_MAX] = "";
    search at = {.controller = "cpu"};
    find_group(&at);
    for (bool more = at.folder[0]; more; more = go_up(&at)) {
        double quota = quota_of(&at);
        if (quota == 0 || (cgroup->quota_cpus > 0 && quota >= cgroup->quota_cpus)) continue;
        cgroup->quota_cpus = quota;
        jsi_print(path, sizeof path, "%s/cpu.stat", at.folder);
    }
    cgroup->statistics = path[0] ? open(path, O_RDONLY | O_CLOEXEC) : -1;
}

static uint32_t count_cpus(void) {
    char text[1024] = "";
    search at = {.controller = "cpuset"};
    find_group(&at);
    for (bool more = at.folder[0]; more && !text[0]; more = go_up(&at))
        read_setting(&at, at.is_first_version ? "cpuset.effective_cpus" : "cpuset.cpus.effective", text, sizeof text);
    if (!text[0]) jsi_read_small_file("/sys/devices/system/cpu/online", text, sizeof text);
    jsi_rank_set cpus = {0};
    uint32_t count = jsi_rank_set_parse(text, &cpus, NULL) ? (uint32_t)jsi_rank_set_size(&cpus) : 0;
    jsi_rank_set_free(&cpus);
    return count;
}

void jsi_cgroup_open(jsi_cgroup *cgroup) {
    *cgroup = (jsi_cgroup){.cpu_count = count_cpus()};
    find_quota(cgroup);
    jsi_cgroup_take_throttled_ns(cgroup);
}

uint64_t jsi_cgroup_take_throttled_ns(jsi_cgroup *cgroup) {
    char text[1024];
    ssize_t length = cgroup->statistics < 0 ? 0 : pread(cgroup->statistics, text, sizeof text - 1, 0);
    if (length <= 0) return 0;
    text[length] = '\0';
    uint64_t before_ns = cgroup->throttled_ns;
    cgroup->throttled_ns =
        jsi_number_after(text, "throttled_time ") + JSI_US * jsi_number_after(text, "throttled_usec ");
    return jsi_minus_or_zero(cgroup->throttled_ns, before_ns);
}

void jsi_cgroup_close(jsi_cgroup *cgroup) {
    if (cgroup->statistics >= 0) close(cgroup->statistics);
}
