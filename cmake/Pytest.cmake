# Python's tests under CTest.

# tenon_add_pytest(NAME TESTS path... [PYTHON interpreter] [NEEDS target...] [LABELS label...]
#                  [COST seconds] [ENVIRONMENT name=value...])
# Runs pytest on the package in the build tree, with the plugin tests/support/pytest_tenon.py. TESTS may
# hold pytest's options too. Building the target NAME builds the package and NEEDS.
function(tenon_add_pytest name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "PYTHON;COST" "TESTS;NEEDS;LABELS;ENVIRONMENT")
  if(NOT arg_PYTHON)
    set(arg_PYTHON ${TENON_PYTHON})
  endif()
  add_custom_target(${name})
  tenon_add_needs(${name} tenon_python ${arg_NEEDS})
  if(NOT EXISTS ${arg_PYTHON})
    tenon_add_skipped_test(${name} "there is no ${arg_PYTHON}, which `make sdks` installs")
    return()
  endif()
  add_test(NAME ${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
           COMMAND ${arg_PYTHON} -m pytest -q -p pytest_tenon -p no:cacheprovider ${arg_TESTS})
  list(APPEND arg_ENVIRONMENT TENON_BUILD_ROOT=${PROJECT_BINARY_DIR}
       PYTHONPATH=${PROJECT_BINARY_DIR}/python:${PROJECT_SOURCE_DIR}/tests/support)
  set_tests_properties(${name} PROPERTIES LABELS "${arg_LABELS}" ENVIRONMENT "${arg_ENVIRONMENT}"
                       TIMEOUT 1200)
  if(arg_COST)
    set_tests_properties(${name} PROPERTIES COST ${arg_COST})
  endif()
endfunction()
