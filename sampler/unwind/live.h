/* The stack as it is now, for frames that lie beyond a sample's copy. Outer frames seldom change in the milliseconds
 * since then, but the unwinder must make sure. Needs the names' lock. */
#pragma once

#include "base/basics.h"

/* 0 where nothing is mapped. Words are remembered until jsi_forget_live_words. */
uintptr_t jsi_live_word(uintptr_t address);
void jsi_forget_live_words(void);

/* Whether the same callers have lain above a frame in enough lots in a row. Where callers take turns, the one that is
 * there now says nothing of the one at the time of the sample. Both are keys of the caller's making. */
bool jsi_callers_are_steady(uint64_t frame, uint64_t callers);

/* Where the instruction before `return_address` went, through a linkage table too. 0 if it is no direct call. */
uintptr_t jsi_called_from(uintptr_t return_address);
