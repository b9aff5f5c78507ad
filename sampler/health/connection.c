#include "sampler/health/connection.h"

#include "base/hash.h"
#include "base/linkage.h"
#include "base/text.h"
#include "sampler/core/process.h"
#include "sampler/health/reading.h"
#include "sampler/output/host_writer.h"
#include "settings/launcher.h"

#include <inttypes.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

/* NVML lies beside the driver's library. That is all of the monitor's environment. */
static char program[PATH_MAX], library_path[PATH_MAX];
static bool has_driver, is_torchruns, jsirun_was_first;

static bool note_driver(const struct dl_phdr_info *module, void *unused) {
    const char *path = module->dlpi_name, *name = jsi_base_name(path);
    (void)unused;
    if (!jsi_starts_with(name, "libcuda.so")) return true;
    if (jsi_has_gpu_driver()) return false;
    jsi_print(library_path, sizeof library_path, "LD_LIBRARY_PATH=%.*s", (int)(name - path), path);
    jsi_print_own_path(program, sizeof program, "/" JSI_MONITOR_NAME);
    is_torchruns = jsi_variable("TORCHELASTIC_RUN_ID")[0];
    jsirun_was_first = jsi_starts_with(jsi_variable(JSI_ROOT_VARIABLE), "1:");
    JSI_RELEASE(has_driver, true);
    return false;
}

void jsi_look_for_gpu_driver(size_t first_module) {
    if (!jsi_has_gpu_driver()) jsi_visit_modules_from(first_module, note_driver, NULL);
}

bool jsi_has_gpu_driver(void) { return JSI_ACQUIRE(has_driver); }

/* The children share the helper's memory and wait their turn, so they need no more than stacks. */
static _Alignas(64) char stacks[2][1 << 14];

/* Sanitizers take `clone` for a fork, and the children's calls of the C library for the program's. */
extern __typeof__(clone) __clone;

static int become_monitor(void *listener) {
    if (syscall(SYS_dup3, (long)*(int *)listener, (long)STDIN_FILENO, 0L) == STDIN_FILENO)
        syscall(SYS_execve, program, (char *[]){program, NULL}, (char *[]){library_path, NULL});
    return 1;
}

static int start_and_leave(void *listener) {
    return __clone(become_monitor, stacks[1] + sizeof *stacks, CLONE_VM | CLONE_VFORK, listener) < 0;
}

/* The program must find no child that it did not start. So the monitor is the orphan of a child that ends without a
 * signal, which wait() passes over. */
static void start_monitor(int listener) {
    pid_t child = __clone(start_and_leave, stacks[0] + sizeof *stacks, CLONE_VM | CLONE_VFORK, &listener);
    if (child > 0) waitpid(child, NULL, __WCLONE);
}

/* In a container, orphans go to whatever was started first. A launcher there may count its children as they end, but
 * shells, inits and torchrun know theirs by id. */
static bool may_leave_an_orphan(void) {
    char first[32];
    int is_reaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &is_reaper);
    if (is_reaper || getpid() == 1) return false;
    if (getppid() == 1 ? is_torchruns : !jsirun_was_first) return true;
    jsi_read_small_file("/proc/1/comm", first, sizeof first);
    return jsi_ends_with(first, "sh\n") || strstr(first, "init") || jsi_starts_with(first, "tini") ||
           strstr(first, "systemd");
}

static int packet_socket(void) { return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0); }

int jsi_connect_to_monitor(void) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    jsi_print(address.sun_path + 1, sizeof address.sun_path - 1, JSI_MONITOR_NAME "-%u-%016" PRIx64, geteuid(),
              jsi_hash_text(jsi_self.job_mark, jsi_hash_text(jsi_self.job_id, 0)));
    int listener = packet_socket(), own = packet_socket();
    bool is_first = may_leave_an_orphan() && bind(listener, (const struct sockaddr *)&address, sizeof address) == 0 &&
                    listen(listener, SOMAXCONN) == 0;
    bool connected = connect(own, (const struct sockaddr *)&address, sizeof address) == 0 && jsi_is_own_socket(own);
    if (is_first && connected) start_monitor(listener);
    close(listener);
    if (!connected) close(own);
    return connected ? own : -1;
}
