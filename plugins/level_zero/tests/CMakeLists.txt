if(NOT TARGET tenon_opencl_driver)
  tenon_add_skipped_test(level_zero_tests "their driver needs the OpenCL headers")
  return()
endif()

add_library(tenon_level_zero_test_driver MODULE
            driver/devices.cpp driver/events.cpp driver/lists.cpp driver/memory.cpp
            driver/modules.cpp driver/pocl.cpp driver/scheduler.cpp driver/state.cpp
            driver/sysman.cpp driver/unused_tables.c)
target_link_libraries(tenon_level_zero_test_driver PRIVATE tenon_level_zero_driver
                      tenon_opencl_driver)
target_compile_options(tenon_level_zero_test_driver PRIVATE -O0)
set_target_properties(tenon_level_zero_test_driver PROPERTIES OUTPUT_NAME ze_test_driver
                      LIBRARY_OUTPUT_DIRECTORY ${TENON_TEST_DIR}/level_zero)
tenon_export_only(tenon_level_zero_test_driver "ze*ProcAddrTable; test_driver_*")

tenon_add_test(level_zero_test
  SOURCES compiler_test.cpp conformance_test.cpp plugin_test.cpp rig.cpp strictness_test.cpp
  LIBRARIES tenon_level_zero_driver tenon_plugin_testing tenon_portable_cases Tenon::ops
  NEEDS tenon_level_zero tenon_level_zero_test_driver tenon_opencl tenon_host tenon_minimal
        tenon_cli tenon_conform_suite
  LABELS sdk COST 130)
