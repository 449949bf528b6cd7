find_package(nlohmann_json 3.11 REQUIRED)

tenon_add_plugin(trace SOURCES device_clock.cpp plugin.cpp trace_file.cpp)
target_link_libraries(tenon_trace PRIVATE tenon_plugin_common nlohmann_json::nlohmann_json)
