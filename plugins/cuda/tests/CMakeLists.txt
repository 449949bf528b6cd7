# tenon_add_cuda_fake(TARGET SOURCE FOLDER EXPORTS NAME...)
# Builds a library that answers to each of the names, in a folder that tests put on the library path.
function(tenon_add_cuda_fake target source folder exports name)
  add_library(${target} MODULE ${source})
  target_include_directories(${target} SYSTEM PRIVATE ${TENON_CUDA_INCLUDE_DIR})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} PREFIX "" SUFFIX ""
                        LIBRARY_OUTPUT_DIRECTORY ${TENON_TEST_DIR}/cuda/${folder}
                        C_VISIBILITY_PRESET default CXX_VISIBILITY_PRESET default)
  tenon_export_only(${target} ${exports})
  foreach(other IN LISTS ARGN)
    add_custom_command(TARGET ${target} POST_BUILD COMMAND ${CMAKE_COMMAND} -E copy
                       $<TARGET_FILE:${target}> $<TARGET_FILE_DIR:${target}>/${other})
  endforeach()
endfunction()

tenon_add_cuda_fake(tenon_fake_cuda_driver fake_driver.cpp driver "cu*" libcuda.so.1)
target_sources(tenon_fake_cuda_driver PRIVATE fake_driver_names.c)
tenon_add_cuda_fake(tenon_fake_cuda_toolkit fake_toolkit.c toolkit "nvrtc*" libnvrtc.so.13
                    libnvrtc.so.12 libcublasLt.so.13 libcublasLt.so.12)
tenon_add_cuda_fake(tenon_fake_cublaslt fake_cublaslt.c cublaslt "cublasLt*" libcublasLt.so.13)

find_package(nlohmann_json 3.11 REQUIRED)
set(libraries Tenon::ops tenon_cuda_driver tenon_plugin_testing nlohmann_json::nlohmann_json)
tenon_add_test(cuda_test SOURCES driver_test.cpp gpu_test.cpp libraries_test.cpp
               LIBRARIES ${libraries}
               NEEDS tenon_cuda tenon_host tenon_minimal tenon_fake_cuda_driver)
tenon_add_test(cuda_toolkit_test SOURCES toolkit_test.cpp
               LIBRARIES ${libraries}
               NEEDS tenon_cuda tenon_host tenon_fake_cuda_driver tenon_fake_cuda_toolkit
                     tenon_fake_cublaslt
               LABELS sdk)

find_library(TENON_CUDNN_LIBRARY libcudnn_graph.so.9 HINTS ${TENON_CUDNN_INCLUDE_DIR}/..
             PATH_SUFFIXES lib lib64)
if(TENON_CUDNN_INCLUDE_DIR AND TENON_CUDNN_LIBRARY)
  tenon_add_cuda_fake(tenon_cudnn_without_gpu cudnn_without_gpu.c cudnn "cudnn*" libcudnn.so.9)
  target_include_directories(tenon_cudnn_without_gpu SYSTEM PRIVATE ${TENON_CUDNN_INCLUDE_DIR})
  target_compile_definitions(tenon_cudnn_without_gpu PRIVATE TENON_REAL_CUDNN="${TENON_CUDNN_LIBRARY}")
  tenon_add_test(cudnn_plans_test SOURCES cudnn_plans_test.cpp
                 LIBRARIES ${libraries}
                 NEEDS tenon_cuda tenon_host tenon_fake_cuda_driver tenon_cudnn_without_gpu
                 LABELS sdk)
else()
  tenon_add_skipped_test(cudnn_plans_test "cuDNN 9 was not found (set CUDNN_HOME)")
endif()
