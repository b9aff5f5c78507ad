#include "sampler/named/collector.h"

#include "base/map.h"
#include "format/regions.h"
#include "sampler/calls/edges.h"
#include "sampler/calls/regions.h"
#include "sampler/core/notes.h"
#include "sampler/core/process.h"
#include "sampler/named/regions.h"

#define EACH_THREAD(thread)                                                                                            \
    for (size_t place = 0; place < JSI_MAX_REGION_THREADS; place++)                                                    \
        for (const jsi_region_thread *(thread) = JSI_ACQUIRE(jsi_region_threads[place]); (thread); (thread) = NULL)

typedef struct {
    uint64_t count, ticks, main_ticks;
} sums;

/* Of a region, or of the calls at a site. */
typedef struct {
    uint32_t region, site;
    bool is_open;
    sums total, written;
} row;

static JSI_ARRAY(row) rows;
static jsi_map positions;
static uint32_t paths[JSI_COUNT(jsi_named_regions)];
static uint32_t named_count;
static bool has_paths;

static bool are_used(void) { return JSI_ACQUIRE(jsi_region_threads[0]); }

static row *row_for(uint32_t region, uint32_t site) {
    static row unkept;
    uint64_t key = (uint64_t)region << 32 | site, position = jsi_map_get(&positions, key);
    if (!position && JSI_TRY_PUSH(rows, (row){.region = region, .site = site}) &&
        jsi_map_put(&positions, key, rows.count))
        position = rows.count;
    return position ? &rows.items[position - 1] : &unkept;
}

static void add(sums *into, uint64_t count, uint64_t ticks) { into->count += count, into->ticks += ticks; }

static void add_thread(const jsi_region_thread *thread) {
    for (uint32_t region = 1; region < JSI_COUNT(thread->sums); region++) {
        uint64_t clock = JSI_LOAD(thread->sums[region].clock), is_open = clock & 1;
        if (!clock) continue;
        uint64_t ticks = (clock + (is_open ? 2 * jsi_measured_ticks(jsi_ticks()) : 0)) / 2;
        row *own = row_for(region, 0);
        add(&own->total, JSI_LOAD(thread->sums[region].count), ticks);
        if (JSI_LOAD(thread->id) == jsi_self.main_thread) own->total.main_ticks = ticks, own->is_open = is_open;
    }
    for (size_t i = 0; i < JSI_COUNT(thread->calls.rows); i++) {
        uint32_t key = JSI_LOAD(thread->calls.rows[i].key);
        if ((uint16_t)key)
            add(&row_for(key >> 16, (uint16_t)key)->total, JSI_LOAD(thread->calls.rows[i].count),
                JSI_LOAD(thread->calls.rows[i].ticks));
    }
}

static void take_totals(void) {
    JSI_EACH (each, rows) each->total = (sums){0};
    EACH_THREAD(thread) add_thread(thread);
    for (size_t i = 0, count = jsi_edge_count(); i < count; i++) {
        const jsi_edge *edge = jsi_edge_at(i);
        add(&row_for(0, edge->places[JSI_IN_CALL].site)->total, JSI_LOAD(edge->call.count), JSI_LOAD(edge->call.ticks));
    }
}

/* Needs the names' lock. */
static uint32_t path_of(uint32_t region) {
    static jsi_frames frames = {.whole = true};
    if (!region || paths[region]) return paths[region];
    frames.depth = 0;
    for (uint32_t at = region; at && frames.depth < JSI_MAX_DEPTH; at = jsi_named_regions[at].parent) {
        if (!JSI_ACQUIRE(jsi_named_regions[at].is_ready)) return 0;
        frames.frames[frames.depth++] =
            (jsi_raw_frame){.module = jsi_name_script_function(JSI_REGION_FILE, jsi_named_regions[at].name)};
    }
    has_paths = true;
    return paths[region] = jsi_name_path(&frames);
}

static void begin(void) {
    if (has_paths) memset(paths, 0, sizeof paths);
    named_count = 0;
    if (!are_used()) return;
    take_totals();
    /* The entry into a region that is still open belongs to this recording. */
    JSI_EACH (each, rows) each->written = each->total, each->written.count -= each->is_open && each->total.count;
}

