# Each top-level folder is a layer. A target sees a layer's headers only if it links that layer, so an #include
# against the direction of the dependencies does not compile.

# Makes `#include "<this folder>/x.h"` work in `target` and in what links it.
function(jsi_share_headers target scope)
    get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
    set(view ${PROJECT_BINARY_DIR}/include/${target})
    file(MAKE_DIRECTORY ${view})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/${folder} SYMBOLIC)
    target_include_directories(${target} ${scope} ${view})
endfunction()

# jsi_layer(target SOURCES files... USES targets...)
function(jsi_layer target)
    cmake_parse_arguments(LAYER "" "" "SOURCES;USES" ${ARGN})
    add_library(${target} STATIC ${LAYER_SOURCES})
    jsi_share_headers(${target} PUBLIC)
    target_link_libraries(${target} PUBLIC ${LAYER_USES})
endfunction()

# jsi_program(name [FOLDER folder] SOURCES files... USES targets...): a command, by default in bin/.
function(jsi_program name)
    cmake_parse_arguments(PROGRAM "" FOLDER "SOURCES;USES" FOLDER bin ${ARGN})
    add_executable(${name} ${PROGRAM_SOURCES})
    target_link_libraries(${name} PRIVATE ${PROGRAM_USES})
    target_link_options(${name} PRIVATE LINKER:--as-needed) # the compiler may be MPI's wrapper
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${PROGRAM_FOLDER}
                                             INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS ${name} RUNTIME DESTINATION ${PROGRAM_FOLDER})
endfunction()

# jsi_plugin(name SOURCES files... USES targets...): lib/jsi/lib<name>.so, opened at run time by its path. It exports
# only what is marked JSI_EXPORT, and binds at load, since lazy binding would run the loader in a signal handler.
function(jsi_plugin name)
    cmake_parse_arguments(PLUGIN "" "" "SOURCES;USES" ${ARGN})
    add_library(${name} SHARED ${PLUGIN_SOURCES})
    target_link_libraries(${name} PRIVATE ${PLUGIN_USES})
    target_link_options(${name} PRIVATE LINKER:-z,now LINKER:--as-needed LINKER:--gc-sections)
    set_target_properties(${name} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS ${name} LIBRARY DESTINATION ${JSI_LIBRARY_DIR})
endfunction()

# For the layers that read measurements, whose time goes in arithmetic. Results stay the same.
function(jsi_optimise target)
    target_compile_options(${target} PRIVATE -fno-math-errno -fno-trapping-math $<$<NOT:$<CONFIG:Debug>>:-O3>)
endfunction()
