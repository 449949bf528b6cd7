add_library(tenon_fake_rocm MODULE fake_runtime.cpp fake_libraries.c)
target_include_directories(tenon_fake_rocm PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(tenon_fake_rocm PRIVATE -O0 -Wno-unused-parameter)
set_target_properties(tenon_fake_rocm PROPERTIES OUTPUT_NAME fake_rocm
                      LIBRARY_OUTPUT_DIRECTORY ${TENON_TEST_DIR}/hip
                      C_VISIBILITY_PRESET default CXX_VISIBILITY_PRESET default)
tenon_export_only(tenon_fake_rocm "hip*; roctx*; _ZN13hipblaslt_ext*")
target_link_options(tenon_fake_rocm PRIVATE LINKER:-soname,libfake_rocm.so)

tenon_add_test(hip_test SOURCES capture_test.cpp driver_test.cpp matmul_test.cpp rocm_test.cpp
               LIBRARIES Tenon::ops tenon_plugin_testing tenon_portable_cases
               NEEDS tenon_hip tenon_host tenon_minimal tenon_opencl tenon_trace tenon_fake_rocm
               COST 30 LABELS sdk)

foreach(target tenon_fake_rocm hip_test)
  target_compile_definitions(${target} PRIVATE __HIP_PLATFORM_AMD__)
  target_include_directories(${target} SYSTEM PRIVATE ${TENON_HIP_INCLUDE_DIR})
endforeach()
