/* confine no_perf|user_perf COMMAND...: runs a command on what looks like a host that forbids perf events, altogether
 * or in the kernel. The second needs kernel.perf_event_paranoid to be 2. */
#include "common.h"

#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static void no_perf(void) {
    struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                                  BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
                                  BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){sizeof rules / sizeof *rules, rules}) == 0);
}

/* A user other than root has nothing to give up. */
static void user_perf(void) {
    prctl(PR_CAPBSET_DROP, CAP_SYS_ADMIN, 0, 0, 0);
    prctl(PR_CAPBSET_DROP, CAP_PERFMON, 0, 0, 0);
}

int main(int count, char **arguments) {
    static const scene scenes[] = {SCENE(no_perf), SCENE(user_perf)};
    play(scenes, sizeof scenes, count, arguments);
    CHECK(count > 2);
    return execvp(arguments[2], arguments + 2);
}
