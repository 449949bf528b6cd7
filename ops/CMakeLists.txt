add_library(tenon_ops SHARED
  src/autocast.cpp src/joint_cast.cpp src/register.cpp src/row_copies.cpp src/schemas/creation.cpp
  src/schemas/pointwise.cpp src/schemas/products.cpp src/schemas/reductions.cpp
  src/schemas/rows.cpp src/schemas/schema.cpp)
add_library(Tenon::ops ALIAS tenon_ops)
target_include_directories(tenon_ops PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                           PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon_ops PUBLIC Tenon::core)
tenon_version_library(tenon_ops exports.map)

add_subdirectory(src/custom)
add_subdirectory(src/portable)
add_subdirectory(src/fusion)
add_subdirectory(contract_tests)
add_subdirectory(fusion_tests)
add_subdirectory(schema_tests)
add_subdirectory(tests)
