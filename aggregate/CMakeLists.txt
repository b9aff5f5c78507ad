pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET GLOBAL libdw libelf)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET GLOBAL sqlite3)
# For __cxa_demangle. The versioned name is there even where no C++ compiler is.
find_library(CXX_RUNTIME NAMES libstdc++.so.6 stdc++ REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/transport_mpi.c$")
jsi_layer(jsi_aggregate SOURCES ${sources}
          USES jsi_abi jsi_selector PkgConfig::LIBDW PkgConfig::SQLITE ${CXX_RUNTIME} Threads::Threads ${CMAKE_DL_LIBS})
jsi_optimise(jsi_aggregate)

foreach(abi IN LISTS JSI_ABIS)
    jsi_plugin(jsi_report_${abi} SOURCES parallel/transport_mpi.c USES jsi_base jsi_abi_${abi})
    jsi_share_headers(jsi_report_${abi} PRIVATE)
endforeach()
