find_package(nlohmann_json 3.9 REQUIRED)

tenon_add_plugin(quirky SOURCES quirky.cpp DIRECTORY ${TENON_TEST_DIR}/core)
target_include_directories(tenon_quirky PRIVATE ../include)
target_link_libraries(tenon_quirky PRIVATE ${CMAKE_DL_LIBS})

# What both programs are made of: the rig, and the tests that hold on every device.
add_library(tenon_core_tests OBJECT process.cpp rig.cpp work.cpp any_device_test.cpp
            any_process_test.cpp staging_test.cpp)
target_link_libraries(tenon_core_tests PUBLIC Tenon::core Tenon::sim_api tenon_testing)
target_compile_options(tenon_core_tests PRIVATE -O0)

tenon_add_test(core_test
  SOURCES on_simulator.cpp address_map_in_c.c autocast_test.cpp bad_input_test.cpp cache_test.cpp
          call_options_test.cpp call_test.cpp defaults_test.cpp
          fast_path_test.cpp fault_test.cpp graph_test.cpp interop_test.cpp
          interrupt_test.cpp lock_order_test.cpp memory_test.cpp overlap_test.cpp
          program_test.cpp random_test.cpp registry_test.cpp runtime_test.cpp sim_test.cpp
          stream_test.cpp warm_test.cpp workload_test.cpp
  LIBRARIES tenon_core_tests nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS}
  NEEDS tenon_sim tenon_minimal tenon_host tenon_quirky
  LABELS core COST 60 SHARDS 2)

tenon_add_test(device_test SOURCES on_installed.cpp LIBRARIES tenon_core_tests
               NEEDS tenon_minimal tenon_host COST 20)
