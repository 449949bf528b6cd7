tenon_add_test(fusion_test
  SOURCES call_test.cpp definition_test.cpp expression_test.cpp faults_test.cpp matmul_test.cpp
          random_graph_test.cpp respelling_test.cpp run_test.cpp size_test.cpp support.cpp
  LIBRARIES Tenon::ops tenon_count_allocations
  NEEDS tenon_cuda tenon_host tenon_minimal tenon_opencl tenon_sim tenon_validate
  COST 40
  ENVIRONMENT POCL_WORK_GROUP_SPECIALIZATION=0)

# The calls that a fusion makes, on any of the host's threads, must not look like a user's mistakes.
if(TARGET fusion_test)
  add_test(NAME fusion_test.validated
           COMMAND fusion_test --gtest_filter=Expressions.*/host_0:Expressions.*/minimal_0:Calls.*/host_0)
  set_tests_properties(fusion_test.validated PROPERTIES ENVIRONMENT TENON_PATCHES=validate)
endif()
