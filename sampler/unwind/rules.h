/* How to get from a frame to its caller, learnt from libunwind once per instruction address. Applying a rule needs
 * only a copy of the stack, so nothing is ever unwound in a signal handler. */
#pragma once

#include "base/linkage.h"

typedef enum { JSI_BASE_NONE, JSI_BASE_SP, JSI_BASE_FP, JSI_BASE_LINK, JSI_BASE_CALLER_SP, JSI_BASES } jsi_base;

/* A register plus an offset, or the word at that address. */
typedef struct {
    int32_t offset;
    uint8_t base;
    bool loads;
} jsi_recipe;

typedef enum { JSI_FRAME_UNKNOWN, JSI_FRAME_PLAIN, JSI_FRAME_SIGNAL, JSI_FRAME_OUTERMOST } jsi_frame_kind;

typedef struct {
    jsi_frame_kind kind;
    jsi_recipe sp, ip, fp; /* the caller's */
    uint32_t into_function_bytes;
} jsi_rule;

/* The program's thread calls this first, since libunwind's use of the C library's malloc would give ours an arena. */
void jsi_rules_allocate(void);
/* libunwind opens a pipe when first used, so the helper, which has its own descriptors, must call this next. */
bool jsi_rules_prepare(void);

/* Call it from dl_iterate_phdr, which keeps `module` loaded, and from one thread at a time. */
jsi_rule jsi_rule_learn(const struct dl_phdr_info *module, uintptr_t address);
