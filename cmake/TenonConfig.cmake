# find_package(Tenon) gives these targets, and the functions of TenonPlugin.cmake.
#   Tenon::plugin_api  the headers that a plugin includes
#   Tenon::core        libtenon.so
#   Tenon::ops         libtenon_ops.so, and the core with it
#   Tenon::command     the `tenon` command
include(${CMAKE_CURRENT_LIST_DIR}/TenonTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/TenonPlugin.cmake)
