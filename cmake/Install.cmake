# The installed tree. It has the layout of the build tree, and can be moved: each file finds the
# others relative to itself.
add_custom_target(tenon_installed)  # Builds what is installed, and no more.

# tenon_install(TARGET [EXPORT_NAME])
function(tenon_install target)
  tenon_destination(${target} destination)
  file(RELATIVE_PATH libraries /${destination} /lib)
  # To make room for another path at installation, CMake would add empty entries to the one that it
  # builds with, and the dynamic linker takes those for the working directory.
  set_target_properties(${target} PROPERTIES INSTALL_RPATH $ORIGIN/${libraries}
                        BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
  if(ARGN)
    set_target_properties(${target} PROPERTIES EXPORT_NAME ${ARGN})
    set(export EXPORT Tenon)
  endif()
  add_dependencies(tenon_installed ${target})
  set(link NAMELINK_COMPONENT development)
  if(SKBUILD)  # A wheel would hold a second copy in place of the link.
    set(link NAMELINK_SKIP)
  endif()
  install(TARGETS ${target} ${export} DESTINATION ${destination} COMPONENT runtime LIBRARY ${link})
endfunction()

tenon_install(tenon core)
tenon_install(tenon_ops ops)
tenon_install(tenon_cli command)
foreach(target IN LISTS tenon_private_targets)
  tenon_install(${target})
endforeach()

set_target_properties(tenon_plugin_api PROPERTIES EXPORT_NAME plugin_api)
install(TARGETS tenon_plugin_api EXPORT Tenon INCLUDES DESTINATION include)
install(DIRECTORY plugin_api/include/ core/include/ ops/include/ plugins/sim/include/
        DESTINATION include COMPONENT development)

# The build tree is a package too.
include(CMakePackageConfigHelpers)
set(package lib/cmake/Tenon)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/${package}/TenonConfigVersion.cmake
                                 COMPATIBILITY SameMajorVersion)
foreach(file TenonConfig.cmake TenonPlugin.cmake)
  configure_file(cmake/${file} ${package}/${file} COPYONLY)
endforeach()
export(EXPORT Tenon NAMESPACE Tenon:: FILE ${package}/TenonTargets.cmake)
install(EXPORT Tenon NAMESPACE Tenon:: FILE TenonTargets.cmake DESTINATION ${package}
        COMPONENT development)
install(FILES cmake/TenonConfig.cmake cmake/TenonPlugin.cmake
              ${PROJECT_BINARY_DIR}/${package}/TenonConfigVersion.cmake
        DESTINATION ${package} COMPONENT development)

# tenon_install_pkg_config(NAME DESCRIPTION [REQUIRES name] [LIBRARY name])
function(tenon_install_pkg_config name description)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "REQUIRES;LIBRARY" "")
  set(requires "")
  set(libs "")
  if(arg_REQUIRES)
    set(requires "${arg_REQUIRES} = ${PROJECT_VERSION}")
  endif()
  if(arg_LIBRARY)
    set(libs "-L\${libdir} -l${arg_LIBRARY}")
  endif()
  configure_file(cmake/tenon.pc.in pkgconfig/${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/pkgconfig/${name}.pc DESTINATION lib/pkgconfig
          COMPONENT development)
endfunction()

tenon_install_pkg_config(tenon-plugin "The headers that a Tenon plugin includes")
tenon_install_pkg_config(tenon "Tenon's core: devices, streams, memory and kernels" LIBRARY tenon)
tenon_install_pkg_config(tenon-ops "Tenon's standard operators and fusion" LIBRARY tenon_ops
                         REQUIRES tenon)

if(SKBUILD)
  install(SCRIPT cmake/BundleLibraries.cmake)
  install(CODE [[tenon_bundle_libraries("${CMAKE_INSTALL_PREFIX}")]])
else()  # A wheel has the licences in its metadata.
  install(FILES LICENSE DESTINATION share/doc/tenon COMPONENT runtime)
  install(DIRECTORY licenses DESTINATION share/doc/tenon COMPONENT runtime)
  install(FILES CHANGELOG.md README.md DESTINATION share/doc/tenon COMPONENT development)
  install(DIRECTORY docs DESTINATION share/doc/tenon COMPONENT development
          FILES_MATCHING PATTERN *.md PATTERN *.svg PATTERN tests EXCLUDE)
endif()
