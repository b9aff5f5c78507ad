/* Detection of calls that are slow for the queues that they search. A backlog may be there from the start or grow
 * steadily, so this needs no baseline: it holds the calls against what such a search takes. */
#pragma once

#include "aggregate/diagnosis/detect.h"

/* Appends at most one episode, and uses up the slow transfers that it accounts for. */
void jsi_detect_backlog(jsi_attributed *rank, const jsi_detection *how, jsi_episodes *episodes);
