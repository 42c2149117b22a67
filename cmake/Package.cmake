# `cpack` in the build's folder makes a .deb for the release of Debian or Ubuntu that it runs on.
install(FILES LICENSE DESTINATION share/doc/lockstep RENAME copyright)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Lockstep authors" CACHE STRING "The package's maintainer, as NAME <ADDRESS>")
set(CPACK_PACKAGE_DESCRIPTION "\
Lockstep reads a training or inference job's profiler traces, one for every
rank, and says which rank or collective slowed or hung it, and at what cost.")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/PackageModes.cmake)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "openssl, prometheus, slurm-client")
# Neither is linked, so the scan for libraries misses them.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "mpi-default-bin")
if(LOCKSTEP_XGBOOST)
  string(APPEND CPACK_DEBIAN_PACKAGE_RECOMMENDS ", libxgboost0")
endif()
include(CPack)
