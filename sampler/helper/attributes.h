/* What a measurement says of the process that made it. Nothing else of its environment is recorded. */
#pragma once

#include "base/bytes.h"
#include "format/records.h"
#include "sampler/system/cgroup.h"
#include "settings/settings.h"

void jsi_describe_options(const jsi_given given[JSI_OPTION_COUNT], jsi_buffer *out);

/* `mpi` is null for a serial program. */
void jsi_describe_process(const char *mpi, const jsi_cgroup *cgroup, jsi_buffer *out);

/* The libraries that start threads, for a rank that has turned out to have some. */
void jsi_describe_runtimes(jsi_buffer *out);

/* The job's one line on stderr, which rank 0 prints. */
void jsi_announce_run(const char *folder, const char *verb);

/* At the end of a serial recording, if it was of a launcher. */
void jsi_note_unmeasured_children(void);
