add_library(jsi_synthetic STATIC by_hand.c calls.c job.c machine.c rank.c)
target_link_libraries(jsi_synthetic PUBLIC jsi_selector Threads::Threads)
jsi_share_headers(jsi_synthetic PUBLIC)
# Samples point at functions of the running program, so tests can check names and lines in any kind of build.
target_compile_options(jsi_synthetic PUBLIC -g)

add_executable(synthesize main.c)
target_link_libraries(synthesize PRIVATE jsi_synthetic)
add_executable(unpack unpack.c)
target_link_libraries(unpack PRIVATE jsi_aggregate)
set_target_properties(synthesize unpack PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
