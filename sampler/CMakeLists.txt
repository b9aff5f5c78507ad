# The part that jsirun and the preloaded library need too.
jsi_layer(jsi_handover SOURCES system/perf_event.c USES jsi_selector)

pkg_check_modules(UNWIND REQUIRED IMPORTED_TARGET libunwind-generic)
file(GLOB sources CONFIGURE_DEPENDS extension.c recorder.c calls/*.c core/*.c files/*.c health/*.c helper/*.c
     libraries/*.c named/*.c output/*.c python/*.c stacks/*.c system/*.c unwind/*.c)
list(FILTER sources EXCLUDE REGEX "/(allocator|perf_event).c$")
add_library(jsi_sampler OBJECT ${sources})
target_link_libraries(jsi_sampler PUBLIC jsi_handover PkgConfig::UNWIND Threads::Threads rt ${CMAKE_DL_LIBS})
target_compile_options(jsi_sampler PRIVATE -fno-semantic-interposition)
# A thread may be cancelled in these, or throw through them.
set_source_files_properties(files/wrappers.c libraries/wrappers.c PROPERTIES COMPILE_OPTIONS -fasynchronous-unwind-tables)
# The probe's speed must not depend on the kind of build.
set_source_files_properties(system/probe.c PROPERTIES COMPILE_OPTIONS -O2)

# The recorder's libraries share an allocator of their own.
set(allocating malloc calloc realloc reallocarray aligned_alloc free qsort)
list(TRANSFORM allocating PREPEND LINKER:--wrap=)
jsi_plugin(jsi-sampler SOURCES core/allocator.c USES jsi_sampler)
target_link_options(jsi-sampler PUBLIC ${allocating})

jsi_program(jsi-gpu-monitor FOLDER ${JSI_LIBRARY_DIR} SOURCES health/monitor/main.c health/monitor/nvml.c
            USES jsi_handover ${CMAKE_DL_LIBS})

add_subdirectory(memory)
add_subdirectory(devices)
include(openmp/tool.cmake)
