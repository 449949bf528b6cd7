# The reference and the harness need only the C API, and no test framework.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(tenon_op_harness STATIC ${sources})
target_include_directories(tenon_op_harness PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon_op_harness PUBLIC Tenon::ops)
# Most of the tests' time is spent here, and more optimization only slows the build.
target_compile_options(tenon_op_harness PRIVATE -O1)
