#include "sampler/system/perf_event.h"

#include "base/hash.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A weight travels as a whole number, since the program's locale decides how a fraction is read. */
enum { WEIGHT_UNITS = 1 << 20 };

static uint64_t cpu_model(void) {
    static const char *const keys[] = {"vendor_id", "cpu family", "model\t", "CPU implementer", "CPU part"};
    char text[2048];
    uint64_t model = 0;
    jsi_read_small_file("/proc/cpuinfo", text, sizeof text);
    for (size_t i = 0; i < JSI_COUNT(keys); i++) {
        const char *line = strstr(text, keys[i]);
        if (line) model = jsi_hash_bytes(line, strcspn(line, "\n"), model);
    }
    return model;
}

void jsi_perf_event_write(jsi_buffer *out, const jsi_perf_event *event) {
    char text[160];
    jsi_print(text, sizeof text, "%s %" PRIx64 " %zx", event->name, cpu_model(), event->term_count);
    jsi_put_bytes(out, text, strlen(text));
    for (size_t i = 0; i < event->term_count; i++) {
        const jsi_event_term *term = &event->terms[i];
        jsi_print(text, sizeof text, " %" PRIx64 " %x %" PRIx64 " %" PRIx64 " %" PRIx64 " %x %x",
                  (uint64_t)(int64_t)(term->weight * WEIGHT_UNITS), term->type, term->config, term->config1,
                  term->config2, term->user_only, term->kernel_only);
        jsi_put_bytes(out, text, strlen(text));
    }
    jsi_put_bytes(out, ";", 1);
}

static uint64_t next_number(const char **text) { return strtoull(*text, (char **)text, 16); }

bool jsi_perf_event_read(const char **text, jsi_perf_event *event) {
    size_t length = *text ? strcspn(*text, " ") : 0;
    if (!length || !jsi_print(event->name, sizeof event->name, "%.*s", (int)length, *text)) return false;
    *text += length;
    bool same_model = next_number(text) == cpu_model(), portable = true;
    event->term_count = next_number(text);
    if (event->term_count > JSI_MAX_TERMS) return false;
    for (size_t i = 0; i < event->term_count; i++) {
        jsi_event_term *term = &event->terms[i];
        term->weight = (double)(int64_t)next_number(text) / WEIGHT_UNITS;
        term->type = (uint32_t)next_number(text);
        term->config = next_number(text);
        term->config1 = next_number(text);
        term->config2 = next_number(text);
        term->user_only = next_number(text);
        term->kernel_only = next_number(text);
        portable &=
            term->type == PERF_TYPE_SOFTWARE || term->type == PERF_TYPE_HARDWARE || term->type == PERF_TYPE_HW_CACHE;
    }
    if (!same_model && !portable) event->term_count = 0;
    return *(*text)++ == ';';
}

void jsi_perf_event_describe(const jsi_event_term *term, struct perf_event_attr *attributes) {
    *attributes = (struct perf_event_attr){.size = sizeof *attributes,
                                           .type = term->type,
                                           .config = term->config,
                                           .config1 = term->config1,
                                           .config2 = term->config2,
                                           .exclude_kernel = term->user_only,
                                           .exclude_user = term->kernel_only,
                                           .exclude_hv = 1};
}

static int open_as_given(struct perf_event_attr *attributes, pid_t thread) {
    return (int)syscall(SYS_perf_event_open, attributes, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

int jsi_perf_event_open(struct perf_event_attr *attributes, pid_t thread) {
    int file = open_as_given(attributes, thread);
    if (file >= 0 || (errno != EACCES && errno != EPERM) || attributes->exclude_kernel) return file;
    /* These happen only in the kernel, so without it they would count zeros. */
    bool software = attributes->type == PERF_TYPE_SOFTWARE;
    if (attributes->exclude_user || (software && (attributes->config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
                                                  attributes->config == PERF_COUNT_SW_CPU_MIGRATIONS)))
        return -1;
    attributes->exclude_kernel = 1;
    return open_as_given(attributes, thread);
}
