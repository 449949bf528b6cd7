add_library(tenon_minimal_parts OBJECT ${PROJECT_SOURCE_DIR}/examples/minimal_plugin/minimal.c)
target_link_libraries(tenon_minimal_parts PUBLIC Tenon::plugin_api)
target_compile_definitions(tenon_minimal_parts PRIVATE tenon_plugin_entry=minimal_entry)

foreach(name first second chip)
  add_library(tenon_${name} MODULE hookable.c)
  target_link_libraries(tenon_${name} PRIVATE tenon_minimal_parts)
  target_compile_definitions(tenon_${name} PRIVATE NAME="${name}"
                             WITH_DEVICE=$<STREQUAL:${name},chip>)
  set_target_properties(tenon_${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${TENON_TEST_DIR}/hookable)
endforeach()

tenon_add_plugin(strict SOURCES strict.cpp DIRECTORY ${TENON_TEST_DIR}/hookable)
target_link_libraries(tenon_strict PRIVATE tenon_plugin_common)

target_sources(core_test PRIVATE hooks_test.cpp trace_test.cpp validate_test.cpp)
add_dependencies(core_test tenon_trace tenon_validate tenon_first tenon_second tenon_chip
                 tenon_strict)
