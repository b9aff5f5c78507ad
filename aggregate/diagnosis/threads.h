/* What --openmp adds to detection. Each thread goes through the same stages as a rank, with its barriers for MPI calls
 * and its team for peers. */
#pragma once

#include "aggregate/diagnosis/detect.h"

/* `episodes` are the rank's. Those that one thread accounts for become that thread's, which knows the symptom better:
 * the rank sees only that it waited. Episodes that only threads show are added. Overwrites `work`. */
void jsi_detect_in_threads(jsi_stream *stream, double min_loss_ns, jsi_episodes *episodes);
