add_subdirectory(synthetic)
add_subdirectory(accuracy)
add_subdirectory(reconstruction)
add_subdirectory(memory)
