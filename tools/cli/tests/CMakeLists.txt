tenon_add_plugin(unruly SOURCES unruly_plugin.c DIRECTORY ${TENON_TEST_DIR}/plugins)

tenon_add_test(tools_test
  SOURCES command_test.cpp
  LIBRARIES tenon_cli_parts
  NEEDS tenon_cli tenon_cuda tenon_hip tenon_host tenon_level_zero tenon_minimal tenon_opencl
        tenon_unruly)
