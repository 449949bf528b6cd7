# The reference and the harness need only the C API, and no test framework.
add_library(tenon_op_harness STATIC
  call.cpp numbers.cpp reference.cpp reference_moves.cpp reference_pointwise.cpp
  reference_products.cpp reference_random.cpp reference_reductions.cpp rig.cpp samples.cpp
  store.cpp tensor.cpp trial.cpp)
target_include_directories(tenon_op_harness PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon_op_harness PUBLIC Tenon::ops)
# Most of the tests' time is spent here, and more optimization only slows the build.
target_compile_options(tenon_op_harness PRIVATE -O1)
