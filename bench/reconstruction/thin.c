/* thin: copies a run made with --full, keeping only the samples that jsirun would have taken with these options.
 *
 *     thin SEED RANKS WINDOW LOG NEW_LOG
 */
#include "base/map.h"
#include "format/reader.h"
#include "format/scan.h"
#include "format/writer.h"
#include "selector/ranks.h"
#include "selector/windows.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

typedef struct {
    jsi_given given[JSI_OPTION_COUNT];
    jsi_settings settings;
    jsi_chunk_header header;
    bool selected;
    jsi_codec codec;
    jsi_reader reader;
    jsi_buffer payload, thinned, packed;
    jsi_map sequences; /* the chunks written for each rank */
} thinner;

static void thin_names(thinner *self) {
    jsi_put_bytes(&self->thinned, self->payload.items, self->payload.count);
    const jsi_option_id changed[] = {JSI_OPTION_FULL, JSI_OPTION_RANKS, JSI_OPTION_WINDOW, JSI_OPTION_SEED};
    for (size_t i = 0; i < JSI_COUNT(changed); i++)
        jsi_write_attribute(&self->thinned, jsi_options[changed[i]].flag,
                            jsi_option_text(self->given, changed[i], false));
}

static void thin_summary(thinner *self) {
    jsi_reader_start(&self->reader, &self->payload, self->header.rank, JSI_WANT_ALL);
    for (const uint8_t *start = self->payload.items; jsi_reader_next(&self->reader); start = self->reader.in.at) {
        jsi_epoch *epoch = &self->reader.record.epoch;
        if (self->selected || self->reader.record.type != JSI_RECORD_EPOCH) {
            jsi_put_bytes(&self->thinned, start, (size_t)(self->reader.in.at - start));
            continue;
        }
        epoch->flags &= ~(uint32_t)JSI_EPOCH_SELECTED;
        epoch->metrics[JSI_SAMPLES] = epoch->metrics[JSI_EVENTS] = 0;
        jsi_write_epoch(&self->thinned, epoch);
    }
}

static void keep_samples_in(thinner *self, const jsi_window_record *whole, const jsi_window_record *part) {
    jsi_reader samples = {0};
    uint64_t previous_ns = 0;
    jsi_write_window(&self->thinned, part);
    jsi_reader_start(&samples, &self->payload, self->header.rank, JSI_WANT(WINDOW) | JSI_WANT(SAMPLE));
    for (const jsi_record *record; (record = jsi_reader_next(&samples));) {
        if (record->type != JSI_RECORD_SAMPLE || record->window.begin_ns != whole->begin_ns) continue;
        if (record->sample.time_ns < part->begin_ns || record->sample.time_ns >= part->end_ns) continue;
        jsi_write_sample(&self->thinned, &record->sample, previous_ns);
        previous_ns = record->sample.time_ns;
    }
    jsi_reader_free(&samples);
}

static void thin_detail(thinner *self) {
    uint64_t origin_ns = self->header.origin_unix_ns;
    jsi_reader_start(&self->reader, &self->payload, self->header.rank, JSI_WANT(WINDOW));
    for (const jsi_record *record; self->selected && (record = jsi_reader_next(&self->reader));) {
        jsi_window_record part = record->window;
        for (uint64_t now_ns = record->window.begin_ns; now_ns < record->window.end_ns; now_ns = part.end_ns) {
            jsi_window planned = jsi_window_at(&self->settings, origin_ns, origin_ns + now_ns);
            part.begin_ns = part.events_end_ns = JSI_MAX(planned.open_ns - origin_ns, now_ns);
            part.end_ns = JSI_MIN(planned.close_ns - origin_ns, record->window.end_ns);
            part.number = planned.interval + (planned.open_ns > origin_ns);
            part.chance = (double)(planned.close_ns - planned.open_ns) / (double)planned.stands_for_ns;
            if (part.begin_ns < part.end_ns) keep_samples_in(self, &record->window, &part);
        }
    }
}

static bool thin_chunk(thinner *self, FILE *out) {
    jsi_chunk_header *header = &self->header;
    self->selected = jsi_rank_is_selected(&self->settings, header->rank, header->rank_count, 0);
    jsi_buffer_clear(&self->thinned);
    jsi_buffer_clear(&self->packed);
    if (header->kind == JSI_CHUNK_NAMES) thin_names(self);
    if (header->kind == JSI_CHUNK_SUMMARY) thin_summary(self);
    if (header->kind == JSI_CHUNK_DETAIL) thin_detail(self);
    if (!self->thinned.count) return true;
    header->sequence = (uint32_t)jsi_map_get(&self->sequences, header->rank);
    return jsi_map_put(&self->sequences, header->rank, header->sequence + 1) &&
           jsi_chunk_pack(&self->codec, *header, &self->thinned, &self->packed) &&
           fwrite(self->packed.items, self->packed.count, 1, out) == 1;
}

static bool thin_log(thinner *self, jsi_scan *scan, FILE *out) {
    for (uint64_t stored_at; jsi_scan_next(scan, &self->header, &stored_at);) {
        const uint8_t *stored = jsi_scan_bytes(scan, stored_at, self->header.stored_bytes);
        if (!stored || !jsi_chunk_unpack(&self->codec, &self->header, stored, &self->payload) || !thin_chunk(self, out))
            return false;
    }
    return true;
}

int main(int argc, char **argv) {
    static thinner self;
    static jsi_scan scan;
    jsi_error error = {"usage: thin SEED RANKS WINDOW LOG NEW_LOG"};
    if (argc == 6) {
        self.given[JSI_OPTION_SEED] = (jsi_given){argv[1], "SEED"};
        self.given[JSI_OPTION_RANKS] = (jsi_given){argv[2], "RANKS"};
        self.given[JSI_OPTION_WINDOW] = (jsi_given){argv[3], "WINDOW"};
    }
    if (argc != 6 || !jsi_settings_parse(self.given, &self.settings, &error)) {
        fprintf(stderr, "%s\n", error.text);
        return 2;
    }
    scan.file = open(argv[4], O_RDONLY);
    scan.size_bytes = (uint64_t)lseek(scan.file, 0, SEEK_END);
    FILE *out = scan.file >= 0 ? fopen(argv[5], "wbe") : NULL;
    if (out && thin_log(&self, &scan, out) && fclose(out) == 0) return 0;
    fprintf(stderr, "thin: cannot copy %s to %s\n", argv[4], argv[5]);
    return 1;
}
