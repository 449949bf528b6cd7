find_package(benchmark REQUIRED)

add_library(tenon_bench_harness STATIC harness.cpp)
target_include_directories(tenon_bench_harness PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon_bench_harness PUBLIC benchmark::benchmark)

if(TARGET tenon_cuda)
  add_executable(tenon-bench-cuda cuda_rows.cpp)
  target_link_libraries(tenon-bench-cuda PRIVATE tenon_bench_harness Tenon::ops ${CMAKE_DL_LIBS})
  target_include_directories(tenon-bench-cuda SYSTEM PRIVATE ${TENON_CUDA_INCLUDE_DIR})
  add_dependencies(tenon-bench-cuda tenon_cuda)
endif()

add_executable(tenon-bench-growth growth.cpp)
target_include_directories(tenon-bench-growth PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon-bench-growth PRIVATE Tenon::ops)

add_executable(tenon-bench-start first_result.c)
target_link_libraries(tenon-bench-start PRIVATE Tenon::ops)
