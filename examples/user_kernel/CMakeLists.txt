add_executable(tenon-user-kernel user_kernel.cpp)
target_link_libraries(tenon-user-kernel PRIVATE Tenon::ops)
# It only queues work, and optimizing it would double the time of its build.
target_compile_options(tenon-user-kernel PRIVATE -O0)
tenon_embed(tenon-user-kernel swiglu.tn)

if(TENON_BUILD_TESTS)
  add_test(NAME user_kernel COMMAND tenon-user-kernel)
  set_tests_properties(user_kernel PROPERTIES
    ENVIRONMENT TENON_CACHE_DIR=${PROJECT_BINARY_DIR}/test-cache)
endif()
