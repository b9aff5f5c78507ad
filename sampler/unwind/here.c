#include "sampler/unwind/here.h"

#include "sampler/core/process.h"
#include "sampler/unwind/unwind.h"

#include <fcntl.h>
#include <unistd.h>

/* The holder of the names may be waiting for the loader's lock, and this thread may have that. Any other holder is
 * done well within this time, even if it loses its core. */
static const uint64_t PATIENCE_NS = 50 * JSI_MS;

static __thread struct {
    uintptr_t low, high;
    pid_t id;
    bool asked;
} thread __attribute__((tls_model("initial-exec")));

/* Each line begins with two hexadecimal addresses, and they rise. */
static uintptr_t start_of_mapping(uintptr_t address) {
    char text[512];
    uintptr_t bounds[2] = {0, 0};
    size_t field = 0;
    int file = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
    for (ssize_t got; file >= 0 && !(field == 2 && bounds[1] > address) && (got = read(file, text, sizeof text)) > 0;) {
        for (const char *at = text; at < text + got && !(field == 2 && bounds[1] > address); at++) {
            if (*at == '\n')
                bounds[0] = bounds[1] = field = 0;
            else if (field < 2 && (*at == '-' || *at == ' '))
                field++;
            else if (field < 2)
                bounds[field] = 16 * bounds[field] + (uintptr_t)(*at <= '9' ? *at - '0' : *at - 'a' + 10);
        }
    }
    if (file >= 0) close(file);
    return bounds[0] <= address && address < bounds[1] ? bounds[0] : address;
}

/* pthread_getattr_np allocates, which would cost a thread that never does 64 MiB of address space. The C library keeps
 * a thread's descriptor at the top of its stack, and gives the stack to a later thread. */
void jsi_find_stack(uintptr_t *low, uintptr_t *high) {
    if (jsi_thread_id() != getpid()) {
        if (*high != (uintptr_t)pthread_self()) *low = start_of_mapping((uintptr_t)pthread_self());
        *high = (uintptr_t)pthread_self();
        return;
    }
    pthread_attr_t attributes;
    void *start = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &start, &size);
        pthread_attr_destroy(&attributes);
    }
    *low = (uintptr_t)start;
    *high = (uintptr_t)start + size;
}

uint32_t jsi_path_here(uintptr_t return_address, bool may_ask_libc) {
    static jsi_frames frames; /* too large for a small stack */
    if (!thread.asked && may_ask_libc) {
        thread.asked = true;
        jsi_find_stack(&thread.low, &thread.high);
    }
    if (!jsi_names_lock_within(PATIENCE_NS)) return JSI_PATH_PARTIAL;
    jsi_unwind_here(return_address, thread.low, thread.high, &frames);
    uint32_t path = jsi_name_path(&frames);
    jsi_names_unlock();
    return path;
}

bool jsi_is_tool_at_work(void) {
    if (!thread.id) thread.id = jsi_thread_id();
    return jsi_names_are_held_here() || thread.id == JSI_LOAD(jsi_self.own_threads[0]) ||
           thread.id == JSI_LOAD(jsi_self.own_threads[1]);
}
