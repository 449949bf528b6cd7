find_package(nlohmann_json 3.11 REQUIRED)

tenon_add_plugin(trace SOURCES device_clock.cpp plugin.cpp trace_file.cpp)
target_link_libraries(tenon_trace PRIVATE tenon_plugin_common nlohmann_json::nlohmann_json)

# The simulator reads its options with terminal/typed.hpp too.
target_include_directories(tenon_sim PRIVATE ${PROJECT_SOURCE_DIR})
