# An interpreter that was built without a sanitizer cannot load what was built with one.
if(TENON_SANITIZE)
  return()
endif()

add_subdirectory(python)
set(TENON_PYTHON ${TENON_PYTHON} PARENT_SCOPE)  # For the manual's tests.
# The bridge is compiled when it is first used, so here it has only tests.
if(TENON_BUILD_TESTS)
  add_subdirectory(torch)
endif()
