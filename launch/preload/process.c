/* Follows the life of a process: its start, its end, and the calls that a hidden thread or handler would disturb. */
#include "base/say.h"
#include "base/text.h"
#include "launch/environment.h"
#include "launch/preload/hooks.h"
#include "launch/preload/preload.h"
#include "sampler/memory/hooks.h"
#include "settings/config.h"
#include "settings/launcher.h"
#include "settings/run_folder.h"

#include <dlfcn.h>
#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static const jsi_recorder_entries *recorder;
static __typeof__(sigaction) *next_sigaction;
static __typeof__(signal) *next_signal;
static __typeof__(_exit) *next_exit;

/* The C library's own, for calls that come before this library's constructor. */
extern __typeof__(sigaction) __sigaction;
extern __typeof__(signal) bsd_signal;

/* AddressSanitizer refuses to start unless it is the first library, and a job may well set ASAN_OPTIONS anew. */
JSI_EXPORT const char *jsi_sanitizer_options(void) __asm__("__asan_default_options");
__attribute__((no_sanitize("address"))) const char *jsi_sanitizer_options(void) { return "verify_asan_link_order=0"; }

const jsi_recorder_entries *jsi_open_recorder(void) {
    static bool tried;
    bool is_left_alone = !JSI_ACQUIRE(tried) && jsi_is_switched_on(JSI_DISABLE_VARIABLE);
    if (!JSI_ACQUIRE(tried) && (is_left_alone || jsi_variable(JSI_SITE_VARIABLE)[0])) jsi_keep_silent();
    void *library = JSI_ACQUIRE(tried) || is_left_alone ? NULL : jsi_open_sibling("sampler");
    if (library) JSI_RELEASE(recorder, dlsym(library, JSI_RECORDER_SYMBOL));
    if (library && &jsi_heap) jsi_open_sibling("memory");
    if (library && jsi_is_switched_on("JSI_SAMPLE_GPU")) jsi_open_sibling("devices");
    JSI_RELEASE(tried, true);
    return JSI_ACQUIRE(recorder);
}

const jsi_recorder_entries *jsi_loaded_recorder(void) { return JSI_ACQUIRE(recorder); }

static void end_recording(int status, void *unused) {
    (void)unused;
    if (JSI_ACQUIRE(recorder)) recorder->exit(status);
}

static bool is_what_jsirun_became(void) {
    const char *root = getenv(JSI_ROOT_VARIABLE), *serial = getenv(JSI_SERIAL_VARIABLE);
    char identity[64];
    if (!root || !serial || strtol(root, NULL, 10) != getpid()) return false;
    jsi_bind_past_program(&recorder); /* the identity is read from a file */
    jsi_process_identity(identity, sizeof identity);
    return strcmp(root, identity) == 0;
}

/* jsirun leaves the provisional folder to each host's first rank. A program that is linked with MPI will hardly need
 * it.
 */
static void record_serial(void) {
    bool is_unmade = !jsi_is_first_on_host();
    if (is_unmade && !jsi_has_hooks()) is_unmade = !jsi_make_folders(getenv(JSI_SERIAL_VARIABLE));
    recorder->record_serial(is_unmade);
}

/* The first Python that has a rank's variables is that rank. Scripts before it and data loaders after it have them too.
 */
static bool is_worker(void) {
    char mark[128];
    if (!jsi_starts_with(program_invocation_short_name, "python") || !jsi_variable("LOCAL_RANK")[0] ||
        !jsi_has_torch_rank())
        return false;
    jsi_print(mark, sizeof mark, "%.12s/%.12s/%.12s/%.40s:", jsi_variable("RANK"), jsi_variable("WORLD_SIZE"),
              jsi_variable("MASTER_PORT"), jsi_variable("TORCHELASTIC_RUN_ID"));
    const char *inherited = jsi_variable(JSI_WORKER_VARIABLE);
    if (jsi_starts_with(inherited, mark)) return strtol(inherited + strlen(mark), NULL, 10) == getpid();
    jsi_print(mark + strlen(mark), sizeof mark - strlen(mark), "%d", getpid());
    return setenv(JSI_WORKER_VARIABLE, mark, 1) == 0;
}

