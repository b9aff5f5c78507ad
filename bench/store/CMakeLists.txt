add_executable(month month.c)
target_link_libraries(month PRIVATE jsi_aggregate)
set_target_properties(month PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
