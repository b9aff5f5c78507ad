include(page/page.cmake)
set(commands
    ${page_sources}
    anomalies.c variance.c time_axis.c
    summary.c
    openmp/listing.c openmp/regions.c
    hotspots.c
    comm.c
    structure.c
    efficiency.c waits.c
    status.c
    memory.c
    devices/kernels.c devices/listing.c
    diff.c
    scaling.c
    export/export.c export/folded.c export/graphml.c export/perfetto.c export/tables.c
)
jsi_layer(jsi_report SOURCES arguments.c csv.c invocation.c json.c listing.c output.c progress.c text.c ${commands}
          USES jsi_aggregate)
jsi_program(jsireport SOURCES jsireport.c USES jsi_report)
jsi_program(jsiread SOURCES jsiread.c USES jsi_report)

# Only OTF2's headers are built in. Its library is opened at run time, by the name that carries its major version.
pkg_check_modules(OTF2 otf2>=3.0)
if(OTF2_FOUND)
    find_library(OTF2_LIBRARY NAMES open-trace-format2 otf2 HINTS ${OTF2_LIBDIR})
endif()
if(OTF2_FOUND AND OTF2_LIBRARY MATCHES "\\.so$")
    file(REAL_PATH ${OTF2_LIBRARY} otf2_file)
    string(REGEX REPLACE "(\\.so\\.[0-9]+)[.0-9]*$" "\\1" otf2_file ${otf2_file})
    target_sources(jsi_report PRIVATE export/otf2.c export/otf2_definitions.c)
    target_include_directories(jsi_report SYSTEM PRIVATE ${OTF2_INCLUDE_DIRS})
    set_source_files_properties(export/otf2.c PROPERTIES COMPILE_DEFINITIONS JSI_OTF2_LIBRARY="${otf2_file}")
else()
    target_sources(jsi_report PRIVATE export/otf2_absent.c)
endif()
