if(NOT TENON_BUILD_TESTS)
  return()
endif()

tenon_add_test(operators_test
  SOURCES attention_test.cpp copy_test.cpp fixture.cpp harness_test.cpp matmul_test.cpp
          normalization_test.cpp pointwise_test.cpp random_test.cpp reduction_test.cpp
          replay_test.cpp rows_test.cpp shapes_test.cpp
  LIBRARIES tenon_op_harness
  NEEDS tenon_host tenon_minimal
  COST 240 SHARDS 2
  # PoCL makes machine code for any block size when asked for a binary, and again for the size that
  # a launch has. This runs the former. The other tests on OpenCL run the latter.
  ENVIRONMENT POCL_WORK_GROUP_SPECIALIZATION=0)

# Which plugins a missing SDK leaves out is known only once their folders have been read.
function(tenon_operators_test_needs_drivers)
  foreach(plugin tenon_cuda tenon_opencl)
    if(TARGET ${plugin})
      add_dependencies(operators_test ${plugin})
      add_dependencies(contracts_test ${plugin})
    endif()
  endforeach()
endfunction()
cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR} CALL tenon_operators_test_needs_drivers)
