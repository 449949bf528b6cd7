# Only the headers are needed here: the loader, libOpenCL.so.1, is opened at run time.
find_path(TENON_OPENCL_INCLUDE_DIR CL/cl.h)
if(NOT TENON_OPENCL_INCLUDE_DIR)
  tenon_leave_out_plugin(opencl "CL/cl.h was not found (opencl-c-headers has it)")
  return()
endif()

# Apart, for the tests that call the driver themselves.
add_library(tenon_opencl_driver STATIC driver.cpp)
target_include_directories(tenon_opencl_driver SYSTEM PUBLIC ${TENON_OPENCL_INCLUDE_DIR})
target_link_libraries(tenon_opencl_driver PUBLIC tenon_plugin_common)

tenon_add_plugin(opencl SOURCES compiler.cpp device.cpp event.cpp exit_drain.cpp free_memory.cpp
                                interop.cpp pinned.cpp plugin.cpp stream.cpp)
target_link_libraries(tenon_opencl PRIVATE tenon_opencl_driver)
tenon_embed(tenon_opencl ../common/opencl/prelude.cl)

if(TENON_BUILD_TESTS)
  add_subdirectory(tests)
endif()
