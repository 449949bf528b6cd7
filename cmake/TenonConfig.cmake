# find_package(Tenon) gives these targets, and the functions of TenonPlugin.cmake.
#   Tenon::plugin_api  the headers that a plugin includes
#   Tenon::core        libtenon.so
#   Tenon::ops         libtenon_ops.so, and the core with it
#   Tenon::command     the `tenon` command

# Where /lib is a link to /usr/lib, CMake may come here through it, and there is no /include.
get_filename_component(_tenon_targets ${CMAKE_CURRENT_LIST_DIR}/TenonTargets.cmake REALPATH)
include(${_tenon_targets})
unset(_tenon_targets)
include(${CMAKE_CURRENT_LIST_DIR}/TenonPlugin.cmake)
