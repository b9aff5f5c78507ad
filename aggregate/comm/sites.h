/* The part of `comm` that judges call sites. */
#pragma once

#include "aggregate/account/account.h"
#include "aggregate/symbols/symbols.h"

typedef struct {
    jsi_site_name site;
    jsi_call_kind kind;
    const char *caller; /* the program's next function out, which tells apart sites that share a line */
    bool shared;
    uint64_t rank_count, count;
    int64_t bytes;
    double time_ns, wait_ns, share, wait_share, calls_per_s, bytes_per_call;
    double bare_share; /* if all calls were as quick as on the quickest rank, which holds no waiting for a late one */
    int64_t longest_rank;
    double longest_ns;
    bool long_waits, high_share, high_volume, high_rate;
    /* The frames, from the inside out, at which its path leaves those of other sites that have the same name. */
    JSI_ARRAY(const jsi_frame *) forks;
} jsi_comm_site;

typedef struct {
    const char *kind; /* such as `collective` */
    uint64_t count;
    int64_t bytes;
    double time_ns;
} jsi_volume;

typedef enum {
    JSI_COMM_POLLING,
    JSI_COMM_WAITING,
    JSI_COMM_TINY_MESSAGES,
    JSI_COMM_SMALL_FILE_ACCESSES,
    JSI_COMM_SMALL_COLLECTIVES,
    JSI_COMM_VOLUME,
} jsi_comm_problem;

typedef struct {
    jsi_comm_problem problem;
    const jsi_comm_site *site;
    bool all_ranks; /* were read, so a late one is among them */
} jsi_comm_advice;

typedef struct {
    double mpi_share;
    JSI_ARRAY(jsi_comm_site) sites;
    JSI_ARRAY(jsi_volume) volumes;
    JSI_ARRAY(jsi_comm_advice) advice;
} jsi_comm_sites;

jsi_comm_sites jsi_judge_sites(const jsi_job *job, const jsi_account *account);
