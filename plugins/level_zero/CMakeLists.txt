# Only the headers are needed here: the loader, libze_loader.so.1, and ocloc are opened at run time.
find_path(TENON_LEVEL_ZERO_INCLUDE_DIR level_zero/ze_api.h)
if(NOT TENON_LEVEL_ZERO_INCLUDE_DIR)
  tenon_leave_out_plugin(level_zero "ze_api.h was not found (libze-dev has it)")
  return()
endif()
find_package(SPIRV-Headers CONFIG QUIET)
if(NOT SPIRV-Headers_FOUND)
  tenon_leave_out_plugin(level_zero "SPIR-V's headers were not found (spirv-headers has them)")
  return()
endif()

# Apart, for the tests and their driver.
add_library(tenon_level_zero_driver STATIC binary.cpp driver.cpp ocloc.cpp spirv.cpp)
target_include_directories(tenon_level_zero_driver SYSTEM PUBLIC ${TENON_LEVEL_ZERO_INCLUDE_DIR})
target_link_libraries(tenon_level_zero_driver PUBLIC tenon_plugin_common
                      PRIVATE SPIRV-Headers::SPIRV-Headers)

tenon_add_plugin(level_zero SOURCES compiler.cpp device.cpp event.cpp free_memory.cpp interop.cpp
                                    peer.cpp pinned.cpp platform.cpp plugin.cpp signal.cpp stream.cpp
                                    timer.cpp)
target_link_libraries(tenon_level_zero PRIVATE tenon_level_zero_driver)
tenon_embed(tenon_level_zero ../common/opencl/prelude.cl)

if(TENON_BUILD_TESTS)
  add_subdirectory(tests)
endif()
