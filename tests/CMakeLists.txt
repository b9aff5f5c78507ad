pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

add_custom_target(unit_tests)

# jsi_unit_test(name USES targets...): the cmocka program unit/<name>.c
function(jsi_unit_test name)
    cmake_parse_arguments(TEST "" "" "USES" ${ARGN})
    add_executable(test_${name} ${PROJECT_SOURCE_DIR}/tests/unit/${name}.c)
    target_link_libraries(test_${name} PRIVATE PkgConfig::CMOCKA ${TEST_USES})
    add_dependencies(unit_tests test_${name})
    add_test(NAME unit.${name} COMMAND test_${name})
    set_tests_properties(unit.${name} PROPERTIES LABELS unit TIMEOUT 300)
endfunction()

add_subdirectory(unit)
add_subdirectory(fuzz)

# One test for each file in integration/. They run the built programs, so a sanitized build leaves them out.
if(NOT JSI_SANITIZE)
    find_program(JSI_PYTEST NAMES pytest-3 pytest REQUIRED)
    file(GLOB suites CONFIGURE_DEPENDS integration/test_*.py)
    foreach(suite IN LISTS suites)
        get_filename_component(name ${suite} NAME_WE)
        string(REPLACE "test_" "integration." name ${name})
        add_test(NAME ${name} COMMAND ${JSI_PYTEST} -q -rs -p no:cacheprovider ${suite})
        set_tests_properties(${name} PROPERTIES LABELS integration TIMEOUT 900
                                                ENVIRONMENT "JSI_BUILD=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1")
    endforeach()
endif()
