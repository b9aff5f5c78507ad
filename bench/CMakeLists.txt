add_subdirectory(synthetic)
add_subdirectory(accuracy)
add_subdirectory(reconstruction)
