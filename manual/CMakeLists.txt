install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/jsi)
install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION share/doc/jsi OPTIONAL)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/doc/jsi RENAME copyright)
# These two are built into the binaries.
foreach(library zstd xxhash)
    install(FILES /usr/share/doc/lib${library}-dev/copyright DESTINATION share/doc/jsi RENAME copyright.${library} OPTIONAL)
endforeach()
if(JSI_D3_LICENCE)
    install(FILES ${JSI_D3_LICENCE} DESTINATION share/doc/jsi RENAME copyright.d3)
endif()

if(CMAKE_CROSSCOMPILING)
    message(STATUS "The man pages and the completion come from running the programs, so this build has none")
    return()
endif()
set(programs jsirun jsireport jsiread)
list(TRANSFORM programs PREPEND ${CMAKE_CURRENT_BINARY_DIR}/made/ OUTPUT_VARIABLE completions)
list(TRANSFORM completions APPEND .1 OUTPUT_VARIABLE man_pages)
add_custom_command(OUTPUT ${completions} ${man_pages} DEPENDS ${programs} generate.py completion.bash
                   COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/generate.py ${PROJECT_BINARY_DIR}/bin made
                   VERBATIM)
add_custom_target(manual ALL DEPENDS ${completions} ${man_pages})
install(FILES ${man_pages} DESTINATION share/man/man1)
install(FILES ${completions} DESTINATION share/bash-completion/completions)
