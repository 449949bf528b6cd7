if(NOT TENON_BUILD_TESTS)
  return()
endif()
find_package(nlohmann_json 3.9 REQUIRED)

tenon_add_test(conform_test
  SOURCES command_test.cpp faults_test.cpp patterns_test.cpp reports_test.cpp runner_test.cpp
  LIBRARIES tenon_conform_runner nlohmann_json::nlohmann_json
  NEEDS tenon_cli tenon_conform_suite tenon_faults tenon_host COST 40)
