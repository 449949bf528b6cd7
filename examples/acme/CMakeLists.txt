# The files that docs/writing-a-plugin.md adds to the project that `tenon new` makes.
set(sources compiler.c device.c event.c kernels.c patches.c stream.c)
set(prelude ${PROJECT_SOURCE_DIR}/plugins/common/opencl/prelude.cl)
if(TENON_INSTALL)
  install(FILES ${sources} sdk.h ${prelude} DESTINATION share/tenon/examples/acme
          COMPONENT development)
endif()

if(NOT TENON_BUILD_TESTS OR NOT TARGET tenon_opencl)
  return()
endif()

# For the project's warnings and linters. The manual's tests build them as a vendor does.
add_library(tenon_acme_sources OBJECT ${sources})
set_target_properties(tenon_acme_sources PROPERTIES UNITY_BUILD OFF)
target_include_directories(tenon_acme_sources SYSTEM PRIVATE ${TENON_OPENCL_INCLUDE_DIR})
target_link_libraries(tenon_acme_sources PRIVATE tenon_template_sources)
tenon_embed(tenon_acme_sources ${prelude})

# A script has no language enabled, as if its project named only C.
file(CONFIGURE OUTPUT cpp_in_c.cmake @ONLY CONTENT [[
include("@PROJECT_SOURCE_DIR@/cmake/TenonPlugin.cmake")
tenon_add_plugin(acme SOURCES device.cpp plugin.c)
]])
add_test(NAME cpp_sources_need_the_language COMMAND ${CMAKE_COMMAND} -P cpp_in_c.cmake)
set_tests_properties(cpp_sources_need_the_language PROPERTIES PASS_REGULAR_EXPRESSION "add CXX")
