target_sources(tenon_host PRIVATE build.cpp command.cpp library.cpp stacks.cpp table.cpp)
tenon_embed(tenon_host ${PROJECT_SOURCE_DIR}/plugin_api/include/tenon/helpers/c_prelude.c)

tenon_add_test(host_compiler_test
  SOURCES tests/command_test.cpp tests/kernels_test.cpp tests/portable_switch.c
  LIBRARIES Tenon::ops NEEDS tenon_host tenon_cli tenon-user-kernel LABELS cpu)
