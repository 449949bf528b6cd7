tenon_add_plugin(validate SOURCES checker.cpp ordering.cpp plugin.cpp)
target_link_libraries(tenon_validate PRIVATE tenon_plugin_common)
