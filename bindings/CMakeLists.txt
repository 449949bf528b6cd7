# An interpreter that was built without a sanitizer cannot load what was built with one.
if(TENON_SANITIZE)
  return()
endif()

add_subdirectory(python)
# The bridge is compiled when it is first used, so here it has only tests.
if(TENON_BUILD_TESTS)
  add_subdirectory(torch)
endif()
