/* Names regions of a program for JSI. It needs no library, and does nothing unless the program runs under jsirun.
 *
 *     jsi_region_begin("solve");
 *     ...
 *     jsi_region_end("solve");
 *
 * Regions nest, and each ends on the thread on which it began. The name is copied. */
#ifndef JSI_H
#define JSI_H

#ifdef __cplusplus
extern "C" {
#endif

typedef void jsi_region_function(const char *name);

#if defined(__x86_64__) && !defined(__PIC__)
/* The linker would otherwise settle for good that a function which it does not find is absent. */
#define JSI_FIND_FUNCTION(name, into) __asm__(".weak " #name "\n\tmovq " #name "@GOTPCREL(%%rip), %0" : "=r"(into))
#else
__attribute__((weak, visibility("default"))) extern jsi_region_function jsi_region_begin_v1, jsi_region_end_v1;
#define JSI_FIND_FUNCTION(name, into) ((into) = (name))
#endif

static __inline__ void jsi_region_begin(const char *name) {
    jsi_region_function *begin;
    JSI_FIND_FUNCTION(jsi_region_begin_v1, begin);
    if (begin) begin(name);
}

static __inline__ void jsi_region_end(const char *name) {
    jsi_region_function *end;
    JSI_FIND_FUNCTION(jsi_region_end_v1, end);
    if (end) end(name);
}

#undef JSI_FIND_FUNCTION

#ifdef __cplusplus
}
#endif

#endif
