tenon_add_test(opencl_test SOURCES opencl_test.cpp
               LIBRARIES Tenon::core tenon_opencl_driver tenon_plugin_testing
               NEEDS tenon_opencl tenon_minimal)

if(NOT EXISTS ${TENON_OPENCL_INCLUDE_DIR}/CL/cl_layer.h)
  tenon_add_skipped_test(opencl_vendors_test "its layer needs CL/cl_layer.h")
  return()
endif()

add_library(tenon_opencl_disguise MODULE disguise.cpp)
target_include_directories(tenon_opencl_disguise SYSTEM PRIVATE ${TENON_OPENCL_INCLUDE_DIR})
target_compile_options(tenon_opencl_disguise PRIVATE -O0)
set_target_properties(tenon_opencl_disguise PROPERTIES OUTPUT_NAME disguise
                      LIBRARY_OUTPUT_DIRECTORY ${TENON_TEST_DIR}/opencl
                      CXX_VISIBILITY_PRESET default)
tenon_export_only(tenon_opencl_disguise "cl*; nvml*")

tenon_add_test(opencl_vendors_test SOURCES vendors_test.cpp
               LIBRARIES Tenon::ops tenon_plugin_testing
               NEEDS tenon_opencl tenon_host tenon_opencl_disguise LABELS cpu COST 15)