static void note_troubles(void) {
    if (JSI_LOAD(jsi_region_trouble.is_unbalanced))
        jsi_take_note(0,
                      "named regions did not begin and end in pairs, or lay over %d deep, so some of their counts and "
                      "times may be wrong",
                      JSI_MAX_REGION_DEPTH);
    if (JSI_LOAD(jsi_region_trouble.has_too_many_names))
        jsi_take_note(0, "regions had too many names; later ones are taken together, with # for their numbers or as "
                         "(other regions)");
    if (JSI_LOAD(jsi_region_trouble.has_too_many_threads))
        jsi_take_note(0, "named regions were recorded on only %d threads at a time", JSI_MAX_REGION_THREADS);
    EACH_THREAD(thread)
    if (JSI_LOAD(thread->calls.is_full))
        jsi_take_note(0, "the table of calls by named region filled up, so regions' time in MPI is too low");
}

/* Names are given here, so that they are saved before the records that use them. */
static void close_epoch(jsi_epoch *epoch) {
    (void)epoch;
    if (!are_used()) return;
    note_troubles();
    if (named_count == JSI_LOAD(jsi_named_region_count)) return;
    named_count = JSI_LOAD(jsi_named_region_count);
    jsi_names_lock();
    for (uint32_t region = 1; region < JSI_COUNT(paths); region++)
        if (JSI_LOAD(jsi_named_regions[region].key) && !path_of(region)) named_count = 0;
    jsi_names_unlock();
}

static uint64_t ns_between(uint64_t before, uint64_t after) {
    return (uint64_t)((double)jsi_minus_or_zero(after, before) * jsi_ns_per_tick());
}

static void summarise(jsi_buffer *out, uint64_t begin_ns, uint64_t end_ns, bool consume) {
    if (!are_used()) return;
    take_totals();
    JSI_EACH (each, rows) {
        jsi_region_use use = {begin_ns,
                              end_ns,
                              paths[each->region],
                              each->site,
                              jsi_minus_or_zero(each->total.count, each->written.count),
                              ns_between(each->written.ticks, each->total.ticks),
                              ns_between(each->written.main_ticks, each->total.main_ticks),
                              each->is_open};
        if ((each->region && !use.region) || (!use.count && !use.time_ns)) continue;
        jsi_write_region_use(out, &use);
        if (consume) each->written = each->total;
    }
}

static uint32_t region_at(const jsi_region_thread *thread, uint64_t ticks) {
    uint64_t changes = JSI_ACQUIRE(thread->changes), wanted = ticks << JSI_REGION_BITS;
    for (uint64_t back = 1; back <= JSI_MIN(changes, JSI_REGION_HISTORY); back++) {
        uint64_t change = JSI_LOAD(thread->history[(changes - back) % JSI_REGION_HISTORY]);
        if ((int64_t)(wanted - change) >= 0) return change % (1 << JSI_REGION_BITS);
    }
    /* Short regions have pushed that moment out, and those around them are still open. */
    for (uint32_t depth = JSI_MIN(JSI_ACQUIRE(thread->depth), JSI_MAX_REGION_DEPTH); depth--;)
        if (JSI_LOAD(thread->open[depth].began_ticks) <= ticks) return JSI_LOAD(thread->open[depth].region);
    return 0;
}

/* A thread outside all regions of its own, such as an OpenMP worker, works for the main one. */
static void revise_sample(pid_t id, jsi_sample *sample, jsi_frames *frames) {
    (void)frames;
    if (!are_used()) return;
    jsi_clock_reading now = jsi_read_clocks();
    uint64_t ticks = now.ticks - (uint64_t)((double)jsi_minus_or_zero(now.ns, jsi_self.origin_ns + sample->time_ns) /
                                            jsi_ns_per_tick());
    uint32_t own = 0, of_main = 0;
    EACH_THREAD(thread) {
        if (id && JSI_LOAD(thread->id) == id)
            own = region_at(thread, ticks);
        else if (JSI_LOAD(thread->id) == jsi_self.main_thread)
            of_main = region_at(thread, ticks);
    }
    sample->region = path_of(own ? own : of_main);
}

/* One region may well be open around MPI_Finalize, but not twice. */
static void end(void) {
    EACH_THREAD(thread)
    for (uint32_t i = 0, depth = JSI_MIN(JSI_ACQUIRE(thread->depth), JSI_MAX_REGION_DEPTH); i < depth; i++)
        for (uint32_t j = 0; j < i; j++)
            if (strcmp(jsi_named_regions[JSI_LOAD(thread->open[i].region)].name,
                       jsi_named_regions[JSI_LOAD(thread->open[j].region)].name) == 0)
                JSI_STORE(jsi_region_trouble.is_unbalanced, true);
    note_troubles();
}

const jsi_extension jsi_named_regions_extension = {
    .begin = begin, .close_epoch = close_epoch, .summarise = summarise, .revise_sample = revise_sample, .end = end};