/* Under a site's variables no jsirun has offered the plugin. */
static void record_worker(void) {
    if (recorder->record_worker() && jsi_variable(JSI_SITE_VARIABLE)[0]) jsi_offer_nccl_plugin(jsi_own_folder());
}

static bool is_launcher(void) {
    const char *name = program_invocation_short_name;
    return jsi_starts_with(name, "mpirun") || jsi_starts_with(name, "mpiexec") || strcmp(name, "orterun") == 0;
}

__attribute__((constructor)) static void begin_process(void) {
    int saved_errno = errno;
    jsi_guard_forks();
    next_sigaction = dlsym(RTLD_NEXT, "sigaction");
    next_signal = dlsym(RTLD_NEXT, "signal");
    next_exit = dlsym(RTLD_NEXT, "_exit");
    /* Registered before the loader's own handler, so it runs after all destructors, which may call MPI_Finalize. */
    on_exit(end_recording, NULL);
    if (is_launcher() && jsi_variable(JSI_SITE_VARIABLE)[0]) jsi_forward_site_variables();
    /* A library's constructor may have started MPI already. */
    if (!recorder && is_worker() && jsi_open_recorder()) record_worker();
    if (!recorder && is_what_jsirun_became() && jsi_open_recorder()) record_serial();
    errno = saved_errno;
}

JSI_EXPORT void _exit(int status) {
    end_recording(status, NULL);
    if (next_exit) next_exit(status);
    for (;;) syscall(SYS_exit_group, status);
}

JSI_EXPORT void _Exit(int status) { _exit(status); }

JSI_EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *previous) {
    __typeof__(sigaction) *next = next_sigaction ? next_sigaction : __sigaction;
    return JSI_ACQUIRE(recorder) ? recorder->sigaction(next, number, action, previous) : next(number, action, previous);
}

JSI_EXPORT sighandler_t signal(int number, sighandler_t handler) {
    struct sigaction before = {.sa_handler = SIG_DFL}, fallback = {.sa_handler = SIG_DFL};
    bool hidden = JSI_ACQUIRE(recorder) && sigaction(number, NULL, &before) == 0 && before.sa_handler == SIG_DFL;
    /* The recorder sees only what goes through sigaction. */
    if (hidden && handler != SIG_ERR)
        sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
    sighandler_t previous = (next_signal ? next_signal : bsd_signal)(number, handler);
    if (previous != SIG_ERR && handler == SIG_DFL && JSI_ACQUIRE(recorder)) sigaction(number, &fallback, NULL);
    return hidden && previous != SIG_ERR ? SIG_DFL : previous;
}

/* What `signal` is to a program that is compiled as strict ISO C. */
JSI_EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler) {
    struct sigaction once = {.sa_handler = handler, .sa_flags = SA_RESETHAND | SA_NODEFER}, before;
    if (handler == SIG_ERR) errno = EINVAL;
    return handler != SIG_ERR && sigaction(number, &once, &before) == 0 ? before.sa_handler : SIG_ERR;
}

/* Some namespaces can be entered only by a process with a single thread. */
static int retry_alone(long call, long first, long second) {
    const int attempts = 20;
    int result = (int)syscall(call, first, second);
    if (result == 0 || (errno != EINVAL && errno != EUSERS) || !JSI_ACQUIRE(recorder)) return result;
    if (!recorder->give_way("the program entered a namespace, which needs a single thread")) return result;
    /* A thread that has been joined counts for a moment longer. */
    for (int attempt = 0; (result = (int)syscall(call, first, second)) != 0 && attempt < attempts; attempt++)
        usleep(500);
    return result;
}

JSI_EXPORT int unshare(int flags) { return retry_alone(SYS_unshare, flags, 0); }
JSI_EXPORT int setns(int file, int type) { return retry_alone(SYS_setns, file, type); }
