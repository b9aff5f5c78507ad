/* Parts of the recorder that add their records to its epochs, windows and files. The optional ones, such as OpenMP,
 * memory and devices, each live in a library that is loaded only when asked for. */
#pragma once

#include "base/bytes.h"
#include "sampler/unwind/names.h"

#include <sys/types.h>

/* All are called on the helper, and any may be null. */
typedef struct {
    /* A recording begins, and what came before is to be forgotten, names included. A process that calls MPI_Init has
     * two recordings: a provisional one, and then the rank's. An extension that is added late gets this call late. */
    void (*begin)(void);
    /* May add edges and metrics. What the extension has cost the program's threads goes into JSI_TOOL_NS. */
    void (*close_epoch)(jsi_epoch *epoch);
    /* Appends summary records for the span since the last call with `consume`. Without `consume` they go into a tail.
     */
    void (*summarise)(jsi_buffer *out, uint64_t begin_ns, uint64_t end_ns, bool consume);
    /* A window with samples opens, in which events may cost `allowance_ns`; or it closes, and that is 0. */
    void (*trace)(double allowance_ns);
    /* Appends detail records for the open window. Returns what they cost the program's threads, for the budget. */
    double (*drain)(jsi_buffer *out);
    /* May change a sample of thread `id` before its frames are named. The names' lock is held. */
    void (*revise_sample)(pid_t id, jsi_sample *sample, jsi_frames *frames);
    /* The recording is about to take its last records, or has been withdrawn. */
    void (*end)(void);
    /* The one that is called on a thread of the program: in MPI_Finalize, before `end`. */
    void (*finalizing)(void);
} jsi_extension;

/* From any thread, at any time. The extension must stay valid. */
JSI_EXPORT void jsi_add_extension(const jsi_extension *extension);

/* For the helper: each calls the member of that name in all extensions. */
void jsi_extensions_begin(void);
void jsi_extensions_close_epoch(jsi_epoch *epoch);
void jsi_extensions_summarise(jsi_buffer *out, uint64_t begin_ns, uint64_t end_ns, bool consume);
void jsi_extensions_trace(double allowance_ns);
double jsi_extensions_drain(jsi_buffer *out);
void jsi_extensions_revise_sample(pid_t id, jsi_sample *sample, jsi_frames *frames);
void jsi_extensions_end(void);
void jsi_extensions_finalizing(void);

/* Begins those that were added since the last time. */
void jsi_extensions_welcome(void);
