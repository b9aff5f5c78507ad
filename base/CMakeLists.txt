find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
jsi_layer(jsi_base SOURCES array.c clock.c error.c hash.c linkage.c map.c rank_set.c text.c units.c USES m)
target_include_directories(jsi_base SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
