# An interpreter that was built without a sanitizer cannot load what was built with one.
if(TENON_SANITIZE)
  return()
endif()

add_subdirectory(python)
# The bridge is compiled when it is first used, so here it has only tests.
if(TENON_PYTHON AND EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/torch/CMakeLists.txt)
  add_subdirectory(torch)
endif()
