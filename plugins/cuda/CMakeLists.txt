# Only the toolkit's headers are needed here: every library is opened at run time.
find_path(TENON_CUDA_INCLUDE_DIR cuda.h HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH
          PATHS /usr/local/cuda /opt/cuda PATH_SUFFIXES include)
foreach(header cuda.h nvrtc.h cublasLt.h driver_types.h crt/host_defines.h nvtx3/nvToolsExt.h)
  if(NOT EXISTS ${TENON_CUDA_INCLUDE_DIR}/${header})
    tenon_leave_out_plugin(cuda "${header} was not found (set CUDA_HOME)")
    return()
  endif()
endforeach()
file(STRINGS ${TENON_CUDA_INCLUDE_DIR}/cuda.h version REGEX "^#define CUDA_VERSION ")
string(REGEX MATCH "[0-9]+" version "${version}")
if(version LESS 12040)
  tenon_leave_out_plugin(cuda "its headers must be those of CUDA 12.4 or newer")
  return()
endif()

# Apart, for the tests that call the driver themselves.
add_library(tenon_cuda_driver STATIC driver.cpp)
target_include_directories(tenon_cuda_driver SYSTEM PUBLIC ${TENON_CUDA_INCLUDE_DIR})
target_link_libraries(tenon_cuda_driver PUBLIC tenon_plugin_common)

tenon_add_plugin(cuda SOURCES cublaslt.cpp device.cpp interop.cpp kernels.cpp launch.cpp nvrtc.cpp
                              plugin.cpp profiler.cpp)
find_path(TENON_CUDNN_INCLUDE_DIR cudnn_graph.h HINTS ${TENON_CUDA_INCLUDE_DIR} ENV CUDNN_HOME
          PATH_SUFFIXES include)
if(TENON_CUDNN_INCLUDE_DIR)
  target_sources(tenon_cuda PRIVATE cudnn/attention.cpp cudnn/convolution.cpp cudnn/graph.cpp
                                    cudnn/library.cpp cudnn/plan.cpp)
  target_include_directories(tenon_cuda SYSTEM PRIVATE ${TENON_CUDNN_INCLUDE_DIR})
  target_compile_definitions(tenon_cuda PRIVATE TENON_WITH_CUDNN)
else()
  message(STATUS "The cuda plugin will not use cuDNN: cudnn_graph.h was not found (set CUDNN_HOME)")
endif()
target_link_libraries(tenon_cuda PRIVATE tenon_cuda_driver)
tenon_embed(tenon_cuda ../common/gpu/prelude.cuh)

if(TENON_BUILD_TESTS)
  add_subdirectory(tests)
endif()
