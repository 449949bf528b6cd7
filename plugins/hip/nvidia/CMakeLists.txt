# The same plugin for HIP's NVIDIA platform, outside the search path. The GPU bundle runs it.
find_package(CUDAToolkit 13 QUIET)
file(STRINGS ${TENON_HIP_INCLUDE_DIR}/hip/hip_version.h hip_5 REGEX "^#define HIP_VERSION_MAJOR 5")
if(NOT TARGET CUDA::nvrtc OR NOT TARGET CUDA::cudart_static OR NOT hip_5)
  message(STATUS "Leaving out the hip plugin's build for NVIDIA GPUs: "
                 "it needs CUDA 13 and HIP 5's headers")
  return()
endif()

tenon_add_hip_plugin(hip_nvidia NVIDIA platform.cpp DIRECTORY ${TENON_TEST_DIR}/hip/nvidia)
target_link_libraries(tenon_hip_nvidia PRIVATE CUDA::cudart_static CUDA::nvrtc CUDA::cuda_driver)
# Its sources are linted once, as AMD's. A run path could lead to the toolkit's stub driver.
set_target_properties(tenon_hip_nvidia PROPERTIES OUTPUT_NAME tenon_hip EXPORT_COMPILE_COMMANDS OFF
                      SKIP_BUILD_RPATH ON)
