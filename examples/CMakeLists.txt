add_subdirectory(acme)  # Its sources are installed.
if(NOT TENON_BUILD_EXAMPLES AND NOT TENON_BUILD_TESTS AND NOT TENON_BUILD_BENCHMARKS)
  return()
endif()

add_subdirectory(minimal_plugin)
add_subdirectory(gpt2)
add_subdirectory(hello)
add_subdirectory(linking)
add_subdirectory(user_kernel)
