add_subdirectory(synthetic)
