/* Signal handlers that the program cannot see. They stand only where the program has left the default action, and the
 * preloaded sigaction and signal show that default in their place. */
#pragma once

#include "base/basics.h"

#include <signal.h>

typedef void jsi_signal_handler(int number, siginfo_t *about, void *context);

/* Has `handler` stand in whenever the signal's action is the default, and says whether it stands now. `stop_sending`,
 * if given, is called just before the program sets an action of its own, and must be safe in a signal handler. */
bool jsi_signal_borrow(int number, jsi_signal_handler *handler, void (*stop_sending)(void));

/* For the moment in which the helper starts to have a borrowed signal sent: the program's call to take it waits until
 * the helper lets go. False, with nothing held, if the program has it or is taking it. */
bool jsi_signal_hold(int number);
void jsi_signal_let_go(int number);

/* Has `last_words` called before any signal ends the process in the default way. It must be safe in a handler. */
void jsi_signals_watch_endings(void (*last_words)(int number));

/* What the program's calls to sigaction come to, on their way to `next`. Safe in a signal handler. */
int jsi_signal_action(__typeof__(sigaction) *next, int number, const struct sigaction *action,
                      struct sigaction *previous);
