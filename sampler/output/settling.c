#include "sampler/output/settling.h"

#include "base/hash.h"
#include "base/say.h"
#include "base/text.h"
#include "sampler/core/process.h"
#include "sampler/output/host_files.h"
#include "sampler/output/host_writer.h"
#include "settings/run_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

/* Whoever holds the lock for longer is stuck, or no rank of ours. */
static const uint64_t PATIENCE_NS = 2 * JSI_S;

/* Anyone may make folders in a store, also under another's name. The store itself is never made. */
static bool enter_own_folder(jsi_destination *to) {
    char usual[PATH_MAX], own[PATH_MAX], run[NAME_MAX + 1];
    struct stat about;
    const char *name = jsi_base_name(to->wanted);
    jsi_print(run, sizeof run, "%s", name);
    jsi_print(usual, sizeof usual, "%.*s", (int)(name - 1 - to->wanted), to->wanted);
    for (unsigned generation = 1;; generation++) {
        jsi_generation_folder(usual, generation, own);
        if (lstat(own, &about) != 0 && ((mkdir(own, 0700) != 0 && errno != EEXIST) || lstat(own, &about) != 0))
            return false;
        if (S_ISDIR(about.st_mode) && about.st_uid == geteuid())
            return jsi_print(to->folder, PATH_MAX, "%s/%s", own, run);
    }
}

/* A host that replaces another has no log by which to know the earlier run, but finds its place there taken. */
static bool claim_place(const jsi_destination *to) {
    char path[PATH_MAX], holder[HOST_NAME_MAX + 1];
    const char *host = jsi_base_name(to->stem);
    if (!to->host_place[0] || !jsi_make_folders(to->folder)) return true;
    jsi_print(path, sizeof path, "%s/%s" JSI_PLACE_SUFFIX, to->folder, to->host_place);
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file >= 0) {
        if (write(file, host, strlen(host)) <= 0) unlink(path);
        return close(file), true;
    }
    return errno != EEXIST || (jsi_read_small_file(path, holder, sizeof holder) && strcmp(holder, host) == 0);
}

static bool make_folder(jsi_destination *to) {
    char first[PATH_MAX];
    bool is_provisional = jsi_is_provisional(to);
    if (is_provisional && !to->provisional_is_unmade && access(to->wanted, F_OK) != 0) return false;
    if (!is_provisional) jsi_remove_serial_run(to->provisional);
    if (jsi_self.is_in_store && !enter_own_folder(to)) return false;
    jsi_print(first, sizeof first, "%s", jsi_self.is_in_store ? to->folder : to->wanted);
    for (unsigned generation = 1;; generation++) {
        jsi_generation_folder(first, generation, to->folder);
        jsi_host_stem(to->folder, to->stem);
        if (!jsi_host_log_is_taken(to->stem, &to->rank) && claim_place(to)) break;
        /* The same process wrote this, as a script that has since become the program. */
        if (is_provisional && to->rank.rank_count == 1) {
            jsi_remove_serial_run(first);
            break;
        }
    }
    if (jsi_make_folders(to->folder)) return true;
    if (to->rank.rank == 0) jsi_say("warning: cannot make %s: %m. The program goes on unmeasured", to->folder);
    return false;
}

/* Ranks agree through the names of sockets, which need no file and vanish with their threads. */
static struct sockaddr_un name_of(const jsi_destination *to, const char *role, uint32_t rank) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char stem[PATH_MAX];
    jsi_host_stem(to->wanted, stem);
    jsi_print(address.sun_path + 1, sizeof address.sun_path - 1, "jsi-%u-%016" PRIx64 "-%s-%u", geteuid(),
              jsi_hash_text(stem, to->rank.rank_count), role, rank);
    return address;
}

/* -1 if another has it. */
static int take_name(struct sockaddr_un address) {
    int holder = jsi_local_socket();
    if (bind(holder, (const struct sockaddr *)&address, sizeof address) == 0) return holder;
    close(holder);
    return -1;
}

static bool is_held_by_own(struct sockaddr_un address) {
    int caller = jsi_local_socket();
    bool held = connect(caller, (const struct sockaddr *)&address, sizeof address) == 0 && jsi_is_own_socket(caller);
    close(caller);
    return held;
}

static bool take_anothers_word(jsi_destination *to) {
    if (!to->provisional_is_unmade) jsi_remove_serial_run(to->provisional);
    jsi_print(to->folder, sizeof to->folder, "%s", to->wanted);
    jsi_host_stem(to->folder, to->stem);
    return to->took_anothers_word = true;
}

/* Where this rank's own name is taken, a second job has the same folder in mind. */
bool jsi_settle(jsi_destination *to) {
    if (jsi_is_provisional(to) || take_name(name_of(to, "rank", to->rank.rank)) < 0) return make_folder(to);
    int lock = -1;
    for (uint64_t deadline_ns = jsi_now_ns() + PATIENCE_NS; jsi_now_ns() < deadline_ns; usleep(1000)) {
        lock = take_name(name_of(to, "lock", 0));
        if (is_held_by_own(name_of(to, "usual", 0))) return close(lock), take_anothers_word(to);
        if (lock >= 0) break;
    }
    bool made = make_folder(to);
    if (made && strcmp(to->folder, to->wanted) == 0) listen(take_name(name_of(to, "usual", 0)), SOMAXCONN);
    close(lock);
    return made;
}
