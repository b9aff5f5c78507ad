#include "sampler/system/counters.h"

#include "base/text.h"
#include "sampler/core/notes.h"
#include "sampler/core/process.h"
#include "sampler/system/usage.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Well above the descriptors that programs pick by number, and below FD_SETSIZE. */
enum { LOWEST_THREAD_FILE = 500 };

typedef struct {
    int file;
    double weight;
    size_t counter;
    jsi_perf_reading last;
} source;

static jsi_perf_event events[JSI_MAX_COUNTERS];
static size_t event_count;
static JSI_ARRAY(source) sources;
static uint32_t failed; /* a bit for each counter */

void jsi_counters_configure(const char *text) {
    for (event_count = 0; event_count < JSI_MAX_COUNTERS && jsi_perf_event_read(&text, &events[event_count]);)
        event_count++;
}

size_t jsi_counter_count(void) { return event_count; }
const char *jsi_counter_name(size_t counter) { return events[counter].name; }

static int open_for_descendants(const jsi_event_term *term, pid_t thread) {
    struct perf_event_attr attributes;
    jsi_perf_event_describe(term, &attributes);
    attributes.read_format = JSI_PERF_READING;
    attributes.inherit = 1;
    return jsi_perf_event_open(&attributes, thread);
}

static void count_thread(pid_t thread, void *failures) {
    for (size_t i = 0; i < event_count; i++) {
        for (size_t j = 0; j < events[i].term_count; j++) {
            source opened = {open_for_descendants(&events[i].terms[j], thread), events[i].terms[j].weight, i, {0}};
            if (opened.file >= 0 && JSI_TRY_PUSH(sources, opened)) continue;
            close(opened.file);
            if (thread == jsi_self.main_thread) *(uint32_t *)failures |= 1U << i;
        }
    }
}

void jsi_counters_open(void) {
    char names[256] = "";
    uint32_t failures = 0;
    if (event_count) jsi_each_program_thread(count_thread, &failures);
    for (size_t i = 0; i < event_count; i++) {
        failures |= (uint32_t)!events[i].term_count << i;
        size_t length = strlen(names);
        if (failures >> i & 1)
            jsi_print(names + length, sizeof names - length, "%s%s", length ? ", " : "", events[i].name);
    }
    JSI_STORE(failed, failures);
    if (failures)
        jsi_take_note(jsi_self.rank == 0 ? JSI_NOTE_ALOUD : 0, "--events: this machine cannot count %s", names);
}

void jsi_counters_read(jsi_epoch *epoch) {
    double sums[JSI_MAX_COUNTERS] = {0};
    uint32_t unobserved = failed;
    JSI_EACH (each, sources) {
        jsi_perf_reading now;
        if (read(each->file, &now, sizeof now) != sizeof now) now = each->last;
        /* With more events than counters the kernel takes turns, and the count stands for the whole time. */
        double enabled_ns = (double)(now.enabled_ns - each->last.enabled_ns);
        double running_ns = (double)(now.running_ns - each->last.running_ns);
        if (running_ns > 0)
            sums[each->counter] += each->weight * (double)(now.value - each->last.value) * enabled_ns / running_ns;
        else if (now.running_ns == 0 && enabled_ns > 0)
            unobserved |= 1U << each->counter;
        if (running_ns > 0) each->last = now;
    }
    for (size_t i = 0; i < event_count; i++)
        epoch->metrics[JSI_FIRST_COUNTER + i] = unobserved >> i & 1 ? 0 : (uint64_t)(JSI_MAX(sums[i], 0) + 0.5);
    epoch->unobserved |= unobserved << JSI_FIRST_COUNTER;
}

void jsi_counters_close(void) {
    JSI_EACH (each, sources) close(each->file);
    sources.count = 0;
}

static bool is_still_ours(int file, uint64_t id) {
    uint64_t now = 0;
    return file > 0 && ioctl(file, PERF_EVENT_IOC_ID, &now) == 0 && now == id;
}

static bool open_for_this_thread(jsi_thread_counters *counters) {
    bool any = false;
    for (size_t i = 0; i < event_count; i++) {
        for (size_t j = 0; j < events[i].term_count && !(JSI_LOAD(failed) >> i & 1); j++) {
            struct perf_event_attr attributes;
            jsi_perf_event_describe(&events[i].terms[j], &attributes);
            attributes.read_format = JSI_PERF_READING;
            int low = jsi_perf_event_open(&attributes, 0),
                file = low < 0 ? -1 : fcntl(low, F_DUPFD_CLOEXEC, LOWEST_THREAD_FILE);
            if (low >= 0) close(low);
            counters->terms[i][j].file = file;
            any |= file >= 0 && ioctl(file, PERF_EVENT_IOC_ID, &counters->terms[i][j].id) == 0;
        }
    }
    return any;
}

/* What each counter has counted since the last time. False if one has yet to get a turn. */
static bool read_thread(jsi_thread_counters *counters, uint64_t values[JSI_MAX_COUNTERS]) {
    bool all_ran = true;
    for (size_t i = 0; i < event_count; i++) {
        double sum = 0;
        for (size_t j = 0; j < events[i].term_count; j++) {
            __typeof__(&counters->terms[i][j]) term = &counters->terms[i][j];
            jsi_perf_reading now;
            if (term->file <= 0) continue;
            if (!is_still_ours(term->file, term->id) || read(term->file, &now, sizeof now) != sizeof now) {
                jsi_thread_counters_close(counters);
                return false;
            }
            sum += events[i].terms[j].weight * jsi_scaled_count(&term->last, &now);
            all_ran &= now.running_ns > 0;
            term->last = now;
        }
        values[i] = (uint64_t)(JSI_MAX(sum, 0) + 0.5);
    }
    return all_ran;
}

bool jsi_thread_counters_start(jsi_thread_counters *counters) {
    uint64_t unused[JSI_MAX_COUNTERS];
    if (counters->state == JSI_COUNTERS_CLOSED)
        counters->state = open_for_this_thread(counters) ? JSI_COUNTERS_OPEN : JSI_COUNTERS_FAILED;
    return counters->state == JSI_COUNTERS_OPEN && read_thread(counters, unused);
}

bool jsi_thread_counters_stop(jsi_thread_counters *counters, uint64_t values[JSI_MAX_COUNTERS]) {
    counters->started_at = NULL;
    return read_thread(counters, values);
}

void jsi_thread_counters_close(jsi_thread_counters *counters) {
    for (size_t i = 0; i < event_count; i++)
        for (size_t j = 0; j < JSI_MAX_TERMS; j++)
            if (is_still_ours(counters->terms[i][j].file, counters->terms[i][j].id)) close(counters->terms[i][j].file);
    *counters = (jsi_thread_counters){0};
}
