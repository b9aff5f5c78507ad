# With fuzzer-no-link among JSI_SANITIZE these are libFuzzer programs, for tests/fuzz/run. In any other build they
# replay the inputs under kept/.
function(jsi_fuzzer name layer)
    add_executable(fuzz_${name} ${name}.c)
    target_link_libraries(fuzz_${name} PRIVATE ${layer})
    if(JSI_SANITIZE MATCHES "fuzzer")
        target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
        return()
    endif()
    target_sources(fuzz_${name} PRIVATE replay.c)
    add_dependencies(unit_tests fuzz_${name})
    file(GLOB kept CONFIGURE_DEPENDS kept/${name}/*)
    add_test(NAME unit.fuzz_${name} COMMAND fuzz_${name} ${kept})
    set_tests_properties(unit.fuzz_${name} PROPERTIES LABELS unit TIMEOUT 300)
endfunction()

jsi_fuzzer(measurement jsi_report)
jsi_fuzzer(jsirun_options jsi_launch)
jsi_fuzzer(jsireport_options jsi_report)

add_executable(fuzz_seed seed.c)
target_link_libraries(fuzz_seed PRIVATE jsi_format)
