tenon_add_test(fusion_test
  SOURCES definition_test.cpp expression_test.cpp matmul_test.cpp random_graph_test.cpp
          respelling_test.cpp run_test.cpp size_test.cpp support.cpp
  LIBRARIES Tenon::ops tenon_count_allocations
  NEEDS tenon_host tenon_minimal tenon_sim tenon_validate
  COST 40
  ENVIRONMENT POCL_WORK_GROUP_SPECIALIZATION=0)

# The calls that a fusion makes, on any of the host's threads, must not look like a user's mistakes.
if(TARGET fusion_test)
  add_test(NAME fusion_test.validated
           COMMAND fusion_test --gtest_filter=Expressions.*/host_0:Expressions.*/minimal_0)
  set_tests_properties(fusion_test.validated PROPERTIES ENVIRONMENT TENON_PATCHES=validate)
endif()

# Which plugins a missing SDK leaves out is known only once their folders have been read.
function(tenon_fusion_test_needs_drivers)
  foreach(plugin tenon_cuda tenon_opencl)
    if(TARGET fusion_test AND TARGET ${plugin})
      add_dependencies(fusion_test ${plugin})
    endif()
  endforeach()
endfunction()
cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR} CALL tenon_fusion_test_needs_drivers)
