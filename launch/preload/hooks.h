/* A hook stands for one function of one library. The library's own symbol is made to name a stub, so whatever finds the
 * function from then on, be it the loader or dlsym, finds the stub; and nothing finds a name that it would not have. */
#pragma once

#define JSI_MAX_HOOKS 4096
#define JSI_STUB_BYTES 16

#ifndef __ASSEMBLER__
#include "base/linkage.h"

typedef enum {
    JSI_HOOK_MPI,     /* leads to the wrapper */
    JSI_HOOK_BINDING, /* a Fortran entry, which hides the program's return address from the wrapper */
    JSI_HOOK_TOOL,    /* an entry of another PMPI tool, which does so too */
    JSI_HOOK_BENEATH, /* a PMPI_ function that such a tool calls, for the program or for itself */
} jsi_hook_kind;

typedef struct {
    void *original;
    const void *mpi; /* an address in the MPI library that the function is, or leads to */
    const char *name;
    uint16_t function;
    bool is_recorded;
    jsi_hook_kind kind;
} jsi_hook;

#pragma GCC visibility push(hidden)

extern jsi_hook jsi_hooks[JSI_MAX_HOOKS];

/* The rest of this block is shared with stubs.S. Stub N jumps to target N, with N in a register. */
extern void *jsi_targets[JSI_MAX_HOOKS];
extern char jsi_stubs[JSI_MAX_HOOKS][JSI_STUB_BYTES];
/* A target that goes on to where jsi_route says. */
extern char jsi_ask_route[];
void *jsi_route(uint32_t index, uintptr_t return_address, uintptr_t first_argument);
/* A target that leaves the return address at this offset in the thread's storage, and goes on to the original. */
extern char jsi_note_caller[];
extern intptr_t jsi_caller_offset;
char *jsi_thread_pointer(void);

#pragma GCC visibility pop

bool jsi_has_hooks(void);

/* The hook whose stub is at `address`, or null. */
const jsi_hook *jsi_hook_at(const void *address);

/* What the library exported under this name before any hook, or null. */
void *jsi_original(const jsi_linkage *library, const char *name);

/* These two need dl_iterate_phdr's lock. The first ignores a symbol that is null, no function or hooked already. The
 * second points what the loader has bound to the newly hooked functions at their stubs. */
void jsi_add_hook(jsi_linkage *library, Elf64_Sym *symbol, jsi_hook hook);
void jsi_rebind_to_hooks(void);
#endif
