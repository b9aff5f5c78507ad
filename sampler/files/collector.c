#include "sampler/files/collector.h"

#include "base/text.h"
#include "sampler/core/process.h"
#include "sampler/files/table.h"
#include "sampler/files/wrappers.h"
#include "sampler/system/mounts.h"

typedef struct {
    jsi_file *file;
    jsi_file_sums written;
    char mount[96];
} file_seen;

static JSI_ARRAY(file_seen) seen;
static bool is_seen[JSI_COUNT(jsi_files)];
static uint64_t reported_ticks, transfers;
static bool were_used;

static void welcome_new_files(void) {
    for (size_t i = 0; i < JSI_COUNT(jsi_files); i++)
        if (!is_seen[i] && JSI_ACQUIRE(jsi_files[i].is_ready))
            is_seen[i] = JSI_TRY_PUSH(seen, (file_seen){.file = &jsi_files[i]});
}

/* False for a file that has not been used since. */
static bool take_sums(file_seen *each, jsi_file_sums *since, bool consume) {
    bool any = false;
    for (size_t i = 0; i < JSI_FILE_SUM_WORDS; i++) {
        uint64_t total =
            JSI_LOAD(jsi_file_words(&each->file->sums[0])[i]) + JSI_LOAD(jsi_file_words(&each->file->sums[1])[i]);
        any |= (jsi_file_words(since)[i] = total - jsi_file_words(&each->written)[i]) != 0;
        if (consume) jsi_file_words(&each->written)[i] = total;
    }
    for (size_t i = 0; i < JSI_FILE_CALLS; i++)
        since->times_ns[i] = (uint64_t)((double)since->times_ns[i] * jsi_ns_per_tick());
    return any;
}

static void begin(void) {
    jsi_file_sums unused;
    welcome_new_files();
    JSI_EACH (each, seen) take_sums(each, &unused, true);
    reported_ticks = jsi_main_file_ticks();
}

static void close_epoch(jsi_epoch *epoch) {
    double length_ticks = (double)(epoch->end_ns - epoch->begin_ns) / jsi_ns_per_tick();
    uint64_t total_ticks = jsi_main_file_ticks(), added_ticks = jsi_minus_or_zero(total_ticks, reported_ticks), all = 0;
    epoch->metrics[JSI_IO_NS] = (uint64_t)(JSI_MIN((double)added_ticks, length_ticks) * jsi_ns_per_tick());
    reported_ticks = total_ticks;
    JSI_EACH (each, seen)
        for (const jsi_file_sums *sums = each->file->sums; sums < each->file->sums + JSI_COUNT(each->file->sums);
             sums++)
            all += JSI_LOAD(sums->counts[JSI_FILE_READ]) + JSI_LOAD(sums->counts[JSI_FILE_WRITE]);
    were_used = all != transfers;
    transfers = all;
}

static void summarise(jsi_buffer *out, uint64_t begin_ns, uint64_t end_ns, bool consume) {
    welcome_new_files();
    jsi_doubt_descriptors();
    JSI_EACH (each, seen) {
        jsi_file_use use = {.begin_ns = begin_ns, .end_ns = end_ns, .path = each->file->path, .mount = each->mount};
        if (!take_sums(each, &use.sums, consume)) continue;
        for (const file_seen *other = seen.items; !each->mount[0] && other < seen.items + seen.count; other++)
            if (other->file->device == each->file->device) memmove(each->mount, other->mount, sizeof each->mount);
        if (!each->mount[0] && each->file->device)
            jsi_describe_mount(each->file->device, each->file->path, each->mount, sizeof each->mount);
        jsi_write_file_use(out, &use);
    }
}

const jsi_extension jsi_files_extension = {.begin = begin, .close_epoch = close_epoch, .summarise = summarise};

bool jsi_files_were_used(void) { return were_used; }
