set(made ${CMAKE_CURRENT_BINARY_DIR})
function(jsi_generate script)
    list(TRANSFORM ARGN PREPEND ${made}/)
    add_custom_command(OUTPUT ${ARGN} DEPENDS ${script} generate.py table.py functions.txt VERBATIM
                       COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
    set(generated ${generated} ${ARGN} PARENT_SCOPE)
endfunction()

jsi_generate(generate.py functions.c functions.h)
jsi_generate(overflow_layer.py overflow_layer.c)
jsi_generate(path_layer.py path_layer.c)
add_custom_target(jsi_wrapper_sources DEPENDS ${generated})

foreach(abi IN LISTS JSI_ABIS)
    jsi_plugin(jsi-${abi} SOURCES ${generated} call.c collectives.c comms.c fatal.c freed.c life.c lock.c messages.c
                        requests.c path/collectives.c path/layer.c path/handshake.c path/messages.c path/steps.c
                        USES jsi-sampler jsi_handover jsi_abi_${abi})
    add_dependencies(jsi-${abi} jsi_wrapper_sources)
    jsi_share_headers(jsi-${abi} PRIVATE)
    target_include_directories(jsi-${abi} PRIVATE ${made})
    # What GCC hoists out of a wrapper's branches, or packs into vectors, ends up spilled around the real call.
    target_compile_options(jsi-${abi} PRIVATE -fno-plt -fno-stack-protector -fno-tree-slp-vectorize
                           "$<$<C_COMPILER_ID:GNU>:-fno-code-hoisting;-fno-tree-pre;--param=builtin-expect-probability=99>")
endforeach()
# An argument that is needed only if a poll succeeds is cheaper on the stack than in a register that must be saved.
# The last option saves the pushes and pops around a call with more than six arguments.
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    set_source_files_properties(${made}/functions.c PROPERTIES COMPILE_OPTIONS
                                "-ffixed-r13;-ffixed-r14;-ffixed-r15;-maccumulate-outgoing-args")
endif()

# What the preloaded library needs to know of the wrappers.
jsi_generate(symbols.py symbols.c)
jsi_layer(jsi_mpi_symbols SOURCES ${made}/symbols.c)
