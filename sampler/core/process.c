#include "sampler/core/process.h"

#include "base/folder.h"
#include "base/linkage.h"
#include "base/say.h"
#include "base/text.h"

#include <fcntl.h>
#include <fenv.h>
#include <link.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/uio.h>

jsi_process jsi_self;

static jsi_clock_reading first, latest;
static double ns_per_tick;
static uint32_t rung;

void jsi_start_clock(void) {
    enum { BATCHES = 16, READS = 64 };
    jsi_clock_choose();
    first = jsi_read_clocks();
    uint64_t quickest = UINT64_MAX;
    for (int batch = 0; batch < BATCHES; batch++) {
        uint64_t begin = jsi_ticks(), end = begin;
        for (int i = 0; i < READS; i++) end = jsi_ticks();
        quickest = JSI_MIN(quickest, end - begin);
    }
    latest = jsi_read_clocks();
    ns_per_tick = (double)(latest.ns - first.ns) / (double)JSI_MAX(latest.ticks - first.ticks, 1);
    jsi_self.clock_read_ns = (double)quickest * ns_per_tick / READS;
    jsi_self.origin_unix_ns = jsi_clock_ns(CLOCK_REALTIME);
    jsi_self.origin_ns = jsi_now_ns();
}

uint64_t jsi_read_time_ns(void) {
    latest = jsi_read_clocks();
    /* The counter restarts when a machine resumes. The rate so far then stays in use. */
    if (latest.ticks <= first.ticks) first = latest;
    double rate = (double)(latest.ns - first.ns) / (double)JSI_MAX(latest.ticks - first.ticks, 1);
    if (rate > 0) __atomic_store(&ns_per_tick, &rate, __ATOMIC_RELAXED);
    return jsi_minus_or_zero(latest.ns, jsi_self.origin_ns);
}

jsi_tick_scale jsi_tick_scale_now(double unit_ns) {
    double ns = (double)(int64_t)(latest.ns - jsi_self.origin_ns);
    return (jsi_tick_scale){latest.ticks, ns / unit_ns + 0.5, ns_per_tick / unit_ns};
}

uint64_t jsi_time_of_ticks(uint64_t ticks) {
    jsi_tick_scale scale = jsi_tick_scale_now(1);
    int64_t ns = jsi_scale_ticks(&scale, ticks);
    return (uint64_t)JSI_MAX(ns, 0);
}

double jsi_ns_per_tick(void) {
    double rate;
    __atomic_load(&ns_per_tick, &rate, __ATOMIC_RELAXED);
    return rate;
}

void jsi_print_own_path(char *path, size_t size, const char *suffix) {
    const char *library = jsi_linkage_at(&ns_per_tick).module.dlpi_name;
    jsi_print(path, size, "%.*s%s", (int)(jsi_base_name(library) - library - 1), library, suffix);
}

void jsi_wait_while(uint32_t *word, uint32_t value, uint64_t deadline_ns) {
    struct timespec deadline = jsi_timespec(deadline_ns);
    syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, value, &deadline, NULL, FUTEX_BITSET_MATCH_ANY);
}

void jsi_wake_all(uint32_t *word) { syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0); }

bool jsi_wait_until_set(uint32_t *word, uint64_t deadline_ns) {
    while (!JSI_ACQUIRE(*word) && jsi_now_ns() < deadline_ns) jsi_wait_while(word, 0, deadline_ns);
    return JSI_ACQUIRE(*word);
}

void jsi_ring_helper(void) {
    if (!__atomic_exchange_n(&rung, 1, __ATOMIC_ACQ_REL)) jsi_wake_all(&rung);
}

void jsi_sleep_until(uint64_t time_ns) {
    jsi_wait_while(&rung, 0, jsi_self.origin_ns + time_ns);
    JSI_TAKE(rung);
}

static int add_thread_storage(struct dl_phdr_info *module, size_t size, void *total_bytes) {
    (void)size;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum; segment++)
        if (segment->p_type == PT_TLS) *(size_t *)total_bytes += segment->p_memsz + segment->p_align;
    return 0;
}

/* The C library takes the program's thread-local variables out of every stack, and of the default size they can
 * leave next to nothing. The first call, which alone needs the loader's lock, is on the program's thread. */
static size_t stack_bytes(void) {
    const size_t own_bytes = 512 << 10;
    static size_t storage_bytes;
    if (!storage_bytes) dl_iterate_phdr(add_thread_storage, &storage_bytes);
    return own_bytes + storage_bytes;
}

bool jsi_start_thread(pthread_t *thread, void *(*run)(void *), void *argument) {
    pthread_attr_t attributes;
    sigset_t all, before;
    fenv_t arithmetic;
    if (pthread_attr_init(&attributes) != 0) return false;
    pthread_attr_setstacksize(&attributes, stack_bytes());
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    fegetenv(&arithmetic);
    fesetenv(FE_DFL_ENV);
    int failure = pthread_create(thread, &attributes, run, argument);
    fesetenv(&arithmetic);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return !failure;
}

/* For kernels before 5.9, which lack close_range. */
static bool unshare_and_close(void) {
    jsi_folder listing;
    if (syscall(SYS_unshare, CLONE_FILES) != 0 || !jsi_folder_open(&listing, "/proc/thread-self/fd")) return false;
    for (const char *name; (name = jsi_folder_next(&listing));) {
        int file = (int)strtol(name, NULL, 10);
        if (file != listing.file) close(file);
    }
    return true;
}

bool jsi_leave_program_files(void) {
    /* The same on every architecture, and absent from older headers. */
    const long close_range_call = 436, close_range_unshare = 2;
    if (syscall(close_range_call, 0L, ~0U, close_range_unshare) != 0 && !unshare_and_close()) return false;
    jsi_say_through_proc();
    /* What a library prints on this thread must not land in a file of ours. */
    for (int standard = STDIN_FILENO; standard <= STDERR_FILENO; standard++) open("/dev/null", O_RDWR);
    return true;
}

size_t jsi_copy_memory(void *into, uintptr_t address, size_t size) {
    struct iovec local = {into, size}, remote = {(void *)address, size};
    ssize_t copied = process_vm_readv(jsi_self.pid, &local, 1, &remote, 1, 0);
    return copied < 0 ? 0 : (size_t)copied;
}
