pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET GLOBAL jansson)
pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET GLOBAL libdw libelf)
# For __cxa_demangle. The versioned name is there even where no C++ compiler is.
find_library(CXX_RUNTIME NAMES libstdc++.so.6 stdc++ REQUIRED)

set(core
    allocate.c binary.c catalog.c clocks.c engine.c folder.c graph.c index.c job.c launcher.c names.c packing.c
    parcels.c result.c shuffle.c sites.c source.c statistics.c stream.c survey.c symbols.c table.c team.c totals.c warnings.c)
set(diagnosis
    anomalies.c bursts.c code.c core.c cost.c episodes.c excess.c findings.c history.c peers.c phases.c picture.c
    placement.c profile.c standing.c usual.c variance.c words.c)
list(TRANSFORM diagnosis PREPEND diagnosis/)
set(waits
    busiest.c calls.c clues.c coverage.c efficiency.c ends.c findings.c ledger.c matching.c replay.c skew.c sums.c
    traced.c untraced.c waits.c)
list(TRANSFORM waits PREPEND waits/)
set(export causality.c dependencies.c items.c timeline.c)
list(TRANSFORM export PREPEND export/)
set(analyses
    ${diagnosis}
    summary.c
    openmp/constructs.c openmp/hybrid.c openmp/records.c openmp/regions.c openmp/slow_threads.c openmp/tracks.c
    map/call_tree.c map/flames.c map/map.c map/windows.c
    followed_path.c
    hotspots.c estimate.c groups.c
    comm.c comm_sites.c
    structure.c flow.c
    ${waits} ${export} scratch.c sorter.c
    status.c snapshot.c suspects.c
    diff.c scaling.c costs.c
    devices/blame.c devices/kernels.c devices/launches.c devices/operations.c devices/speeds.c devices/tracks.c
    memory/allocations.c memory/resident.c
)
jsi_layer(jsi_aggregate SOURCES ${core} ${analyses}
          USES jsi_selector PkgConfig::JANSSON PkgConfig::LIBDW ${CXX_RUNTIME} Threads::Threads ${CMAKE_DL_LIBS})

foreach(mpi IN LISTS JSI_MPIS)
    jsi_plugin(jsi_report_${mpi} SOURCES transport_mpi.c USES jsi_base mpi::${mpi})
    jsi_share_headers(jsi_report_${mpi} PRIVATE)
endforeach()
