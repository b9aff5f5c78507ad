/* Opens JSI's other libraries, and keeps its use of the loader from disturbing the program. */
#include "base/clock.h"
#include "base/linkage.h"
#include "base/text.h"
#include "launch/preload/preload.h"
#include "settings/launcher.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

/* The thread that forks may itself hold the loader's lock, for which another is waiting in here. */
static const uint64_t PATIENCE_NS = 2 * JSI_S;

static pthread_rwlock_t users = PTHREAD_RWLOCK_INITIALIZER;
static __thread bool locked_for_fork __attribute__((tls_model("initial-exec")));

static struct timespec deadline(void) { return jsi_timespec(jsi_clock_ns(CLOCK_REALTIME) + PATIENCE_NS); }

bool jsi_enter_loader(void) {
    if (pthread_rwlock_tryrdlock(&users) == 0) return true;
    struct timespec until = deadline();
    return pthread_rwlock_timedrdlock(&users, &until) == 0;
}

void jsi_leave_loader(bool entered) {
    if (entered) pthread_rwlock_unlock(&users);
}

static void prepare_to_fork(void) {
    struct timespec until = deadline();
    locked_for_fork = pthread_rwlock_timedwrlock(&users, &until) == 0;
}

static void resume_in_parent(void) { jsi_leave_loader(locked_for_fork); }
static void resume_in_child(void) { pthread_rwlock_init(&users, NULL); }

void jsi_guard_forks(void) { pthread_atfork(prepare_to_fork, resume_in_parent, resume_in_child); }

/* A C program may have a `connect` or a `write` of its own that means something else. */
static const char everyday_words[][8] = {"access", "bind", "close", "connect", "flock",  "listen", "open",   "poll",
                                         "raise",  "read", "recv",  "send",    "socket", "stat",   "unlink", "write"};

static void *definition_past_program(const jsi_import *import, void *definitions) {
    for (size_t i = 0; i < JSI_COUNT(everyday_words); i++)
        if (strcmp(everyday_words[i], import->name) == 0) return ((void **)definitions)[i];
    return NULL;
}

void jsi_bind_past_program(const void *address) {
    void *definitions[JSI_COUNT(everyday_words)];
    for (size_t i = 0; i < JSI_COUNT(everyday_words); i++) definitions[i] = dlsym(RTLD_NEXT, everyday_words[i]);
    jsi_redirect_imports_at(address, definition_past_program, (void *)definitions);
    dlerror(); /* before glibc 2.33, `stat` is no symbol */
}

/* Once only, and early: the link through which this library was loaded may not last. */
const char *jsi_own_folder(void) {
    static char *folder;
    Dl_info self;
    if (JSI_ACQUIRE(folder)) return folder;
    jsi_bind_past_program(everyday_words);
    char *path = dladdr(everyday_words, &self) ? realpath(self.dli_fname, NULL) : NULL;
    if (!path) return "";
    *strrchr(path, '/') = '\0';
    JSI_RELEASE(folder, path);
    return path;
}

void *jsi_open_sibling(const char *name) {
    char path[PATH_MAX];
    struct link_map *opened = NULL;
    jsi_print(path, sizeof path, "%s/libjsi-%s.so", jsi_own_folder(), name);
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) jsi_say_for_job("warning: %s. The program goes on unmeasured", dlerror());
    if (library && dlinfo(library, RTLD_DI_LINKMAP, (void *)&opened) == 0) jsi_bind_past_program(opened->l_ld);
    return library;
}
