/* Decides which ranks are traced. Pure: every rank gets the same answer without talking. */
#pragma once

#include "settings/settings.h"

/* How many ranks are selected at one time. With `similar`, odd ranks join these later. */
uint32_t jsi_selected_count(const jsi_settings *settings, uint32_t rank_count);

/* `interval` numbers the window intervals, and matters only to `rotate`. */
bool jsi_rank_is_selected(const jsi_settings *settings, uint32_t rank, uint32_t rank_count, uint64_t interval);

/* Whether the policy draws anew in each interval. A list of ranks never does. */
bool jsi_selection_rotates(const jsi_settings *settings);

/* Adds the ranks selected in the first interval to `set`, and stops where it has `most_ranges`. False when memory is
 * short. */
bool jsi_first_selected_ranks(const jsi_settings *settings, uint32_t rank_count, size_t most_ranges, jsi_rank_set *set);
