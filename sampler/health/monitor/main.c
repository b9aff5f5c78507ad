/* jsi-gpu-monitor reads a host's devices once a second for the ranks that connect to its standard input, and ends with
 * the last of them. As a process of its own, it takes no rank along if NVML hangs or crashes. */
#include "base/clock.h"
#include "sampler/health/monitor/nvml.h"

#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_RANKS = 1024, PATIENCE_S = 60 };
static const uint64_t EMPTY_CONTEXT_BYTES = 1 << 30;

typedef struct {
    int socket;
    pid_t pid;
    uint64_t memory_bytes[JSI_MAX_DEVICES], most_bytes; /* 0 where it has no context */
} rank;

static rank ranks[MAX_RANKS];
static size_t rank_count;

#define EACH_RANK(each) for (rank * (each) = ranks; (each) < ranks + rank_count; (each)++)

static void accept_ranks(void) {
    for (int socket; (socket = accept4(STDIN_FILENO, NULL, NULL, SOCK_NONBLOCK)) >= 0;) {
        struct ucred peer;
        socklen_t size = sizeof peer;
        if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid() &&
            rank_count < MAX_RANKS)
            ranks[rank_count++] = (rank){socket, .pid = peer.pid};
        else
            close(socket);
    }
}

/* Ranks send nothing, so any event is a rank's end. */
static void follow_ranks_until(uint64_t time_ns) {
    for (uint64_t now_ns; rank_count && (now_ns = jsi_now_ns()) < time_ns;) {
        struct pollfd polled[MAX_RANKS];
        struct timespec pause = jsi_timespec(time_ns - now_ns);
        for (size_t i = 0; i < rank_count; i++) polled[i] = (struct pollfd){ranks[i].socket, POLLIN, 0};
        ppoll(polled, rank_count, &pause, NULL);
        for (size_t i = rank_count; i-- > 0;)
            if (polled[i].revents) close(ranks[i].socket), ranks[i] = ranks[--rank_count];
        accept_ranks();
    }
}

static void find_users(uint32_t device) {
    jsi_device_user users[JSI_MAX_DEVICE_USERS];
    size_t count = jsi_nvml_users(device, users);
    EACH_RANK(each) {
        uint64_t *bytes = &each->memory_bytes[device];
        *bytes = 0;
        for (const jsi_device_user *user = users; user < users + count; user++)
            if (user->pid == each->pid) *bytes = JSI_MAX(user->memory_bytes, 1);
        each->most_bytes = JSI_MAX(each->most_bytes, *bytes);
    }
}

/* Programs often open a context on the first device by mistake, and leave it empty. */
static bool works_on(const rank *user, uint32_t device) {
    uint64_t bytes = user->memory_bytes[device];
    return bytes && bytes >= JSI_MIN(user->most_bytes - user->most_bytes / 8, EMPTY_CONTEXT_BYTES);
}

static void read_devices(uint32_t count) {
    EACH_RANK(each) each->most_bytes = 0;
    for (uint32_t device = 0; device < count; device++) find_users(device);
    for (uint32_t device = 0; device < count; device++) {
        const jsi_reading *reading = NULL;
        EACH_RANK(each) {
            if (!works_on(each, device)) continue;
            if (!reading) reading = jsi_nvml_read(device);
            send(each->socket, reading, sizeof *reading, MSG_NOSIGNAL);
        }
    }
}

/* It starts with all signals blocked, and on the CPUs and in the process group of one rank. It must leave no core file,
 * nor outlast the job if the driver is stuck. */
static void step_aside(void) {
    static const int endings[] = {SIGALRM, SIGHUP, SIGINT, SIGTERM};
    sigset_t heeded;
    cpu_set_t all;
    sigemptyset(&heeded);
    for (size_t i = 0; i < JSI_COUNT(endings); i++) sigaddset(&heeded, endings[i]), signal(endings[i], SIG_DFL);
    setsid();
    sigprocmask(SIG_UNBLOCK, &heeded, NULL);
    alarm(PATIENCE_S);
    sched_setaffinity(0, sizeof all, memset(&all, 0xff, sizeof all));
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
}

/* Without devices it stays all the same, or each rank would start it again. */
int main(void) {
    accept_ranks();
    if (!rank_count) return 1;
    step_aside();
    for (uint32_t count = jsi_nvml_open(); rank_count; alarm(PATIENCE_S)) {
        read_devices(count);
        follow_ranks_until(jsi_now_ns() + JSI_READ_EVERY_NS);
    }
    return 0;
}
