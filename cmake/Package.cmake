# The .deb and the tarball that `make package` writes. Both hold the installed tree.
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_NAME tenon)
set(CPACK_PACKAGE_VENDOR "The Tenon project")
set(CPACK_PACKAGE_CONTACT "The Tenon project" CACHE STRING "The Maintainer field of the .deb")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "C ABI between frameworks and accelerators")
set(CPACK_PACKAGE_DESCRIPTION
"A vendor ships one plugin, a framework links one library, and neither is
rebuilt when the other changes. This package has the libraries, their
headers, the plugins, the tenon command and the manual.")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME tenon-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
# Whatever the builder's umask.
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/StagePackage.cmake)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# CPack can write this itself, but then warns of each plugin that it has no soname. It adds the
# scripts that run ldconfig either way.
file(CONFIGURE OUTPUT debian/shlibs CONTENT [[
libtenon @PROJECT_VERSION_MAJOR@ tenon (>= @PROJECT_VERSION@)
libtenon_ops @PROJECT_VERSION_MAJOR@ tenon (>= @PROJECT_VERSION@)
]])
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/debian/shlibs)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
# Plugins open these at run time, and do without them.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "ocl-icd-libopencl1, opencl-icd, libze1")

include(CPack)
