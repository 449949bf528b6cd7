add_library(tenon_ops SHARED src/autocast.cpp src/joint_cast.cpp src/register.cpp)
add_library(Tenon::ops ALIAS tenon_ops)
target_include_directories(tenon_ops PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                           PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon_ops PUBLIC Tenon::core)
tenon_version_library(tenon_ops exports.map)

add_subdirectory(custom)
add_subdirectory(codegen)
add_subdirectory(families)
add_subdirectory(graph)
if(TENON_BUILD_TESTS)
  add_subdirectory(tests)
endif()
