add_executable(malloc_cost malloc_cost.c)
target_link_libraries(malloc_cost PRIVATE jsi_base ${CMAKE_DL_LIBS})
