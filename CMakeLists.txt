cmake_minimum_required(VERSION 3.20)
project(jsi VERSION 0.1.0 LANGUAGES C ASM DESCRIPTION "An always-on profiler for MPI jobs")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "The kind of build" FORCE)
endif()
option(JSI_STRICT "Treat warnings as errors" OFF)
option(JSI_TESTS "Build the tests and benchmarks" OFF)
set(JSI_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE JSI_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow $<$<BOOL:${JSI_STRICT}>:-Werror>)
if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_LESS 11)
    add_compile_options(-Wno-missing-field-initializers) # it is given for designated initialisers too
endif()
if(JSI_SANITIZE)
    add_compile_options(-fsanitize=${JSI_SANITIZE} -fno-sanitize-recover=all)
    add_link_options(-fsanitize=${JSI_SANITIZE})
endif()

# The build tree has the shape of an installation, where programs find their libraries at ../lib/jsi.
set(JSI_LIBRARY_DIR lib/jsi)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${JSI_LIBRARY_DIR})
add_compile_definitions(JSI_LIBRARY_DIR="${JSI_LIBRARY_DIR}")

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(Python3 3.8 REQUIRED COMPONENTS Interpreter)
include(cmake/layers.cmake)

add_subdirectory(base)
add_subdirectory(abi)
add_subdirectory(format)
add_subdirectory(settings)
add_subdirectory(selector)

add_subdirectory(sampler)
add_subdirectory(pmpi)
add_subdirectory(launch)

add_subdirectory(aggregate)
add_subdirectory(report)

add_custom_target(jsi_no_cycles ALL COMMAND ${Python3_EXECUTABLE} -B cmake/cycles.py . base abi format settings selector
                  sampler pmpi launch aggregate report WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} VERBATIM)

# What programs use to name their regions, and to read measurements.
file(GLOB_RECURSE interfaces CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} include/* python/*.py python/*.typed)
foreach(file IN LISTS interfaces)
    string(REGEX REPLACE "^python" ${JSI_LIBRARY_DIR}/python place ${file})
    get_filename_component(folder ${place} DIRECTORY)
    configure_file(${file} ${place} COPYONLY)
    install(FILES ${file} DESTINATION ${folder})
endforeach()

# What a site needs.
foreach(file jsi.conf task-prolog modulefiles/jsi)
    configure_file(share/${file} share/jsi/${file} COPYONLY)
endforeach()
install(DIRECTORY share/ DESTINATION share/jsi USE_SOURCE_PERMISSIONS)

add_subdirectory(manual)
include(cmake/package.cmake)

if(JSI_TESTS)
    enable_testing()
    add_subdirectory(bench)
    add_subdirectory(tests)
endif()
