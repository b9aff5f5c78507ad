/* The third stage's other half: ranks that were slow from start to end, which their own past cannot show. */
#pragma once

#include "aggregate/diagnosis/detect.h"

void jsi_detect_persistent(const jsi_attributed *rank, const jsi_detection *how, jsi_episodes *episodes);

/* An episode over the main loop of a rank or thread, with its metrics and no excess yet. */
jsi_episode jsi_main_loop_episode(const jsi_attributed *rank);

/* Gives such an episode its symptom. */
void jsi_set_excess(jsi_episode *episode, jsi_symptom symptom, double baseline_ns, double excess_ns);
