# The part that jsirun and the preloaded library need too.
jsi_layer(jsi_handover SOURCES output/launcher.c system/perf_event.c USES jsi_selector)

pkg_check_modules(UNWIND REQUIRED IMPORTED_TARGET libunwind-generic)
add_library(jsi_sampler OBJECT
    attributes.c detail.c extension.c groups.c helper.c notes.c path_clock.c process.c recorder.c regions.c state.c
    calls/crowd.c calls/edges.c calls/marks.c calls/peers.c calls/tally.c calls/timing.c calls/trace.c
    output/courier.c output/host_files.c output/host_writer.c output/journal.c output/outbox.c
    python/callers.c python/interpreter.c
    stacks/cpu_timer.c stacks/perf_ring.c stacks/sampling.c
    system/counters.c system/probe.c system/rivals.c system/signals.c system/usage.c
    unwind/here.c unwind/names.c unwind/rules.c unwind/unwind.c)
target_link_libraries(jsi_sampler PUBLIC jsi_handover PkgConfig::UNWIND Threads::Threads rt ${CMAKE_DL_LIBS})
target_compile_options(jsi_sampler PRIVATE -fno-semantic-interposition)
# The probe's speed must not depend on the kind of build.
set_source_files_properties(system/probe.c PROPERTIES COMPILE_OPTIONS -O2)

jsi_plugin(jsi-sampler USES jsi_sampler)

add_subdirectory(memory)
add_subdirectory(devices)
include(openmp/tool.cmake)
