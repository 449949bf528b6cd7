find_package(absl REQUIRED)

add_library(tenon_conform_protocol INTERFACE)
target_include_directories(tenon_conform_protocol INTERFACE ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon_conform_protocol INTERFACE absl::strings)

add_subdirectory(reference)

# The suite is a product, so it does not depend on TENON_BUILD_TESTS.
find_package(GTest)
if(GTest_FOUND)
  add_subdirectory(suite)
else()
  message(STATUS "The conformance suite is left out: GoogleTest was not found")
endif()

add_subdirectory(runner)
add_subdirectory(faults)
add_subdirectory(tests)
