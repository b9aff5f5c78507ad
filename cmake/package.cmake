# `cpack` makes a tarball that works wherever it is unpacked, and where dpkg's tools are installed a .deb.
set(CPACK_GENERATOR TGZ)
find_program(JSI_SHLIBDEPS dpkg-shlibdeps)
if(JSI_SHLIBDEPS)
    list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_CONTACT "The JSI authors")
set(CPACK_PACKAGE_VENDOR "The JSI authors")
set(CPACK_PACKAGE_FILE_NAME jsi-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION "Keeps summaries of every rank and traces a few, without rebuilding the program.
Reports say which rank slowed the job, when, in which code, why, and what it cost.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
# The dependencies are read from the binaries. Only what is opened by name at run time is listed here.
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "openmpi-bin | mpich, libomp5, papi-tools, bash-completion")
include(CPack)
