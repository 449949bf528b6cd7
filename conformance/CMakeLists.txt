add_library(tenon_conform_protocol INTERFACE)
target_include_directories(tenon_conform_protocol INTERFACE ${PROJECT_SOURCE_DIR})

add_subdirectory(reference)

# The suite is a product, so it does not depend on TENON_BUILD_TESTS.
find_package(GTest)
if(NOT GTest_FOUND)
  message(STATUS "The conformance suite is left out: GoogleTest was not found")
elseif(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/suite/CMakeLists.txt)
  add_subdirectory(suite)
endif()

foreach(folder reports runner faults tests)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
endforeach()
