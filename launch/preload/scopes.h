/* Finds the definitions that calls would have reached without this library, which stands first in the loader's search.
 * One name may have several: Python, for one, loads each extension in a scope of its own, with its own MPI or a serial
 * stand-in for one. All of these take the loader's lock. */
#pragma once

#include "base/basics.h"

/* Call it once, before the program can open a library. */
void jsi_note_first_modules(void);

/* Whether a definition is in a module that was loaded with the program, and so holds for every caller. */
bool jsi_came_with_program(const void *definition);

/* What `name` means in the scope of a loaded library. `found_in`, if given, gets that library, which stays open. */
void *jsi_find_through(const char *path, const char *name, void **found_in);

/* The same for the library that holds `caller`. As that stays open, an answer other than null holds for good. */
void *jsi_find_in_scope_of(const void *caller, const char *name);

/* What `name` means to the code at `caller`. After a tail call that is not the code that chose the name, so the last
 * resort is any definition: one that `is_likely`, if that is given, or else the newest. */
void *jsi_find_definition(const char *name, const void *caller, bool (*is_likely)(const void *definition),
                          void **found_in);

/* Grows whenever a library is loaded or unloaded. */
uint64_t jsi_loader_changes(void);

/* Points the MPI calls of each library that has a scope of its own at what `target_for` gives for the definition in
 * that scope, unless that is null. Where that is enough for this call of `name`, only the caller's library is bound.
 * Returns whether all were bound, for the first time since the loader changed anything. */
bool jsi_bind_local_scopes(const char *name, const void *caller,
                           void *(*target_for)(const char *name, void *definition));

/* Keeps a library of the tool, by the name under which it was loaded, from calling the program's functions. */
void jsi_bind_past_program(const char *path);
