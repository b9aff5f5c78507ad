# The static zstd where there is one: inside a job, a shared one could be, or displace, the program's own version.
find_path(ZSTD_INCLUDE_DIR zstd.h REQUIRED)
find_library(ZSTD_LIBRARY NAMES libzstd.a zstd REQUIRED)
jsi_layer(jsi_format SOURCES chunk.c communicators.c critical_path.c devices.c epochs.c event_writer.c events.c files.c heap.c
          libraries.c locks.c openmp.c reader.c regions.c scan.c writer.c
          USES jsi_base ${ZSTD_LIBRARY})
target_include_directories(jsi_format SYSTEM PRIVATE ${ZSTD_INCLUDE_DIR})
target_link_options(jsi_format INTERFACE
                    "$<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,SHARED_LIBRARY>:LINKER:--exclude-libs,libzstd.a>")
set_source_files_properties(chunk.c PROPERTIES COMPILE_OPTIONS -ffunction-sections)
jsi_optimise(jsi_format)
