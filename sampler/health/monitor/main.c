/* jsi-gpu-monitor reads a host's devices once a second for the ranks that connect to its standard input, and ends with
 * the last of them. As a process of its own, it takes no rank along if NVML hangs or crashes. */
#include "base/clock.h"
#include "sampler/health/monitor/nvml.h"

#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum { MAX_RANKS = 1024, PATIENCE_S = 60 };
static const uint64_t READ_EVERY_NS = JSI_S;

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

/* Returns the most memory that any rank has there. */
static uint64_t find_users(uint32_t device) {
    jsi_device_user users[JSI_MAX_DEVICE_USERS];
    size_t count = jsi_nvml_users(device, users);
    uint64_t most_bytes = 0;
    EACH_RANK(each) {
        uint64_t *bytes = &each->memory_bytes[device];
        *bytes = 0;
        for (const jsi_device_user *user = users; user < users + count; user++)
            if (user->pid == each->pid) *bytes = JSI_MAX(user->memory_bytes, 1);
        each->most_bytes = JSI_MAX(each->most_bytes, *bytes);
        most_bytes = JSI_MAX(most_bytes, *bytes);
    }
    return most_bytes;
}

/* Programs often open a context on the first device by mistake. So a device is a rank's only if the rank has no more
 * memory on another, or no other rank has more on this one. */
static void read_devices(uint32_t count) {
    static jsi_reading readings[JSI_MAX_DEVICES];
    uint64_t most_bytes[JSI_MAX_DEVICES];
    EACH_RANK(each) each->most_bytes = 0;
    for (uint32_t device = 0; device < count; device++) most_bytes[device] = find_users(device);
    for (uint32_t device = 0; device < count; device++) {
        if (most_bytes[device])
            jsi_nvml_read(device, &readings[device]);
        else
            readings[device] = (jsi_reading){0};
        EACH_RANK(each) {
            uint64_t bytes = each->memory_bytes[device];
            if (bytes && (bytes == each->most_bytes || bytes == most_bytes[device]))
                send(each->socket, &readings[device], sizeof *readings, MSG_NOSIGNAL);
        }
    }
}

/* It must leave no core file, nor end with the process group of the rank that started it, nor outlast the job if the
 * driver is stuck. */
static void step_aside(void) {
    sigset_t alarms;
    sigemptyset(&alarms);
    sigaddset(&alarms, SIGALRM);
    signal(SIGALRM, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &alarms, NULL);
    alarm(PATIENCE_S);
    setsid();
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
}

/* Without devices it stays all the same, or each rank would start it again. */
int main(void) {
    accept_ranks();
    if (!rank_count) return 1;
    step_aside();
    for (uint32_t count = jsi_nvml_open(); rank_count; alarm(PATIENCE_S)) {
        read_devices(count);
        follow_ranks_until(jsi_now_ns() + READ_EVERY_NS);
    }
    return 0;
}
