find_package(nlohmann_json 3.9 REQUIRED)

add_library(tenon_primitives MODULE primitives.c)
target_link_libraries(tenon_primitives PRIVATE Tenon::plugin_api ${CMAKE_DL_LIBS})
target_compile_definitions(tenon_primitives PRIVATE HOST_PLUGIN_FILE="$<TARGET_FILE:tenon_host>")
set_target_properties(tenon_primitives PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${TENON_TEST_DIR}/decompositions)

# The library does not export the composer, with which the test writes decompositions of its own.
set(composer composer.cpp decomposition_kernel.cpp sequence.cpp value.cpp)
list(TRANSFORM composer PREPEND ${PROJECT_SOURCE_DIR}/ops/families/)
tenon_add_test(decompositions_test
  SOURCES command_test.cpp composer_test.cpp standard_test.cpp ${composer}
  LIBRARIES tenon_op_harness tenon_count_allocations nlohmann_json::nlohmann_json
  NEEDS tenon_cli tenon_conform_suite tenon_host tenon_primitives tenon_sim
  LABELS cpu COST 10)
