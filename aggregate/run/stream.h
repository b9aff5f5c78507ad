/* One rank's records, as a map reads them: first the summaries, then the detail, each type in order. Their times are
 * the job's, and lie between the rank's start and end. Only what is in the span in scope is given: an epoch or a
 * traffic record that straddles its edge is cut, with its sums in proportion. */
#pragma once

#include "aggregate/run/job.h"
#include "aggregate/run/names.h"

typedef struct {
    uint64_t from_ns, until_ns;
} jsi_span;

typedef struct jsi_stream {
    const jsi_job *job;
    const jsi_rank *rank;
    unsigned thread; /* below the workers' `threads`, for working memory that a pass keeps per thread */

    /* The rest belongs to the core. */
    uint64_t visits; /* how often it has been opened, or its span changed */
    uint64_t from_ns, until_ns;
    uint32_t wanted, passed; /* record types, and those of which one has begun after the span */
    bool in_detail, in_chunk, window_in_span, names_read;
    uint32_t next_chunk, remarked_flags;
    jsi_table *remarks;
    jsi_chunk_loader loader, names_loader;
    jsi_reader reader, names_reader;
    jsi_names names;

    /* Passes that share a reading decode the rank's epochs once. */
    bool keeps_epochs, has_epochs, replays_epochs;
    JSI_ARRAY(jsi_epoch) kept_epochs;
    JSI_ARRAY(jsi_edge_sum) kept_edges;
    size_t next_epoch, next_edge;
    uint32_t last_chunk, last_epoch_chunk; /* from 1 */
    jsi_record replayed;
} jsi_stream;

/* The next record of a type that the pass wants, valid until the next call, or null at the end. For samples, events
 * and edge counters, `record->window` is their window, cut to the span. The texts of competitors and notes are as
 * stored. */
const jsi_record *jsi_stream_next(jsi_stream *stream);

/* Starts over, with other types if need be. `wanted` has JSI_WANT bits; names are not among the records. */
void jsi_stream_rewind(jsi_stream *stream, uint32_t wanted);

/* Leaves out what is before a moment, until it is called again, and starts over. */
void jsi_stream_start_at(jsi_stream *stream, uint64_t from_ns);

/* The rank's names are read when one of these is first called, and last until the map returns. Texts are safe to
 * print. A site whose record is lost has the function JSI_UNKNOWN_NAME. */
jsi_site jsi_stream_site(jsi_stream *stream, uint32_t site);
const char *jsi_stream_attribute(jsi_stream *stream, const char *key); /* null where there is none */
uint32_t jsi_stream_cpu_count(jsi_stream *stream);                     /* that the rank may run on; 0 where unknown */
jsi_names *jsi_stream_names(jsi_stream *stream);

/* Keys that are the same on all ranks for the same code or text, and under which the catalog then has it. */
uint64_t jsi_stream_site_key(jsi_stream *stream, uint32_t site);
uint64_t jsi_stream_path_key(jsi_stream *stream, uint32_t path);
uint64_t jsi_stream_text_key(jsi_stream *stream, const char *text); /* makes it safe to print */
/* The catalog has the edge's two sites, under their own keys. */
uint64_t jsi_stream_edge_key(jsi_stream *stream, const jsi_edge_sum *edge);

/* Adds a warning to the report, once for all the ranks that give the same. */
void jsi_stream_remark(jsi_stream *stream, jsi_warning_kind kind);

/* For the engine. */
void jsi_stream_init(jsi_stream *stream, const jsi_job *job, unsigned thread);
void jsi_stream_open(jsi_stream *stream, const jsi_job *job, const jsi_rank *rank, jsi_span span, bool is_shared);
void jsi_stream_free(jsi_stream *stream);
