# Not tenon_add_plugin(), as it also exports its counts.
add_library(tenon_counter MODULE counter.c)
target_link_libraries(tenon_counter PRIVATE Tenon::plugin_api)
set_target_properties(tenon_counter PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${TENON_TEST_DIR}/contracts)

tenon_add_test(contracts_test
  SOURCES custom_test.cpp dependent_launch_test.cpp devices.cpp host_scalar_test.cpp
          joint_cast_test.cpp rows_test.cpp signature_test.cpp
  LIBRARIES Tenon::ops tenon_count_allocations ${CMAKE_DL_LIBS}
  NEEDS tenon_counter tenon_cuda tenon_host tenon_minimal tenon_opencl tenon_sim
  COST 15 ENVIRONMENT POCL_WORK_GROUP_SPECIALIZATION=0)

add_library(tenon_narrow MODULE narrow.c)
target_link_libraries(tenon_narrow PRIVATE Tenon::plugin_api)
set_target_properties(tenon_narrow PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${TENON_TEST_DIR}/contracts)

tenon_add_test(few_threads_test SOURCES narrow_test.cpp LIBRARIES Tenon::ops
  NEEDS tenon_cuda tenon_host tenon_narrow tenon_opencl
  COST 8 ENVIRONMENT POCL_WORK_GROUP_SPECIALIZATION=0)
