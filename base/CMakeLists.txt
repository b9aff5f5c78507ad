find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
jsi_layer(jsi_base SOURCES array.c clock.c error.c file_system.c folder.c hash.c linkage.c map.c options.c rank_set.c say.c text.c
          units.c USES m Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(jsi_base SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
