# The installed tree and its CMake package. It has the layout of the build tree, and can be moved:
# each file finds the others relative to itself.
add_executable(Tenon::command ALIAS tenon_cli)
if(NOT TENON_INSTALL)
  return()
endif()

# Lists what is built into lib/tenon: the plugins, and the programs that Tenon starts.
function(tenon_list_private_targets folder result)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    tenon_destination(${target} destination)
    if(destination MATCHES "^lib/tenon(/|$)")
      list(APPEND ${result} ${target})
    endif()
  endforeach()
  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    tenon_list_private_targets(${child} ${result})
  endforeach()
  return(PROPAGATE ${result})
endfunction()

# The folder of a program or shared library, relative to the build tree.
function(tenon_destination target result)
  get_target_property(type ${target} TYPE)
  set(${result} "")
  if(type STREQUAL EXECUTABLE)
    get_target_property(${result} ${target} RUNTIME_OUTPUT_DIRECTORY)
  elseif(type MATCHES "^(SHARED|MODULE)_LIBRARY$")
    get_target_property(${result} ${target} LIBRARY_OUTPUT_DIRECTORY)
  endif()
  cmake_path(RELATIVE_PATH ${result} BASE_DIRECTORY ${PROJECT_BINARY_DIR})
  return(PROPAGATE ${result})
endfunction()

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
tenon_list_private_targets(${PROJECT_SOURCE_DIR} tenon_private_targets)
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
