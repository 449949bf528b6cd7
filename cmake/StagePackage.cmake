# CPack runs this on the tree that it is about to pack.
set(prefix ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX})
if(CPACK_GENERATOR STREQUAL "DEB")
  file(WRITE ${prefix}/share/doc/tenon/copyright
       "Tenon is under the Apache License 2.0: see /usr/share/common-licenses/Apache-2.0.\n"
       "/usr/share/doc/tenon/licenses has the notices of the third-party code in its binaries.\n")
  file(CHMOD ${prefix}/share/doc/tenon/copyright
       PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
else()  # Nothing will install an archive's dependencies.
  include(${CMAKE_CURRENT_LIST_DIR}/BundleLibraries.cmake)
  tenon_bundle_libraries(${prefix})
endif()
