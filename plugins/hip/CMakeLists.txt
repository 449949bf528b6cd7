# Only HIP's headers are needed here, of ROCm 5.2 or newer: every library is opened at run time.
find_path(TENON_HIP_INCLUDE_DIR hip/hiprtc.h HINTS ENV ROCM_PATH PATHS /opt/rocm
          PATH_SUFFIXES include)
if(NOT TENON_HIP_INCLUDE_DIR)
  tenon_leave_out_plugin(hip
    "hip/hiprtc.h was not found (libamdhip64-dev has it, or set ROCM_PATH)")
  return()
endif()

set(sources device.cpp driver.cpp event.cpp hiprtc.cpp interop.cpp kernels.cpp launch.cpp
            metadata.cpp plugin.cpp profiler.cpp)
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)

# tenon_add_hip_plugin(NAME PLATFORM SOURCE [DIRECTORY folder])
function(tenon_add_hip_plugin name platform source)
  tenon_add_plugin(${name} SOURCES ${sources} ${source} ${ARGN})
  target_compile_definitions(tenon_${name} PRIVATE __HIP_PLATFORM_${platform}__)
  target_include_directories(tenon_${name} SYSTEM PRIVATE ${TENON_HIP_INCLUDE_DIR})
  target_link_libraries(tenon_${name} PRIVATE tenon_plugin_common)
  tenon_embed(tenon_${name} ${PROJECT_SOURCE_DIR}/plugins/common/gpu/prelude.cuh)
endfunction()

tenon_add_hip_plugin(hip AMD amd.cpp)

if(TENON_BUILD_TESTS)
  add_subdirectory(nvidia)
  add_subdirectory(tests)
endif()
