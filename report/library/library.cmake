# The reader library, with what pkg-config and find_package need. Both find it from where their files lie.
file(GLOB library_sources CONFIGURE_DEPENDS library/*.c)
add_library(jsi-read SHARED ${library_sources})
target_link_libraries(jsi-read PRIVATE jsi_report)
target_include_directories(jsi-read PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_link_options(jsi-read PRIVATE LINKER:--as-needed LINKER:--gc-sections LINKER:--exclude-libs,ALL)
set_target_properties(jsi-read PROPERTIES SOVERSION 1 EXPORT_NAME read INSTALL_RPATH_USE_LINK_PATH ON
                                          LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
install(TARGETS jsi-read EXPORT jsi LIBRARY DESTINATION lib)
install(EXPORT jsi NAMESPACE jsi:: FILE jsiConfig.cmake DESTINATION lib/cmake/jsi)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(jsiConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/jsiConfigVersion.cmake DESTINATION lib/cmake/jsi)
configure_file(library/jsi-read.pc.in ${PROJECT_BINARY_DIR}/lib/pkgconfig/jsi-read.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/lib/pkgconfig/jsi-read.pc DESTINATION lib/pkgconfig)
