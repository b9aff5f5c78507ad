# Preloaded into every process, and so without the recorder, which it reaches through hooks.
jsi_plugin(jsi-malloc SOURCES intercept.c operators.c USES jsi_handover ${CMAKE_DL_LIBS})
target_compile_options(jsi-malloc PRIVATE -fno-builtin -fexceptions)

jsi_layer(jsi_heap_blocks SOURCES blocks.c USES jsi_handover)
jsi_plugin(jsi-memory SOURCES recorder.c modules.c USES jsi-sampler jsi_heap_blocks Threads::Threads ${CMAKE_DL_LIBS})
