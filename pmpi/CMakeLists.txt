set(generator ${CMAKE_CURRENT_SOURCE_DIR}/generate.py ${CMAKE_CURRENT_SOURCE_DIR}/table.py
              ${CMAKE_CURRENT_SOURCE_DIR}/functions.txt)
set(generate ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/generate.py)
file(CONFIGURE OUTPUT header.c CONTENT "#include <mpi.h>\n")

foreach(mpi IN LISTS JSI_MPIS)
    set(made ${CMAKE_CURRENT_BINARY_DIR}/${mpi})
    file(MAKE_DIRECTORY ${made})
    get_target_property(includes mpi::${mpi} INTERFACE_INCLUDE_DIRECTORIES)
    if(NOT includes)
        set(includes "")
    endif()
    list(TRANSFORM includes PREPEND -I)
    execute_process(COMMAND ${CMAKE_C_COMPILER} ${includes} -E -P header.c -o ${made}/mpi.new
                    WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} COMMAND_ERROR_IS_FATAL ANY)
    configure_file(${made}/mpi.new ${made}/mpi.i COPYONLY)
    list(APPEND headers ${made}/mpi.i)

    add_custom_command(OUTPUT ${made}/functions.c ${made}/functions.h DEPENDS ${generator} ${made}/mpi.i
                       COMMAND ${generate} wrappers ${made}/functions.c ${made}/functions.h ${made}/mpi.i VERBATIM)
    foreach(layer overflow_layer path_layer)
        add_custom_command(OUTPUT ${made}/${layer}.c DEPENDS ${generator} ${layer}.py ${made}/mpi.i
                           COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/${layer}.py ${made}/${layer}.c
                                   ${made}/mpi.i VERBATIM)
    endforeach()
    jsi_plugin(jsi-${mpi} SOURCES ${made}/functions.c call.c collectives.c comms.c freed.c life.c messages.c requests.c
               ${made}/overflow_layer.c
               ${made}/path_layer.c path/collectives.c path/layer.c path/handshake.c path/messages.c path/steps.c
               USES jsi-sampler jsi_handover mpi::${mpi})
    jsi_share_headers(jsi-${mpi} PRIVATE)
    target_include_directories(jsi-${mpi} PRIVATE ${made})
    # What GCC hoists out of a wrapper's branches, or packs into vectors, ends up spilled around the real call.
    target_compile_options(jsi-${mpi} PRIVATE -fno-plt -fno-stack-protector -fno-tree-slp-vectorize
                           "$<$<C_COMPILER_ID:GNU>:-fno-code-hoisting;-fno-tree-pre;--param=builtin-expect-probability=99>")
    # An argument that is needed only if a poll succeeds is cheaper on the stack than in a register that must be saved.
    # The last option saves the pushes and pops around a call with more than six arguments.
    if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
        set_source_files_properties(${made}/functions.c PROPERTIES COMPILE_OPTIONS
                                    "-ffixed-r13;-ffixed-r14;-ffixed-r15;-maccumulate-outgoing-args")
    endif()
endforeach()

# What the preloaded library needs to know of the wrappers: their names, and how to connect them.
set(entries ${CMAKE_CURRENT_BINARY_DIR}/entries/entries.h)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/entries)
add_custom_command(OUTPUT ${entries} DEPENDS ${generator} ${headers}
                   COMMAND ${generate} entries ${entries} ${headers} VERBATIM)
add_library(jsi_entries INTERFACE ${entries})
jsi_share_headers(jsi_entries INTERFACE)
target_include_directories(jsi_entries INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/entries)
