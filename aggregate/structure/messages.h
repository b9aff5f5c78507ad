/* The messages of each call in a loop tree, in a form that ranks which do the same have in common. */
#pragma once

#include "aggregate/run/result.h"

/* Every value is `first` plus a multiple of `stride`, and at most `last`. A single value has the stride 0. */
typedef struct {
    int64_t first, last, stride;
} jsi_progression;

/* What one rank exchanged with one peer at one node. */
typedef struct {
    int64_t direction;     /* a jsi_direction */
    uint64_t communicator; /* 0 where there are several */
    uint64_t count, bytes;
    jsi_progression tags, sizes;
} jsi_exchange;

typedef struct {
    uint64_t key, tree;
    uint32_t node, rank;
    int32_t peer;
    uint32_t is_fixed; /* all ranks with this shape have this one peer here */
    jsi_exchange exchange;
} jsi_exchange_row;

/* Each of its ranks has this exchange with each of the peers. */
typedef struct {
    jsi_rank_set ranks;
    bool is_relative;
    jsi_progression peers; /* offsets modulo the number of ranks; or else one rank, or JSI_ANY_PEER and its kin */
    jsi_exchange exchange;
} jsi_message_pattern;

typedef JSI_ARRAY(jsi_message_pattern) jsi_message_patterns;

jsi_table jsi_exchange_table(void);
void jsi_count_message(jsi_table *exchanges, uint32_t rank, uint32_t node, const jsi_message *message);

/* Sets `is_fixed` among the rows that have the same tree. */
void jsi_find_fixed_peers(jsi_table *exchanges);

/* A rank's signature is the sum of these over its rows. Counts and sizes are no part of it: windows cut ranks apart. */
uint64_t jsi_peer_signature(const jsi_job *job, const jsi_exchange_row *row);

/* Of some rows of one node, which it reorders. */
jsi_message_patterns jsi_find_patterns(const jsi_job *job, jsi_exchange_row *rows, size_t count);
