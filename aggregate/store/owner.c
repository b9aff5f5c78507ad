#include "aggregate/store/owner.h"

#include "aggregate/parallel/allocate.h"
#include "aggregate/store/row.h"
#include "base/clock.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Ten times what the largest real runs take. */
static const uint64_t BASE_NS = 20 * JSI_S, NS_PER_BYTE = 1000, BASE_BYTES = UINT64_C(2) << 30, BYTES_PER_BYTE = 16;

/* With the owner's groups, through which their programs may be readable. */
bool jsi_become_owner(const struct stat *folder) {
    if (geteuid() != 0 || folder->st_uid == 0) return true;
    const struct passwd *user = getpwuid(folder->st_uid);
    const gid_t nobodys = 65534, group = user ? user->pw_gid : nobodys;
    return (user ? initgroups(user->pw_name, group) : setgroups(0, NULL)) == 0 && setgid(group) == 0 &&
           setuid(folder->st_uid) == 0;
}

static void give_up(void) { _exit(EXIT_FAILURE); }

__attribute__((noreturn)) static void work_in_child(const struct stat *folder, uint64_t size_bytes,
                                                    jsi_owners_work *work, const void *context, int pipe) {
    jsi_buffer out = {0};
    rlim_t most_bytes = BASE_BYTES + BYTES_PER_BYTE * size_bytes;
    jsi_on_memory_shortage = give_up;
#ifndef __SANITIZE_ADDRESS__
    setrlimit(RLIMIT_DATA, &(struct rlimit){most_bytes, most_bytes});
#endif
    (void)most_bytes;
    if (!jsi_become_owner(folder)) give_up();
    work(context, &out);
    _exit(write(pipe, out.items, out.count) != (ssize_t)out.count);
}

/* False at the deadline, or if it is too much. */
static bool read_all(int pipe, uint64_t deadline_ns, jsi_buffer *out) {
    const size_t piece_bytes = 1 << 16;
    for (ssize_t got = 1; got > 0; out->count += (size_t)JSI_MAX(got, 0)) {
        struct timespec left = jsi_timespec(jsi_minus_or_zero(deadline_ns, jsi_now_ns()));
        if (out->count > JSI_MAX_ROW_BYTES || ppoll(&(struct pollfd){pipe, POLLIN, 0}, 1, &left, NULL) != 1)
            return false;
        jsi_need(jsi_buffer_room(out, piece_bytes));
        got = read(pipe, out->items + out->count, piece_bytes);
    }
    return true;
}

void jsi_do_as_owner(const struct stat *folder, uint64_t size_bytes, jsi_owners_work *work, const void *context,
                     jsi_buffer *out) {
    int ends[2], status = EXIT_FAILURE;
    if (folder->st_uid == geteuid()) return work(context, out);
    if (pipe2(ends, O_CLOEXEC) != 0) return;
    pid_t child = fork();
    if (child == 0) work_in_child(folder, size_bytes, work, context, ends[1]);
    close(ends[1]);
    if (child > 0 && !read_all(ends[0], jsi_now_ns() + BASE_NS + NS_PER_BYTE * size_bytes, out)) kill(child, SIGKILL);
    if (child > 0) waitpid(child, &status, 0);
    close(ends[0]);
    if (status != 0) out->count = 0;
}
