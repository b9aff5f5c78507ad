include(page/page.cmake)
set(commands
    ${page_sources}
    anomalies.c variance.c time_axis.c
    summary.c
    openmp/listing.c openmp/regions.c
    hotspots.c
    comm.c
    structure.c
    efficiency.c
    status.c
    memory.c
    diff.c
    scaling.c
)
jsi_layer(jsi_report SOURCES arguments.c csv.c invocation.c json.c listing.c progress.c text.c ${commands}
          USES jsi_aggregate)
jsi_program(jsireport SOURCES jsireport.c USES jsi_report)
jsi_program(jsiread SOURCES jsiread.c USES jsi_report)
