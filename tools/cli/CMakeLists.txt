find_package(absl REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)

# CLI11 and the JSON library are slow to optimize, and the command only waits for devices.
add_compile_options(-O0)

# What the tests also call directly.
add_library(tenon_cli_parts STATIC example_call.cpp)
target_include_directories(tenon_cli_parts PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(tenon_cli_parts PUBLIC Tenon::ops absl::strings nlohmann_json::nlohmann_json)

add_executable(tenon_cli main.cpp conform.cpp demo.cpp devices.cpp doctor.cpp explain.cpp new.cpp
               run.cpp)
set_target_properties(tenon_cli PROPERTIES OUTPUT_NAME tenon)
target_link_libraries(tenon_cli PRIVATE tenon_cli_parts tenon_conform_runner CLI11::CLI11)

# The project that `tenon new` writes.
set(template CMakeLists.txt.in README.md device.c expected-failures.txt gitignore plugin.c tables.h)
list(TRANSFORM template PREPEND template/)
tenon_embed(tenon_cli ${template})

if(TENON_BUILD_TESTS)
  # For the project's warnings and linters.
  add_library(tenon_template_sources OBJECT template/device.c template/plugin.c)
  target_include_directories(tenon_template_sources PUBLIC template)
  target_link_libraries(tenon_template_sources PUBLIC Tenon::plugin_api)

  add_subdirectory(tests)
endif()
