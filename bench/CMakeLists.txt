add_subdirectory(synthetic)
add_subdirectory(accuracy)
