# The kinds of target that the project builds.

# Each target is compiled as one unit. Most of a file's time, in the compiler and in clang-tidy, goes
# to headers that its neighbours share, and the core's hot path is inlined across its files. So the
# files of a target may not reuse a private name. One that must stand alone sets
# SKIP_UNITY_BUILD_INCLUSION.
set(CMAKE_UNITY_BUILD ${TENON_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

include(${CMAKE_CURRENT_LIST_DIR}/TenonPlugin.cmake)

# Makes a public library libNAME.so.MAJOR, which exports what the version script lists. That name is
# the file itself, so that it also loads from a wheel or a copy that keeps no links. It is never
# unloaded: threads and thread-local objects may outlive any handle.
function(tenon_version_library target script)
  cmake_path(ABSOLUTE_PATH script)
  set_target_properties(${target} PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}
                        LINK_DEPENDS ${script})
  target_link_options(${target} PRIVATE LINKER:--version-script=${script} LINKER:-z,nodelete
                      LINKER:--no-undefined,--no-undefined-version)
endfunction()

# tenon_add_needs(TARGET need...)
# Makes building TARGET build these too, but for the driver plugins that a missing SDK leaves out.
# Which those are is known only once every folder has been read.
function(tenon_add_needs)
  cmake_language(EVAL CODE
    "cmake_language(DEFER DIRECTORY [=[${PROJECT_SOURCE_DIR}]=] CALL tenon_resolve_needs ${ARGV})")
endfunction()

function(tenon_resolve_needs target)
  foreach(need IN LISTS ARGN)
    if(TARGET ${need} OR NOT need MATCHES "^tenon_(cuda|hip|level_zero|opencl)$")
      add_dependencies(${target} ${need})
    endif()
  endforeach()
endfunction()

# tenon_add_test(NAME SOURCES file... [LIBRARIES target...] [NEEDS target...] [LABELS label...]
#                [COST seconds] [SHARDS count] [ENVIRONMENT name=value...])
# Builds a GoogleTest program in tests/, and registers it with CTest. NEEDS names what it loads at
# run time. It must find those relative to itself, so that it also runs from the GPU bundle.
# COST is roughly how long it takes with cold caches, so that the longest start first. SHARDS deals
# its tests out to that many processes, which CTest knows as NAME, NAME.1, NAME.2 and so on.
function(tenon_add_test name)
  if(NOT TENON_BUILD_TESTS)
    return()
  endif()
  cmake_parse_arguments(arg "" "COST;SHARDS" "SOURCES;LIBRARIES;NEEDS;LABELS;ENVIRONMENT" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE tenon_testing ${arg_LIBRARIES})
  # Tests are slow to optimize and gain nothing by it.
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${TENON_TEST_DIR})
  tenon_add_needs(${name} ${arg_NEEDS})
  if(NOT arg_SHARDS)
    set(arg_SHARDS 1)
  endif()
  math(EXPR last "${arg_SHARDS} - 1")
  foreach(shard RANGE ${last})
    set(test ${name})
    if(shard GREATER 0)
      string(APPEND test .${shard})
    endif()
    set(environment ${arg_ENVIRONMENT})
    # GCC 12's sanitizer misreads a plugin's thread-local block if that starts 16 bytes into a page,
    # and its search for leaks then crashes. It finds those blocks without this interceptor too.
    if(TENON_SANITIZE)
      list(APPEND environment ASAN_OPTIONS=intercept_tls_get_addr=0)
    endif()
    if(last GREATER 0)
      list(APPEND environment GTEST_TOTAL_SHARDS=${arg_SHARDS} GTEST_SHARD_INDEX=${shard})
    endif()
    add_test(NAME ${test} COMMAND ${name})
    set_tests_properties(${test} PROPERTIES LABELS "${arg_LABELS}" ENVIRONMENT "${environment}"
                         TIMEOUT 1200)
    if(arg_COST)
      math(EXPR cost "${arg_COST} / ${arg_SHARDS}")
      set_tests_properties(${test} PROPERTIES COST ${cost})
    endif()
  endforeach()
endfunction()

# Reports a test as skipped, in the words that tools/scripts/run-tests.sh reads.
function(tenon_add_skipped_test name reason)
  if(TENON_BUILD_TESTS)
    add_test(NAME ${name}
             COMMAND printf "%s: Skipped\\n%s\\n[  SKIPPED ] %s (0 ms)\\n" ${name} ${reason} ${name})
  endif()
endfunction()

# Says why a plugin is not built: now, and in place of its tests.
function(tenon_leave_out_plugin name reason)
  message(STATUS "Leaving out the ${name} plugin: ${reason}")
  tenon_add_skipped_test(${name}_tests "the ${name} plugin was not built: ${reason}")
endfunction()
